package ops

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// maxDrainWait bounds each of a drain's two waits.
const maxDrainWait = time.Hour

// ErrLastInstance refuses a drain that would leave callers nothing to call.
var ErrLastInstance = fault.Sentinel(fault.Conflict, "last-instance", "the service has no other healthy instance")

// Drains takes instances out of the lists, and proves that callers have stopped choosing them.
type Drains struct {
	naming *Naming
	events *timeline.Merged
	// beginning keeps two drains on this node from each counting on the other's instance.
	beginning sync.Mutex
}

// NewDrains returns the drain operations on the instances in registry.
func NewDrains(registry *Naming, events *timeline.Merged) *Drains {
	return &Drains{naming: registry, events: events}
}

// DrainRequest names the instances to drain. Its Address is required.
type DrainRequest struct {
	Target
	// Timeout is how long to wait for nodes and subscribers to answer. The copies
	// that callers keep are waited out after it, for Settle at least.
	Timeout, Settle time.Duration
	// Lasts ends the drain by itself, unless it is 0.
	Lasts time.Duration
	// Force allows draining a service's last healthy instance.
	Force bool
}

// Longest is the most that Drain waits.
func (r DrainRequest) Longest() time.Duration {
	return r.Timeout + max(r.Settle, frameworkCache+timerSlack)
}

// Drain takes the instances out and waits for the proof. They stay out also if
// the proof does not come in time.
func (d *Drains) Drain(ctx context.Context, caller auth.Caller, r DrainRequest) (DrainResult, error) {
	start := time.Now()
	pairs, err := d.Begin(ctx, caller, r)
	if err != nil {
		return DrainResult{}, err
	}
	result := d.await(ctx, pairs, r)
	if r.Lasts > 0 {
		result.Until = start.Add(r.Lasts)
	}
	return result, ctx.Err()
}

// Begin takes the instances out and returns them. Progress tells when they can be stopped.
func (d *Drains) Begin(ctx context.Context, caller auth.Caller, r DrainRequest) ([]naming.Pair, error) {
	who, err := d.naming.identifyOperator(ctx, caller)
	if err != nil {
		return nil, err
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	return d.begin(onBehalf(ctx, publisher(caller, who)), who, r)
}

// term says on the timeline how long the drain lasts.
func (r DrainRequest) term() string {
	if r.Lasts > 0 {
		return fmt.Sprintf("for %v at most", r.Lasts)
	}
	return "until it is undrained or its process ends"
}

func (r DrainRequest) check() error {
	switch {
	case r.Address == "":
		return fault.Errorf(fault.Invalid, "name the address to drain")
	case min(r.Timeout, r.Settle) < 0 || max(r.Timeout, r.Settle) > maxDrainWait:
		return fault.Errorf(fault.Invalid, "timeout and settle must be between 0s and %v", maxDrainWait)
	case r.Lasts != 0 && r.Lasts <= max(r.Settle, frameworkCache+timerSlack):
		return fault.Errorf(fault.Invalid, "a drain that lasts %v would end before the copies that callers keep have expired", r.Lasts)
	}
	return nil
}

func (d *Drains) begin(ctx context.Context, who auth.Principal, r DrainRequest) ([]naming.Pair, error) {
	if !r.Force { // Stop hooks must not queue behind each other's writes, which are slow without a quorum.
		d.beginning.Lock()
		defer d.beginning.Unlock()
	}
	service := d.naming.service
	var pairs, inUse []naming.Pair
	for _, key := range d.naming.servicesOf(r.Target) {
		detail, _ := service.Detail(key)
		for _, listing := range detail.Instances {
			if r.hasAddr(listing.Addr) {
				pairs = append(pairs, naming.Pair{Service: key, Addr: listing.Addr})
			}
			if r.hasAddr(listing.Addr) && serving(listing) && !r.Force {
				inUse = append(inUse, naming.Pair{Service: key, Addr: listing.Addr})
			}
		}
	}
	pairs = slices.Compact(pairs)
	if err := mayOperate(who, r.Target, pairs); err != nil {
		return nil, err
	}
	if len(pairs) == 0 {
		return nil, catalog.ErrInstanceNotFound.Withf("nothing is registered at %v", r.Target)
	}
	if err := d.checkOthersServe(r.Target, inUse); err != nil {
		return nil, err
	}
	if err := service.Drain(durable.Because(ctx, "", message.Detail{Text: r.term()}), pairs, who.Name(), r.Lasts); err != nil {
		return nil, err
	}
	// This node now has every earlier drain, also one that another node took a
	// moment ago for the instance that we counted on.
	if refusal := d.checkOthersServe(r.Target, inUse); refusal != nil {
		if err := service.Undrain(context.WithoutCancel(ctx), inUse); err != nil {
			return nil, fmt.Errorf("the last instance was drained and could not be put back: %w", err)
		}
		return nil, refusal
	}
	return pairs, nil
}

func (d *Drains) checkOthersServe(target Target, pairs []naming.Pair) error {
	for _, pair := range pairs {
		other := func(i catalog.Instance) bool { return i.Healthy && i.Weight > 0 && !target.hasAddr(i.Addr) }
		if !slices.ContainsFunc(d.naming.service.View(pair.Service).Instances, other) {
			return ErrLastInstance.Withf("%v is the last healthy instance of %v; force the drain to leave callers none", pair.Addr, pair.Service)
		}
	}
	return nil
}

// Undrain puts the drained instances of a target back, and returns them.
func (d *Drains) Undrain(ctx context.Context, caller auth.Caller, target Target) ([]naming.Pair, error) {
	who, err := d.naming.identifyOperator(ctx, caller)
	if err != nil {
		return nil, err
	}
	if target.Address == "" {
		return nil, fault.Errorf(fault.Invalid, "name the address to undrain")
	}
	var pairs []naming.Pair
	for _, drained := range d.naming.service.Drains() {
		if target.has(drained.Pair) {
			pairs = append(pairs, drained.Pair)
		}
	}
	if err := mayOperate(who, target, pairs); err != nil {
		return nil, err
	}
	if len(pairs) == 0 {
		return nil, ErrNotDrained.Withf("nothing is drained at %v", target)
	}
	return pairs, d.naming.service.Undrain(onBehalf(ctx, publisher(caller, who)), pairs)
}
