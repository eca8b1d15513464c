package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

// Connections shows the SDK connections of this node.
type Connections struct {
	gate auth.Gate
	list func() []auth.Client
}

// NewConnections returns the operations on the connections that list gives.
func NewConnections(gate auth.Gate, list func() []auth.Client) *Connections {
	return &Connections{gate: gate, list: list}
}

// List returns the connected clients to an administrator.
func (c *Connections) List(ctx context.Context, caller auth.Caller) ([]auth.Client, error) {
	if _, err := administrator(ctx, c.gate, caller); err != nil {
		return nil, err
	}
	return c.list(), nil
}
