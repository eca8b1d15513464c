// Package node builds a Rollcall node from its parts. The serve command and the tests start
// the same one. Start lists the steps: listen.go binds the ports, domain.go makes what operations
// act on, servers.go and mesh.go the protocols, and cluster.go follows the node's membership.
package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"filippo.io/age"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/certs"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/limit"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Node is a running server.
type Node struct {
	settings   Settings
	log        *slog.Logger
	metrics    *prometheus.Registry
	clock      *clock.Running
	events     *timeline.Store
	cluster    *cluster.Cluster
	naming     *naming.Service
	sdks       *grpcapi.Server
	certs      *certs.Server
	keys       seal.Keys
	recipients []age.Recipient
	refusals   limit.Refusals
	domain     ops.Domain
	ops        *ops.Ops
	mux        *mux

	httpListener, grpcListener net.Listener
	mesh                       meshListeners
	// bound has the address of every listener but the peers'. --auth auto looks at them.
	bound []string

	// starts run in order once all is wired, and stops in reverse order.
	starts, stops []func() error
	// readyWhen are the conditions under which the node has its data.
	readyWhen []func() bool
	stopping  atomic.Bool
	stop      func() error
	failed    chan error
}

// Start builds a node and starts it. It may not be ready yet.
func Start(settings Settings, log *slog.Logger) (*Node, error) {
	n := &Node{
		settings: settings, log: log, metrics: prometheus.NewRegistry(), clock: clock.NewRunning(),
		mux: new(mux), failed: make(chan error, 1),
	}
	n.ops, n.refusals = ops.New(&n.domain), limit.NewRefusals(n.metrics)
	n.stop = sync.OnceValue(n.unwind)
	n.background(n.clock.Run)
	// Parts start in this order, and stop in reverse. So the protocols shed their clients
	// while the registry still runs, and its last journal has them all held.
	err := inOrder(
		n.settings.check, n.loadKeys, n.loadTLS, n.listen, n.listenMesh,
		n.openStorage, n.wireAudit, n.wireAccess, n.wireTimeline, n.wireNaming, n.wireConfigs, n.wireBackups,
		n.wireMesh, n.followCluster, n.wireHTTP, n.wireGRPC, n.announce,
	)
	if err == nil {
		err = inOrder(n.starts...)
	}
	if err != nil {
		return nil, errors.Join(err, n.stop())
	}
	return n, nil
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// announce is the last step, so it is the first to be undone.
func (n *Node) announce() error {
	n.onStart(func() error {
		addresses := []any{"http", n.HTTPAddress(), "grpc", n.GRPCAddress()}
		if peer := n.cluster.PeerAddress(); peer != "" {
			addresses = append(addresses, "peer", peer)
		}
		n.log.Info("listening", append(addresses, "data", n.settings.DataDir)...)
		n.events.Record(timeline.Event{Kind: timeline.NodeStarted, Detail: message.NewDetail("cluster.node-started", version.String())})
		return nil
	})
	n.whileStopping(func() {
		n.events.Record(timeline.Event{Kind: timeline.NodeStopped, Detail: message.NewDetail("cluster.node-stopped")})
		n.handOver()
	})
	n.whenReady(func(context.Context) { n.log.Info("ready") })
	return nil
}

// HTTPAddress is where the Nacos HTTP API, /api/v1 and /metrics are served.
func (n *Node) HTTPAddress() string { return n.httpListener.Addr().String() }

// GRPCAddress is where SDKs connect.
func (n *Node) GRPCAddress() string { return n.grpcListener.Addr().String() }

// Ops returns the node's operations.
func (n *Node) Ops() *ops.Ops { return n.ops }

// Ready reports whether the node has its data and is not stopping.
func (n *Node) Ready() bool { return !n.stopping.Load() && n.hasData() }

func (n *Node) hasData() bool {
	return !slices.ContainsFunc(n.readyWhen, func(ready func() bool) bool { return !ready() })
}

// AwaitReady returns once the node is ready, or with the error of ctx.
func (n *Node) AwaitReady(ctx context.Context) error {
	for !n.Ready() {
		if !clock.Sleep(ctx, 10*time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}

// Wait blocks until ctx ends or a part of the node fails, and then stops it.
func (n *Node) Wait(ctx context.Context) error {
	var err error
	select {
	case <-ctx.Done():
	case err = <-n.failed:
	}
	return errors.Join(err, n.Stop())
}

// Stop hands over leadership, sheds clients, and saves what is in memory.
// Further calls return the result of the first.
func (n *Node) Stop() error { return n.stop() }

func (n *Node) unwind() error {
	n.stopping.Store(true)
	var errs []error
	for _, stop := range slices.Backward(n.stops) {
		errs = append(errs, stop())
	}
	return errors.Join(errs...)
}

// onStart defers a step until everything is wired.
func (n *Node) onStart(start func() error) { n.starts = append(n.starts, start) }

// onStop names how to undo the step just taken. It also runs if a later step fails.
func (n *Node) onStop(stop func() error) { n.stops = append(n.stops, stop) }

// whileStopping names a step that a node which has started takes when its stop gets to this point.
func (n *Node) whileStopping(step func()) {
	n.onStart(func() error {
		n.onStop(func() error { step(); return nil })
		return nil
	})
}

// background runs a loop from the node's start until its stop, which waits for it.
func (n *Node) background(run func(context.Context)) {
	n.onStart(func() error {
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() { run(ctx) })
		n.onStop(func() error { cancel(); running.Wait(); return nil })
		return nil
	})
}

// whenReady is background for what needs the node's data.
func (n *Node) whenReady(run func(context.Context)) {
	n.background(func(ctx context.Context) {
		if err := n.AwaitReady(ctx); err == nil {
			run(ctx)
		}
	})
}

// serve is background for a loop whose failure ends the node.
func (n *Node) serve(run func(context.Context) error) {
	n.background(func(ctx context.Context) {
		if err := run(ctx); err != nil && ctx.Err() == nil {
			select {
			case n.failed <- err:
			default: // An earlier failure is already stopping the node.
			}
		}
	})
}
