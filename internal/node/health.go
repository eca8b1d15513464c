package node

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/healthcheck"
)

func (n *Node) wireHealthChecks() error {
	checker := healthcheck.New(healthcheck.Options{
		Naming: n.naming, Log: n.cluster.Log(), Self: n.cluster.Net().Self().ID, Clock: n.clock,
		Probe: func(ctx context.Context, addr catalog.Addr, check catalog.Check) healthcheck.Result {
			return healthcheck.Probe(ctx, dial.Context, addr, check)
		},
		Logger: n.log, Metrics: n.metrics,
	})
	n.background(checker.Run)
	return nil
}
