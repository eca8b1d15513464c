// Package healthcheck checks persistent instances, which send no sign of life of
// their own. Each address is checked by one of the live nodes, which stores
// what it finds in the durable log.
package healthcheck

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
)

const (
	tick = 200 * time.Millisecond
	// maxRunning bounds the sockets that checks take from clients. It lets a
	// node try 500 addresses a second that do not answer; more wait their turn.
	maxRunning = 256
)

// Options are what a Checker is built from.
type Options struct {
	Naming *naming.Service
	Log    durable.Log
	Self   peer.ID
	Clock  *clock.Running
	// Probe checks an instance once, in bounded time.
	Probe   func(context.Context, catalog.Addr, catalog.Check) Result
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Checker runs one node's share of the health checks.
type Checker struct {
	opts              Options
	checks, changes   *prometheus.CounterVec
	checking, overdue prometheus.Gauge

	// mu guards changed, and the writing of targets, which latest reads. It is taken under the registry's lock.
	mu      sync.Mutex
	changed map[catalog.ServiceKey]struct{}

	// The rest belongs to Run's goroutine.
	// Invariant: a target is in exactly one of waiting, due and a running check.
	nodes   []peer.ID
	enabled bool
	targets map[catalog.ServiceKey]map[catalog.Addr]*target
	waiting wheel
	due     []*target
	running int
	// verdicts are the changes of health that are yet to be stored, with their evidence.
	verdicts map[*target]message.Message
	storing  bool

	workers sync.WaitGroup
	// finished brings back, from each worker, what is left to do with its result.
	finished chan func()
}

// New returns a Checker that is not running yet.
func New(opts Options) *Checker {
	return &Checker{
		opts:     opts,
		checks:   metric.CounterVec(opts.Metrics, "rollcall_health_checks_total", "Checks of persistent instances by this node, by type and outcome.", "type", "outcome"),
		changes:  metric.CounterVec(opts.Metrics, "rollcall_health_changes_total", "Persistent instances that this node's checks made healthy or unhealthy.", "to"),
		checking: metric.Gauge(opts.Metrics, "rollcall_health_checked_instances", "Persistent instances that this node checks."),
		overdue:  metric.Gauge(opts.Metrics, "rollcall_health_overdue_checks", "Checks that are due and wait for others to end."),
		changed:  map[catalog.ServiceKey]struct{}{},
		targets:  map[catalog.ServiceKey]map[catalog.Addr]*target{},
		verdicts: map[*target]message.Message{},
		finished: make(chan func(), maxRunning+1), // No worker waits, even once Run has ended.
	}
}

// Run checks until ctx ends.
func (c *Checker) Run(ctx context.Context) {
	defer c.workers.Wait()
	defer c.opts.Naming.Instances.Watch(c.note)()
	c.opts.Naming.ReportChecks(c.latest)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case finish := <-c.finished:
			finish()
		case <-ticker.C:
			c.follow()
			c.due = append(c.due, c.waiting.turn()...)
			c.overdue.Set(float64(max(0, len(c.due)+c.running-maxRunning)))
			c.startStoring(ctx)
		}
		c.startChecks(ctx)
	}
}

func (c *Checker) note(key catalog.ServiceKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed[key] = struct{}{}
}

// latest returns the last result of each target in a service that has one.
func (c *Checker) latest(key catalog.ServiceKey) (all []naming.Checked) {
	now := c.opts.Clock.Now()
	c.mu.Lock()
	targets := c.targets[key] // The map of one service is replaced, and never changed.
	c.mu.Unlock()
	for addr, t := range targets {
		if last := t.last.Load(); last != nil {
			all = append(all, naming.Checked{Addr: addr, Result: message.Coded(last.detail), Age: now.Elapsed - last.at})
		}
	}
	return all
}

// follow brings the targets in line with the registry, the live nodes and the switch.
func (c *Checker) follow() {
	if !c.opts.Naming.Ready() {
		return
	}
	if nodes, enabled := c.opts.Naming.Instances.LiveNodes(), c.opts.Naming.Settings.Switches().Checks; !slices.Equal(nodes, c.nodes) || enabled != c.enabled {
		c.nodes, c.enabled = nodes, enabled
		for _, service := range c.opts.Naming.Instances.Services("") {
			c.note(service.Key)
		}
	}
	c.mu.Lock()
	changed := c.changed
	c.changed = map[catalog.ServiceKey]struct{}{}
	c.mu.Unlock()
	for key := range changed {
		c.retarget(key)
	}
}

func (c *Checker) retarget(key catalog.ServiceKey) {
	var detail naming.Detail
	if summary, _ := c.opts.Naming.Instances.Summary(key); c.enabled && !summary.Settings.Ephemeral {
		detail, _ = c.opts.Naming.Instances.Detail(key)
	}
	old, current := c.targets[key], map[catalog.Addr]*target{}
	for _, i := range detail.Instances {
		check := detail.Settings.Cluster(i.Cluster).Check
		if i.Ephemeral || check.Type == catalog.CheckNone || distro.Rendezvous(c.nodes, i.String()) != c.opts.Self {
			continue
		}
		t := old[i.Addr]
		if t == nil || t.check != check {
			t = newTarget(naming.Pair{Service: key, Addr: i.Addr}, check, i.Healthy)
			c.waiting.add(t)
		} else if t.healthy != i.Healthy {
			t.healthy, t.against = i.Healthy, 0
			delete(c.verdicts, t)
		}
		current[i.Addr] = t
	}
	for addr, t := range old {
		if current[addr] != t {
			t.dropped = true
			delete(c.verdicts, t)
		}
	}
	c.checking.Add(float64(len(current) - len(old)))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.targets[key] = current
	if len(current) == 0 {
		delete(c.targets, key)
	}
}

func (c *Checker) startChecks(ctx context.Context) {
	for ; c.running < maxRunning && len(c.due) > 0; c.due = c.due[1:] {
		if t := c.due[0]; !t.dropped {
			c.running++
			c.workers.Go(func() {
				result, took := c.check(ctx, t)
				c.finished <- func() { c.checked(t, result, took) }
			})
		}
	}
}

// check voids a timeout that this node's own pause may have caused.
func (c *Checker) check(ctx context.Context, t *target) (Result, time.Duration) {
	start := c.opts.Clock.Now()
	result := c.opts.Probe(ctx, t.Addr, t.check)
	end := c.opts.Clock.Now()
	if result.Outcome == Doubtful && end.Paused() != start.Paused() {
		result.Outcome = Void
	}
	if result.Outcome != Void {
		t.last.Store(&sighting{result.Detail, end.Elapsed})
	}
	c.checks.WithLabelValues(string(t.check.Type), string(result.Outcome)).Inc()
	return result, end.Ran - start.Ran
}

func (c *Checker) checked(t *target, result Result, took time.Duration) {
	c.running--
	if t.dropped {
		return
	}
	changed := t.judge(result.Outcome, took, c.opts.Naming.Settings.Switches())
	if changed {
		c.verdicts[t] = result.Detail
	} else if t.against == 0 {
		delete(c.verdicts, t)
	}
	c.waiting.add(t)
}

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
