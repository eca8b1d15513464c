package ephemeral

import (
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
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
		r.Stamper.Observe(d.Stamp)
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

// hostDown is how long a port must give no answer before its host counts as gone.
// No host restarts sooner, and a shorter gap may be lost packets.
const hostDown = 5 * time.Second

// A drainedPort is what one node has seen of the port behind a drain.
type drainedPort struct {
	// watched is set once the address has had an ephemeral instance.
	watched bool
	// reachable is true if probes got through to the process while it ran.
	reachable bool
	// shut is when the port stopped answering, or 0. shutAt is that on the Ran clock.
	shut   clock.Stamp
	shutAt time.Duration
	// down is set once that looks like the end of the process.
	down bool
}

// watchDrains ends drains that expired, and those whose process has ended.
func (r *Registry) watchDrains() {
	for s := range r.drains {
		switch {
		case r.drainOver(s):
			r.refresh(s)
		case distro.Rendezvous(r.judges, s.addr.String()) == r.self.Node:
			r.watchDrain(s, &s.drain.port)
		default: // Should the address become ours again, what we saw is old.
			s.drain.port = drainedPort{}
		}
		r.Spend(2)
	}
}

// watchDrain notices a process that ends without a refused probe in the verdict on
// its session: its host died, or the next process registered first. That takes a
// port that answered and went down, and a session that was not heard afterwards.
func (r *Registry) watchDrain(s *endpoint, p *drainedPort) {
	if !p.watched && len(s.entries) > 0 {
		*p = drainedPort{watched: true, reachable: s.controlAnswer().Open()}
	}
	if !p.watched {
		return
	}
	r.wantProbe(s.addr, 0)
	switch answer := r.answerSince(s.addr, s.drain.began); {
	case answer.Open() && !p.down:
		p.reachable, p.shut = true, 0
	case answer.Shut() && p.reachable:
		if p.shut == 0 {
			p.shutAt = r.probes[s.addr].answered
			p.shut = r.Stamp().Add(p.shutAt - r.now.Ran)
		}
		p.down = p.down || answer == eviction.Refused || r.now.Ran-p.shutAt >= hostDown
	}
	if !p.down {
		return
	}
	succeeded := func(e *entry) bool { return e.visible() && e.Registered > p.shut }
	outlived := func(e *entry) bool {
		return e.visible() && !e.inDoubt() && r.now.Ran-p.shutAt > max(connectionOverdue, r.timing(e).Unhealthy)
	}
	switch {
	case s.counted.listed == 0 || slices.ContainsFunc(s.entries, succeeded):
		gone := max(p.shut, s.drain.Stamp+1)
		*p = drainedPort{}
		r.writeTombstone(s.key, Tombstone{Addr: s.addr, Gone: gone})
	case slices.ContainsFunc(s.entries, outlived): // It runs, and the probes no longer get through.
		*p = drainedPort{watched: true}
	}
}
