package ops

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// The nodes are asked again soon, and then ever more rarely.
const firstRecheck, lastRecheck = 5 * time.Millisecond, time.Second

// lateAnswer is how long a drain bears with a new unknown, whatever its timeout. A
// caller that starts is one until its first acknowledgement, which a retry may bring.
const lateAnswer = 10 * time.Second

// ErrNotDrained means that a target has no drain in force.
var ErrNotDrained = fault.Sentinel(fault.NotFound, "not-drained", "nothing is drained there")

// DrainProgress is the verdict on a target, with the first of its drains.
type DrainProgress struct {
	DrainResult
	Drain catalog.Drain `json:"drain"`
}

// Progress gives the verdict on the drained instances of a target that the
// caller may read, whoever drained them.
func (d *Drains) Progress(ctx context.Context, caller auth.Caller, target Target) (progress DrainProgress, err error) {
	who, err := d.naming.identifyOperator(ctx, caller)
	if err != nil {
		return progress, err
	}
	if target.Service != "" {
		if err := who.Operate(auth.Read, serviceResource(target.key())); err != nil {
			return progress, err
		}
	}
	if target.Address == "" {
		return progress, fault.Errorf(fault.Invalid, "name the address that is drained")
	}
	var pairs []naming.Pair
	for _, drained := range d.naming.service.Drains() {
		if !target.has(drained.Pair) || !who.Can(auth.Read, serviceResource(drained.Service)) {
			continue
		}
		if len(pairs) == 0 {
			progress.Drain = drained.Drain
		}
		pairs = append(pairs, drained.Pair)
	}
	if len(pairs) == 0 {
		return progress, ErrNotDrained.Withf("nothing is drained at %v", target)
	}
	progress.DrainResult = d.verdict(ctx, pairs, 0)
	progress.Until = progress.Drain.Until
	return progress, nil
}

// await repeats the verdict until it is good. After the timeout it goes on only
// while all that is missing is time, and no more of it than Longest allows.
func (d *Drains) await(ctx context.Context, pairs []naming.Pair, r DrainRequest) DrainResult {
	start := time.Now()
	timeout, limit := start.Add(r.Timeout), start.Add(r.Longest())
	for pause := firstRecheck; ; pause = min(2*pause, lastRecheck) {
		result := d.verdict(ctx, pairs, r.Settle)
		next, now := result.ExpectedAt, time.Now()
		switch {
		case result.Proven:
			return result
		case next.IsZero() || next.After(limit):
			if !now.Before(timeout) {
				return result
			}
			next = timeout
		case now.After(timeout.Add(-lateAnswer)):
			timeout = now.Add(min(lateAnswer, limit.Sub(now)))
		}
		if !clock.Sleep(ctx, min(pause, next.Sub(now))) {
			return result
		}
	}
}
