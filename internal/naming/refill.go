package naming

import (
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// ErrRefilling means that a list may still lack instances that are about to register again.
var ErrRefilling = fault.Sentinel(fault.Unavailable, "refilling",
	"the registry started without its ephemeral instances and is giving their clients a few seconds to register again")

// A refill is the time after a restore, or after a stop too long for the journal,
// in which clients bring their instances back. Registrations are taken and lists
// refused, so that a subscriber who is back first keeps the whole list that it has.
type refill struct {
	// active is read without the service's lock.
	active atomic.Bool
	// ends is on the Ran clock. The first client brings it forward, since those
	// who can reach the node come back together.
	ends time.Duration
}

// beginRefill is called as the node becomes ready.
func (s *Service) beginRefill(peerRefills bool) {
	if peerRefills || s.lostInstances && s.roll.Addresses() == 0 {
		s.refill.ends = s.now.Ran + eviction.HoldLimit
		s.refill.active.Store(true)
	}
}

// advanceRefill reports whether the refill goes on. asked says that a client wants a list.
func (s *Service) advanceRefill(asked bool) bool {
	if !s.refill.active.Load() {
		return false
	}
	s.departed.gapUntil = s.now.Elapsed // A drain cannot see the subscribers that are refused.
	if asked || s.roll.Addresses() > 0 {
		s.refill.ends = min(s.refill.ends, s.now.Ran+eviction.ReplayTime(""))
	}
	s.refill.active.Store(s.now.Ran < s.refill.ends)
	return s.refill.active.Load()
}

// listable refuses the list of a service that may be short.
func (s *Service) listable(key catalog.ServiceKey) error {
	if s.refill.active.Load() && !s.isPersistent(key) && s.advanceRefill(true) {
		return ErrRefilling
	}
	return nil
}

// Listable is for those who read the lists of all services. It reports whether none may be short.
func (s *Service) Listable() bool {
	refilling := s.refill.active.Load()
	if refilling {
		s.step(func() { refilling = s.advanceRefill(true) })
	}
	return !refilling
}
