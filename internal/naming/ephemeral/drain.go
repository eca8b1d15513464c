package ephemeral

import (
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

type drain struct {
	catalog.Drain
	began time.Duration
	port  drainedPort
}

// SetDrain keeps an address out of a service's lists; nil puts it back. The
// drain also ends with the process that it was meant for, on every node alike
// and without a quorum, so that the next process there starts clean.
func (r *Registry) SetDrain(key catalog.ServiceKey, addr catalog.Addr, d *catalog.Drain) {
	s := r.endpoint(key, addr)
	s.drain = nil
	if d != nil {
		r.Observe(d.Stamp)
		s.drain = &drain{Drain: *d, began: r.now.Ran}
	}
	r.refresh(s)
}

// Drain returns the drain that is in force at an address, if any.
func (r *Registry) Drain(key catalog.ServiceKey, addr catalog.Addr) (catalog.Drain, bool) {
	if s := r.peek(key, addr); s != nil && s.drain != nil {
		return s.drain.Drain, true
	}
	return catalog.Drain{}, false
}

func (r *Registry) refreshDrain(s *endpoint) {
	if s.drain != nil && r.drainOver(s) {
		s.drain = nil
	}
	if s.drain == nil {
		delete(r.drains, s)
	} else {
		r.drains[s] = struct{}{}
	}
	r.catalog.SetDrained(s.key, s.addr, s.drain != nil)
}

func (r *Registry) drainOver(s *endpoint) bool {
	if until := s.drain.Until; !until.IsZero() && r.now.Wall.After(until) {
		return true
	}
	gone := s.ended().Gone
	return gone > s.drain.Stamp && !slices.ContainsFunc(s.entries, func(e *entry) bool { return e.visible() && e.Registered < gone })
}
