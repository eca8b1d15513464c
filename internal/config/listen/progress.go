package listen

import (
	"cmp"
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
)

const (
	statusEvery = 250 * time.Millisecond
	longestWait = time.Hour
)

// Progress is which listener has which version, on all nodes, and whether that is enough.
type Progress struct {
	Status
	// Done means that there are listeners, that every node answered, and that
	// each listener has got as far as Need with the version meant for it.
	Done bool  `json:"done"`
	Need State `json:"need"`
	// Unreported counts the listeners that have their version, but whose
	// application has not said whether it applied it.
	Unreported int `json:"unreported"`
}

// Await gathers the status of a config until it is done, a listener rejects its version or
// the wait is over. It asks authorise after each round, since a right may go meanwhile.
func (h *Hub) Await(ctx context.Context, key config.Key, need State, wait time.Duration, authorise func() error) (Progress, error) {
	if wait < 0 || wait > longestWait {
		return Progress{}, fault.New(fault.Invalid, "listen.wait-too-long", longestWait)
	}
	for deadline := time.Now().Add(wait); ; {
		statuses, err := h.Statuses(ctx, []config.Key{key})
		if err := cmp.Or(err, authorise()); err != nil {
			return Progress{}, err
		}
		p := Progress{Status: statuses[0], Done: statuses[0].Reached(need), Need: need, Unreported: unreported(statuses[0].Listeners)}
		rejected := len(p.Listeners) > 0 && p.Listeners[0].State == Rejected
		if p.Done || rejected || !time.Now().Before(deadline) {
			return p, nil
		}
		if !clock.Sleep(ctx, statusEvery) {
			return p, ctx.Err()
		}
	}
}

func unreported(listeners []Listener) (n int) {
	for _, l := range listeners {
		if l.Version > 0 && (l.State == Fetched || l.State == Holds) {
			n++
		}
	}
	return n
}
