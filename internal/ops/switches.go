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
	who, err := administrator(ctx, n.gate, caller)
	if err != nil {
		return err
	}
	changed, err := n.service.SetSwitch(ctx, change)
	if changed {
		n.timeline.Record(timeline.Event{
			Kind: timeline.SwitchChanged, Detail: fmt.Sprintf("%s: now %.32s", change.Switch, change.Value), Actor: who.Name(), Client: caller.IP,
		})
	}
	return err
}
