package drain

import (
	"context"
	"time"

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

// Progress is the verdict on a target, with the first of its drains.
type Progress struct {
	Verdict
	Drain catalog.Drain `json:"drain"`
}

// TimedOut is never true, since a look at the progress waits for nothing.
func (Progress) TimedOut() bool { return false }

// Progress gives the verdict on the drained instances of a target, whoever drained them.
func (d *Drainer) Progress(ctx context.Context, target naming.Target, allowed naming.Allowed) (Progress, error) {
	if target.Address == "" {
		return Progress{}, fault.New(fault.Invalid, "drain.name-drained")
	}
	pairs, first := d.drained(func(p naming.Pair) bool { return target.Has(p) && allowed(p.Service) })
	if len(pairs) == 0 {
		return Progress{}, ErrNotDrained.With("drain.nothing-drained", target)
	}
	progress := Progress{d.verdict(ctx, pairs, 0), first}
	progress.Until = first.Until
	return progress, nil
}

// Await repeats the verdict until it is good. After the timeout it goes on only
// while all that is missing is time, and no more of it than Longest allows.
func (d *Drainer) Await(ctx context.Context, pairs []naming.Pair, r Request) Verdict {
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
