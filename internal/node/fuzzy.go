package node

import "github.com/rollcall-registry/rollcall/internal/ops"

func (n *Node) wireFuzzyWatch() error {
	n.ops.Fuzzy = ops.NewFuzzy(n.ops.Naming, n.ops.Configs, n.metrics)
	n.background(n.ops.Fuzzy.Run)
	return nil
}
