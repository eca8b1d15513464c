package ops

import (
	"context"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Switches returns the registry's switches, which name nothing and are no secret.
func (n *Naming) Switches() naming.Switches { return n.service.Switches() }

// SetSwitch lets an administrator change a switch for the whole cluster.
func (n *Naming) SetSwitch(ctx context.Context, caller auth.Caller, change naming.SwitchChange) error {
	return n.changeSwitch(ctx, caller, change, "", func() (bool, error) { return n.service.SetSwitch(ctx, change) })
}

// TrySwitch is SetSwitch for this node alone. See naming.Service.TrySwitch.
func (n *Naming) TrySwitch(ctx context.Context, caller auth.Caller, change naming.SwitchChange) error {
	return n.changeSwitch(ctx, caller, change, " on this node", func() (bool, error) { return n.service.TrySwitch(change) })
}

func (n *Naming) changeSwitch(ctx context.Context, caller auth.Caller, change naming.SwitchChange, where string, set func() (bool, error)) error {
	who, err := administrator(ctx, n.gate, caller)
	if err != nil {
		return err
	}
	changed, err := set()
	if changed {
		n.timeline.Record(timeline.Event{
			Kind: timeline.SwitchChanged, Detail: fmt.Sprintf("%s: now %.64s%s", change.Switch, change.Value, where), Actor: who.Name(), Client: caller.IP,
		})
	}
	return err
}
