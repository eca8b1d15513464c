package nodetest

import (
	"testing"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// Change carries out an operation without a result on the node.
func Change[In any](t testing.TB, n *Node, op ops.Operation[In, ops.None], caller auth.Caller, in In) error {
	_, err := op.Do(t.Context(), n.Ops(), caller, in)
	return err
}
