package node

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// wireAnnouncements is the last step, so it is the first to be undone.
func (n *Node) wireAnnouncements() error {
	n.onStart(func() error {
		addresses := []any{"http", n.HTTPAddress(), "grpc", n.GRPCAddress()}
		if peer := n.cluster.PeerAddress(); peer != "" {
			addresses = append(addresses, "peer", peer)
		}
		n.log.Info("listening", append(addresses, "data", n.settings.DataDir)...)
		n.events.Record(timeline.Event{Kind: timeline.NodeStarted, Detail: message.NewDetail("cluster.node-started", version.String())})
		n.onStop(func() error {
			n.events.Record(timeline.Event{Kind: timeline.NodeStopped, Detail: message.NewDetail("cluster.node-stopped")})
			n.handOver()
			return nil
		})
		return nil
	})
	n.background(func(ctx context.Context) {
		if n.AwaitReady(ctx) == nil {
			n.log.Info("ready")
		}
	})
	return nil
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
