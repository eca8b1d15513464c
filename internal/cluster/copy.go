package cluster

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

// freshWait is how long a copy waits for a leader's word, an election included.
const freshWait = 3 * time.Second

// ErrStale means that a node cannot tell whether it has every acknowledged write.
var ErrStale = fault.Define(fault.Unavailable, "stale")

// ID names the cluster. It is empty until the node has founded one or chosen one to join.
func (c *Cluster) ID() string { return c.store.ClusterID() }

// Ancestors are the clusters whose place this one has taken.
func (c *Cluster) Ancestors() []string { return c.succession.own().Ancestors }

// Copy returns the durable data, and whether that has every write which was
// acknowledged before the call. Unless allowStale is set, it has.
func (c *Cluster) Copy(ctx context.Context, allowStale bool) (_ *raftstore.Copy, fresh bool, err error) {
	if !c.store.Complete() {
		return nil, false, fault.New(fault.Unavailable, "cluster.no-data")
	}
	patience, cancel := context.WithTimeout(ctx, freshWait)
	defer cancel()
	for fresh = c.store.Sync(ctx); !fresh && clock.Sleep(patience, pingPeriod/5); {
		fresh = c.store.Sync(ctx)
	}
	fresh = fresh && c.succession.refusal() == nil // A lone node needs nobody's word.
	if !fresh && !allowStale {
		return nil, false, ErrStale
	}
	state, err := c.store.Copy()
	return state, fresh, err
}
