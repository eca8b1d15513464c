// Package quota keeps how much each namespace may hold. The config store and the registry
// count what they hold, and ask the Table before they take more.
//
// The node that receives a request judges it, before anything enters the log. So applying an
// entry never depends on a quota, and data that is over its quota opens and is served.
package quota

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// ErrExceeded means that a namespace has no room for what was asked. Nothing was changed.
var ErrExceeded = fault.Define(fault.TooLarge, "quota-exceeded")

const (
	// All stands for every namespace, as far as it has no limit of its own.
	All = "*"

	maxQuotas = 10_000
	// stored has the limits that were set, by namespace. A zero in them is not set.
	stored durable.Bucket[Amounts] = "quota.limits"
)

// builtIn is twice or more the largest load in docs/performance.md, all in one namespace.
var builtIn = Amounts{Configs: 500_000, Bytes: 4 << 30, Services: 200_000, Instances: 2_000_000}

// A Table is this node's copy of the limits. A nil Table has the built-in ones, and can only be asked for Limits and Check.
type Table struct {
	log      durable.Log
	meters   []func() Tally
	refusals *prometheus.CounterVec
	change   func(context.Context, change) (struct{}, error)

	mu  sync.RWMutex
	set map[string]Amounts
}

// New registers its command on a log that has not started yet. The registry may be nil.
func New(log durable.Log, registry prometheus.Registerer) *Table {
	t := &Table{log: log, set: map[string]Amounts{}}
	t.change = durable.Command(log, "quota.set", t.apply)
	log.OnLoad(t.load)
	t.refusals = metric.CounterVec(registry, "rollcall_quota_refusals_total", "Writes and registrations that this node refused for a namespace's quota.", "resource")
	for _, r := range Resources() {
		t.refusals.WithLabelValues(string(r))
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
			Name: "rollcall_quota_used_ratio", Help: "Share of its quota that the fullest namespace uses.", ConstLabels: prometheus.Labels{"resource": string(r)},
		}, func() float64 { return t.fullest(r) })
	}
	return t
}

// Meter names a function that tells what each namespace holds of some resources. It is named while the node is wired.
func (t *Table) Meter(use func() Tally) { t.meters = append(t.meters, use) }

// Limits returns those in force in a namespace.
func (t *Table) Limits(namespace string) Amounts {
	if t == nil {
		return builtIn
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.set[namespace].or(t.set[All]).or(builtIn)
}

// Check returns ErrExceeded if a namespace that holds used has no room for more. A resource that does not grow always has.
func (t *Table) Check(namespace string, used, more Amounts) error {
	limits := t.Limits(namespace)
	r, exceeded := limits.Exceeded(used, more)
	if !exceeded {
		return nil
	}
	if t != nil {
		t.refusals.WithLabelValues(string(r)).Inc()
	}
	code := map[Resource]string{Configs: "quota.configs-full", Bytes: "quota.bytes-full", Services: "quota.services-full", Instances: "quota.instances-full"}[r]
	return ErrExceeded.With(code, namespace, r.Format(limits.Of(r)), r.Format(used.Of(r)), r.Format(more.Of(r)))
}

type change struct {
	Namespace string  `json:"namespace"`
	Limits    Amounts `json:"limits"`
	Reset     bool    `json:"reset,omitempty"`
}

// Set replaces those limits of a namespace, or of All, that are not zero. They may be below what it holds.
func (t *Table) Set(ctx context.Context, namespace string, limits Amounts) error {
	if limits == (Amounts{}) {
		return fault.New(fault.Invalid, "quota.none-given")
	}
	return t.propose(ctx, change{Namespace: namespace, Limits: limits})
}

// Replace is Set, but a zero gives a limit back to the default.
func (t *Table) Replace(ctx context.Context, namespace string, limits Amounts) error {
	return t.propose(ctx, change{Namespace: namespace, Limits: limits, Reset: true})
}

func (t *Table) propose(ctx context.Context, c change) error {
	if slices.ContainsFunc(Resources(), func(r Resource) bool { return c.Limits.Of(r) < 0 }) {
		return fault.New(fault.Invalid, "quota.negative")
	}
	_, err := t.change(ctx, c)
	return err
}

func (t *Table) apply(tx durable.Tx, c change) (struct{}, error) {
	old, found, err := stored.Get(tx, c.Namespace)
	if !c.Reset {
		c.Limits = c.Limits.or(old)
	}
	if err != nil || c.Limits == old {
		return struct{}{}, err
	}
	if !found && count(tx) >= maxQuotas {
		return struct{}{}, fault.New(fault.TooLarge, "quota.too-many", maxQuotas)
	}
	tx.Record(c.event())
	tx.AfterCommit(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.set[c.Namespace] = c.Limits
		if c.Limits == (Amounts{}) {
			delete(t.set, c.Namespace)
		}
	})
	if c.Limits == (Amounts{}) {
		stored.Delete(tx, c.Namespace)
		return struct{}{}, nil
	}
	return struct{}{}, stored.Put(tx, c.Namespace, c.Limits)
}

func count(r durable.Reader) (n int) {
	for range r.Scan(string(stored), "") {
		n++
	}
	return n
}

func (c change) event() timeline.Event {
	args := []any{c.Namespace}
	for _, r := range Resources() {
		if limit := c.Limits.Of(r); limit > 0 {
			args = append(args, r.Format(limit))
		} else {
			args = append(args, message.New("quota.default"))
		}
	}
	return timeline.Event{
		Kind: timeline.NamespaceChanged, Cause: "quota-set", Namespace: strings.TrimPrefix(c.Namespace, All), Detail: message.NewDetail("quota.event", args...),
	}
}

func (t *Table) load(r durable.Reader) error {
	set := map[string]Amounts{}
	for namespace, raw := range r.Scan(string(stored), "") {
		var limits Amounts
		if err := durable.Unmarshal(raw, &limits); err != nil {
			return fmt.Errorf("decode the quota of %q: %w", namespace, err)
		}
		set[namespace] = limits
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.set = set
	return nil
}
