package node

import "github.com/rollcall-registry/rollcall/internal/ops"

func (n *Node) wireLocks() error {
	n.ops.Locks = ops.NewLocks(n.cluster.Log(), n.gate, n.metrics)
	return nil
}
