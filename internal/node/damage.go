package node

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

// repairPatience is how long a damaged node keeps its clients. Most repairs take less.
const repairPatience = 2 * time.Second

// ErrStartAgain is what Wait returns for damage that the next Start repairs.
var ErrStartAgain = errors.New("the node has stopped to repair its data directory")

// wireRepair has a node that is damaged, or stuck behind the leader, send its clients to the others, or stop if it must.
func (n *Node) wireRepair() error {
	n.serve(func(ctx context.Context) error {
		select {
		case <-n.cluster.Failed():
			clock.Sleep(ctx, repairPatience) // The check that found the damage gets its answer.
			return ErrStartAgain
		case <-ctx.Done():
			return nil
		}
	})
	n.background(func(ctx context.Context) {
		was := false
		clock.Every(ctx, repairPatience, func() {
			unfit := n.cluster.Unready() != nil
			if unfit && was && len(n.cluster.Net().Members()) > 1 {
				n.sdks.Shed(n.sdks.Count())
			}
			was = unfit
		})
	})
	return nil
}
