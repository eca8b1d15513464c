package node

import (
	"context"
	"math/rand/v2"

	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/naming/journal"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
)

// wireNaming comes before the protocols, so that it stops after they have shed
// their clients and its last journal has them all held.
func (n *Node) wireNaming() (err error) {
	n.naming, err = naming.New(rand.Uint64(), naming.Options{
		Log: n.cluster.Log(), Loaded: n.cluster.IsReady, Net: n.cluster.Net(), Journal: journal.In(n.settings.DataDir, n.log), Clock: n.clock,
		Resumed: n.cluster.ID() != "",
		Probe: func(ctx context.Context, addr catalog.Addr) eviction.Answer {
			return eviction.Probe(ctx, dial.Probing, addr)
		},
		Events: n.events, Logger: n.log, Metrics: n.metrics, Limits: n.settings.instances(),
	})
	if err != nil {
		return err
	}
	n.domain.Naming = n.naming
	n.ops.Naming = ops.NewNaming(n.naming, n.gate, n.events, n.settings.instances())
	n.domain.Inspector = &inspect.Inspector{Registry: n.naming, Timeline: n.merged}
	n.domain.Drainer = drain.New(n.naming, n.merged)
	n.readyWhen = append(n.readyWhen, n.naming.Ready)
	n.background(n.naming.Run)
	return nil
}

func (n *Node) wireFuzzyWatch() error {
	n.domain.Names = fuzzy.NewNames(n.naming, n.domain.Configs, n.metrics)
	n.background(n.domain.Names.Run)
	return nil
}
