package node

import "github.com/rollcall-registry/rollcall/internal/lock"

func (n *Node) wireLocks() error {
	n.domain.Locks = lock.New(n.cluster.Log(), lock.MaxHeld, n.metrics)
	return nil
}
