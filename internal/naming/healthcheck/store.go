package healthcheck

import (
	"context"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// maxBatch bounds the changes in one entry of the log, and maxEvidence the text of each.
const maxBatch, maxEvidence = 1000, 512

// startStoring writes the verdicts so far as one batch, unless one is under way.
func (c *Checker) startStoring(ctx context.Context) {
	if c.storing || len(c.verdicts) == 0 {
		return
	}
	var states []naming.Health
	for t, detail := range c.verdicts {
		delete(c.verdicts, t)
		states = append(states, naming.Health{Pair: t.Pair, Healthy: !t.healthy, Checked: true, Evidence: clip.Marked(fmt.Sprintf("%s check: %s", t.check.Type, detail), maxEvidence)})
		if len(states) == maxBatch {
			break
		}
	}
	c.storing = true
	c.workers.Go(func() {
		err := c.store(ctx, states)
		if err != nil && ctx.Err() == nil {
			c.opts.Logger.Warn("cannot store the results of health checks; the instances stay as they are", "instances", len(states), "error", err)
		}
		c.finished <- func() {
			if c.storing = false; err != nil {
				c.forgetEvidence()
			}
		}
	})
}

func (c *Checker) store(ctx context.Context, states []naming.Health) error {
	// A write would wait for the way to the leader to open again, and then
	// deliver what this node saw while it could reach nobody.
	if !c.opts.Log.Sync(ctx) {
		return durable.ErrNoQuorum
	}
	changed, err := c.opts.Naming.SetHealth(ctx, states)
	for _, h := range changed {
		kind := timeline.Unhealthy
		if h.Healthy {
			kind = timeline.Healthy
		}
		c.metrics.changes.WithLabelValues(string(kind)).Inc()
	}
	return err
}

// forgetEvidence starts every count again. A node that cannot reach the leader
// may be the one that is cut off, and then its timeouts say nothing of others.
func (c *Checker) forgetEvidence() {
	clear(c.verdicts)
	for _, targets := range c.targets {
		for _, t := range targets {
			t.against = 0
		}
	}
}
