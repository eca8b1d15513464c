package node

import "github.com/rollcall-registry/rollcall/internal/ops"

func (n *Node) wireConfigs() error {
	n.ops.Configs = ops.NewConfigs(ops.ConfigOptions{
		Log: n.cluster.Log(), Net: n.cluster.Net(), Gate: n.gate, Logger: n.log, Metrics: n.metrics,
		Limits: n.settings.configs(), Naming: func() *ops.Naming { return n.ops.Naming },
	})
	n.domain.Configs, n.domain.Listeners, n.domain.Namespaces = n.ops.Configs.Parts()
	n.ops.Namespaces = ops.NewNamespaces(n.ops.Configs)
	n.background(n.ops.Configs.Run)
	return nil
}
