package ops

import (
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Switches returns the registry's switches, which name nothing and are no secret.
func (o *Ops) Switches() naming.Switches { return o.domain.Naming.Settings.Switches() }

// SetSwitch changes a switch for the whole cluster.
var SetSwitch = declareChange(Spec{Access: Admin}, func(c call, in naming.SwitchChange) error {
	_, err := c.Naming.Settings.SetSwitch(c, in)
	return err
})

// TrySwitch is SetSwitch for this node alone.
var TrySwitch = declareChange(Spec{Access: Admin}, func(c call, in naming.SwitchChange) error {
	changed, err := c.Naming.Settings.TrySwitch(in)
	if changed {
		c.recordEvent(timeline.SwitchChanged, "", message.NewDetail("services.on-this-node", in.Event().Detail))
	}
	return err
})
