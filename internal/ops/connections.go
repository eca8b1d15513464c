package ops

import (
	"context"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// SDKs are the connections that a door holds. One that is shed connects again,
// to a node of its own choice, and its instances are held meanwhile.
type SDKs interface {
	Count() int
	Clients() []auth.Client
	// Shed and ShedClient return how many clients they told to move.
	Shed(n int) int
	ShedClient(connID string) int
}

// Connections are the operations on the SDK connections of this node. All take
// an administrator.
type Connections struct {
	gate     auth.Gate
	sdks     SDKs
	timeline timeline.Recorder
}

// NewConnections returns the operations on sdks.
func NewConnections(gate auth.Gate, sdks SDKs, recorder timeline.Recorder) *Connections {
	return &Connections{gate: gate, sdks: sdks, timeline: recorder}
}

// List returns the connected clients.
func (c *Connections) List(ctx context.Context, caller auth.Caller) ([]auth.Client, error) {
	if _, err := administrator(ctx, c.gate, caller); err != nil {
		return nil, err
	}
	return c.sdks.Clients(), nil
}

// Shed makes one client connect again. It is no error if it has gone already.
func (c *Connections) Shed(ctx context.Context, caller auth.Caller, connID string) error {
	who, err := administrator(ctx, c.gate, caller)
	if err == nil && c.sdks.ShedClient(connID) > 0 {
		c.record(who, caller, "the connection "+connID+" was told to move")
	}
	return err
}

// ShedDownTo makes clients connect again until keep are left.
func (c *Connections) ShedDownTo(ctx context.Context, caller auth.Caller, keep int) error {
	who, err := administrator(ctx, c.gate, caller)
	if err != nil {
		return err
	}
	if keep < 0 {
		return fault.Errorf(fault.Invalid, "the number of connections to keep must not be negative")
	}
	if told := c.sdks.Shed(c.sdks.Count() - keep); told > 0 {
		c.record(who, caller, fmt.Sprintf("all but %d connections were told to move: %d", keep, told))
	}
	return nil
}

func (c *Connections) record(who auth.Principal, caller auth.Caller, detail string) {
	c.timeline.Record(timeline.Event{Kind: timeline.Membership, Cause: "shed", Detail: message.Detail{Text: detail}, Actor: who.Name(), Client: caller.IP})
}
