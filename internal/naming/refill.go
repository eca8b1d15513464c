package naming

import (
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// ErrRefilling means that a list may still lack instances that are about to register again.
var ErrRefilling = fault.Define(fault.Unavailable, "refilling")

// A refill is the time after a restore, or after a stop too long for the journal,
// in which clients bring their instances back. Registrations are taken and lists
// refused, so that a subscriber who is back first keeps the whole list that it has.
type refill struct {
	// active is read without the registry's lock.
	active atomic.Bool
	// ends is on the Ran clock. The first client brings it forward, since those
	// who can reach the node come back together.
	ends time.Duration
}

// beginRefill is called as the node becomes ready.
func (r *registry) beginRefill(peerRefills bool) {
	if peerRefills || r.lostInstances && r.ephemeral.Addresses() == 0 {
		r.refill.ends = r.now.Ran + eviction.HoldLimit
		r.refill.active.Store(true)
	}
}

// advanceRefill moves a refill on, and reports whether it refuses the caller. asks runs
// under the lock, and says whether the caller wants a list that may be short.
func (r *registry) advanceRefill(asks func() bool) (refused bool) {
	if !r.refill.active.Load() {
		return false
	}
	r.update(func() {
		r.subscribers.noteGap() // A drain cannot see the subscribers that are refused.
		asked := asks()
		if asked || r.ephemeral.Addresses() > 0 {
			r.refill.ends = min(r.refill.ends, r.now.Ran+eviction.ReplayTime(""))
		}
		goesOn := r.now.Ran < r.refill.ends
		r.refill.active.Store(goesOn)
		refused = asked && goesOn
	})
	return refused
}

// Listable is for those who read the lists of all services. It reports whether none may be short.
func (r *Instances) Listable() bool { return !r.advanceRefill(func() bool { return true }) }
