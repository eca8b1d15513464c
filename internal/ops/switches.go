package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming"
)

// Switches returns the registry's switches, which name nothing and are no secret.
func (n *Naming) Switches() naming.Switches { return n.service.Switches() }

// SetSwitch lets an administrator change a switch for the whole cluster.
func (n *Naming) SetSwitch(ctx context.Context, caller auth.Caller, change naming.SwitchChange) error {
	who, err := administrator(ctx, n.gate, caller)
	if err != nil {
		return err
	}
	_, err = n.service.SetSwitch(durable.By(ctx, who.Name(), caller.IP), change)
	return err
}

// TrySwitch is SetSwitch for this node alone. See naming.Service.TrySwitch.
func (n *Naming) TrySwitch(ctx context.Context, caller auth.Caller, change naming.SwitchChange) error {
	who, err := administrator(ctx, n.gate, caller)
	if err != nil {
		return err
	}
	changed, err := n.service.TrySwitch(change)
	if changed {
		event := change.Event()
		event.Detail.Text, event.Actor, event.Client = event.Detail.Text+" on this node", who.Name(), caller.IP
		n.timeline.Record(event)
	}
	return err
}
