package drain

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// A provider drains itself by deregistering and then waiting for the verdict. That
// stores nothing, so it needs no quorum, and nothing of it can meet the next process.

// RegisteredAt returns the allowed instances of a target, which a provider looks up before it deregisters.
func (d *Drainer) RegisteredAt(target naming.Target, allowed naming.Allowed) ([]naming.Pair, error) {
	pairs, _ := d.selectedBy(Request{Target: target})
	pairs = slices.DeleteFunc(pairs, func(p naming.Pair) bool { return !allowed(p.Service) })
	if len(pairs) == 0 {
		return nil, catalog.ErrInstanceNotFound.With("drain.nothing-registered", target)
	}
	return pairs, nil
}

// AwaitDeparture repeats the verdict on instances until it is good, for timeout at most.
func (d *Drainer) AwaitDeparture(ctx context.Context, pairs []naming.Pair, timeout time.Duration) (Verdict, error) {
	if timeout < 0 || timeout > maxWait {
		return Verdict{}, fault.New(fault.Invalid, "drain.bad-wait", maxWait)
	}
	return d.await(ctx, pairs, 0, timeout, timeout), nil
}
