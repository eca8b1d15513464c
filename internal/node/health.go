package node

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/dial"
	"github.com/rollcall-registry/rollcall/internal/health"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

func (n *Node) wireHealthChecks() error {
	checker := health.New(health.Options{
		Naming: n.naming, Log: n.cluster.Log(), Self: n.cluster.Net().Self().ID, Clock: n.clock,
		Probe: func(ctx context.Context, addr registry.Addr, check registry.Check) health.Result {
			return health.Probe(ctx, dial.Context, addr, check)
		},
		Logger: n.log, Metrics: n.metrics,
	})
	n.background(checker.Run)
	return nil
}
