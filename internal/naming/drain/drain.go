// Package drain takes instances out of the lists, and proves that callers have
// stopped choosing them.
package drain

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// maxWait bounds each of a drain's two waits.
const maxWait = time.Hour

var (
	// ErrLastInstance refuses a drain that would leave callers nothing to call.
	ErrLastInstance = fault.Define(fault.Conflict, "last-instance")
	// ErrNotDrained means that a target has no drain in force.
	ErrNotDrained = fault.Define(fault.NotFound, "not-drained")
)

// A Drainer drains the instances of one registry.
type Drainer struct {
	registry *naming.Service
	events   *timeline.Merged
	// beginning keeps two drains on this node from each counting on the other's instance.
	beginning sync.Mutex
}

// New returns a Drainer. The timeline tells it of subscribers that the nodes have forgotten.
func New(registry *naming.Service, events *timeline.Merged) *Drainer {
	return &Drainer{registry: registry, events: events}
}

// Request names the instances to drain. Its Address is required.
type Request struct {
	naming.Target
	// Timeout is how long to wait for nodes and subscribers to answer. The copies
	// that callers keep are waited out after it, for Settle at least.
	Timeout, Settle time.Duration
	// Lasts ends the drain by itself, unless it is 0.
	Lasts time.Duration
	// Force allows draining a service's last healthy instance.
	Force bool
}

// Longest is the most that Await waits.
func (r Request) Longest() time.Duration {
	return r.Timeout + max(r.Settle, frameworkCache+timerSlack)
}

// term says on the timeline how long the drain lasts.
func (r Request) term() message.Detail {
	if r.Lasts > 0 {
		return message.NewDetail("drain.for", r.Lasts)
	}
	return message.NewDetail("drain.until-undrained")
}

func (r Request) check() error {
	switch {
	case r.Address == "":
		return fault.New(fault.Invalid, "drain.name-address")
	case min(r.Timeout, r.Settle) < 0 || max(r.Timeout, r.Settle) > maxWait:
		return fault.New(fault.Invalid, "drain.bad-wait", maxWait)
	case r.Lasts != 0 && r.Lasts <= max(r.Settle, frameworkCache+timerSlack):
		return fault.New(fault.Invalid, "drain.too-short", r.Lasts)
	}
	return nil
}

// Begin takes the instances out, unless authorise refuses them, and returns them.
// Await or Progress tells when they can be stopped.
func (d *Drainer) Begin(ctx context.Context, r Request, actor string, authorise func([]naming.Pair) error) ([]naming.Pair, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	if !r.Force { // Stop hooks must not queue behind each other's writes, which are slow without a quorum.
		d.beginning.Lock()
		defer d.beginning.Unlock()
	}
	pairs, inUse := d.selectedBy(r)
	if err := authorise(pairs); err != nil {
		return nil, err
	}
	if len(pairs) == 0 {
		return nil, catalog.ErrInstanceNotFound.With("drain.nothing-registered", r.Target)
	}
	if err := d.checkOthersServe(r.Target, inUse); err != nil {
		return nil, err
	}
	if err := d.registry.Overrides.Drain(durable.Because(ctx, "", r.term()), pairs, actor, r.Lasts); err != nil {
		return nil, err
	}
	// This node now has every earlier drain, also one that another node took a
	// moment ago for the instance that we counted on.
	if refusal := d.checkOthersServe(r.Target, inUse); refusal != nil {
		if err := d.registry.Overrides.Undrain(context.WithoutCancel(ctx), inUse); err != nil {
			return nil, fault.From(err).With("drain.not-put-back", fault.From(err))
		}
		return nil, refusal
	}
	return pairs, nil
}

// selectedBy returns the instances of a request, and those of them that others must stand in for.
func (d *Drainer) selectedBy(r Request) (pairs, inUse []naming.Pair) {
	for _, key := range r.ServicesIn(d.registry) {
		detail, _ := d.registry.Instances.Detail(key)
		for _, l := range detail.Instances {
			if !r.HasAddr(l.Addr) {
				continue
			}
			pair := naming.Pair{Service: key, Addr: l.Addr}
			pairs = append(pairs, pair)
			if l.Healthy && l.Enabled && !l.Drained && !r.Force {
				inUse = append(inUse, pair)
			}
		}
	}
	return slices.Compact(pairs), inUse
}

func (d *Drainer) checkOthersServe(target naming.Target, pairs []naming.Pair) error {
	for _, pair := range pairs {
		other := func(i catalog.Instance) bool { return i.Healthy && i.Weight > 0 && !target.HasAddr(i.Addr) }
		if !slices.ContainsFunc(d.registry.Instances.View(pair.Service).Instances, other) {
			return ErrLastInstance.With("drain.last-instance", pair.Addr, pair.Service)
		}
	}
	return nil
}

// Undo puts the drained instances of a target back, unless authorise refuses them, and returns them.
func (d *Drainer) Undo(ctx context.Context, target naming.Target, authorise func([]naming.Pair) error) ([]naming.Pair, error) {
	if target.Address == "" {
		return nil, fault.New(fault.Invalid, "drain.name-undrained")
	}
	pairs, _ := d.drained(target.Has)
	if err := authorise(pairs); err != nil {
		return nil, err
	}
	if len(pairs) == 0 {
		return nil, ErrNotDrained.With("drain.nothing-drained", target)
	}
	return pairs, d.registry.Overrides.Undrain(ctx, pairs)
}

// drained returns the drained instances that match, and the drain of the first.
func (d *Drainer) drained(match func(naming.Pair) bool) (pairs []naming.Pair, first catalog.Drain) {
	for _, drained := range d.registry.Overrides.Drains() {
		if !match(drained.Pair) {
			continue
		}
		if len(pairs) == 0 {
			first = drained.Drain
		}
		pairs = append(pairs, drained.Pair)
	}
	return pairs, first
}
