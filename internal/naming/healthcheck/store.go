package healthcheck

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming"
)

// maxBatch bounds the changes in one entry of the log.
const maxBatch = 1000

// startStoring writes the verdicts so far as one batch, unless one is under way.
func (c *Checker) startStoring(ctx context.Context) {
	if c.storing || len(c.verdicts) == 0 {
		return
	}
	var states []naming.Health
	for t, detail := range c.verdicts {
		delete(c.verdicts, t)
		evidence := message.New("healthcheck.evidence", t.check.Type, detail)
		states = append(states, naming.Health{Pair: t.Pair, Healthy: !t.healthy, Checked: true, Evidence: evidence.Text, Coded: message.Coded(evidence)})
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
			c.storing = false
			if err != nil {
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
	changed, err := c.opts.Naming.Instances.SetHealth(ctx, states)
	for _, h := range changed {
		c.changes.WithLabelValues(string(h.Kind())).Inc()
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
