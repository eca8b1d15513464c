package ephemeral

import (
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	// connectionOverdue is half the 25 s after which a connection that does not answer is closed.
	connectionOverdue = 12500 * time.Millisecond
	// backlog is how long after a pause the node may be reading what clients sent
	// during it. That renews a lease, but proves nothing against a tombstone.
	backlog = time.Second
)

// The causes of changes that a client asked for.
const (
	CauseRegistered   = "registered"
	CauseUpdated      = "updated"
	CauseDeregistered = "deregistered"
	CauseReplaced     = "replaced"
	CauseReleased     = "released"
)

// Session is a lease of this node's: a connection with all it registered, or
// one instance that beats.
type Session struct {
	// slots has a connection's entries. Each keeps its service in being.
	slots map[*service][]*entry
	beat  *entry
	by    *Publisher // That of its latest claim, for the next to share.
	// heard is its last sign of life, and proved the last that was not backlog.
	heard, proved time.Duration
	overdueAfter  time.Duration
	// doubted is set when a claim waits for the next sign of life.
	doubted bool
	// unconfirmed are the controlProbes whose answers wait for the next sign of life.
	unconfirmed []*controlProbe
}

// Services is the number of services that the session has instances in.
func (s *Session) Services() int { return len(s.slots) }

// Publishes reports whether the session has instances in a service.
func (r *Registry) Publishes(s *Session, key catalog.ServiceKey) bool {
	return r.Published(s, key) > 0
}

// Published is the number of instances that the session has in a service.
func (r *Registry) Published(s *Session, key catalog.ServiceKey) int {
	return len(s.slots[r.services[key]])
}

// Connect opens the session of a connection.
func (r *Registry) Connect() *Session {
	s := &Session{heard: r.now.Ran, proved: r.now.Ran, overdueAfter: connectionOverdue}
	r.sessions[s], r.nextCheck = struct{}{}, min(r.nextCheck, s.heard+s.overdueAfter)
	return s
}

// Heard notes a sign of life.
func (r *Registry) Heard(s *Session) {
	s.heard = r.now.Ran
	if r.readingBacklog() {
		return
	}
	s.proved = r.now.Ran
	if s.unconfirmed != nil {
		r.confirmControls(s)
	}
	if s.doubted {
		for e := range s.entries {
			r.vouch(e)
		}
		s.doubted = false
	}
}

func (r *Registry) readingBacklog() bool { return r.pauseEnded > 0 && r.now.Ran-r.pauseEnded < backlog }

// vouch clears every doubt about one of our claims.
func (r *Registry) vouch(e *entry) {
	switch {
	case e.tombstoned:
		r.report(timeline.Registered, e, CauseRegistered, message.NewDetail("naming.session-alive"))
	case e.Silent:
		r.report(timeline.Healthy, e, eviction.Silence, message.NewDetail("naming.heartbeat-again"))
	case e.loss != nil && e.loss.announced:
		r.report(timeline.HoldEnded, e, e.cause(), message.NewDetail("naming.heartbeat-again"))
	}
	if outdated := e.covered() || e.superseded; outdated || e.Overdue {
		r.amend(e, func(c *Claim) {
			c.Overdue, c.Silent, c.Hold = false, false, ""
			if outdated {
				c.Vouched = r.Stamp()
			}
		})
	}
}

// Register replaces what a connection has in a service. Of several instances
// in one place the last counts.
func (r *Registry) Register(s *Session, by Publisher, key catalog.ServiceKey, instances []catalog.Instance) {
	if s.by == nil || *s.by != by {
		s.by = new(by)
	}
	before := r.takeSlot(s, key)
	old := make(map[catalog.Place]*entry, len(before))
	for _, e := range before {
		old[e.Instance.Place] = e
	}
	slot := make([]*entry, 0, len(instances))
	done := make(map[catalog.Place]bool, len(instances))
	stays := make(map[catalog.Addr]bool, len(instances))
	for _, instance := range slices.Backward(instances) {
		if done[instance.Place] {
			continue
		}
		e := old[instance.Place]
		if e == nil || e.Instance != instance {
			e = r.claim(s, e, key, Claim{Instance: instance, Publisher: s.by})
		}
		slot = append(slot, e)
		done[instance.Place], stays[instance.Addr] = true, true
	}
	for _, e := range before {
		if done[e.Instance.Place] {
			continue
		}
		r.replica.Put(e.key, nil)
		if addr := e.endpoint.addr; !stays[addr] {
			r.leave(key, Tombstone{Addr: addr, Covers: r.Stamp()})
			r.record(timeline.Removed, key, addr, by, CauseReplaced, message.NewDetail("naming.replaced"))
		}
	}
	if len(slot) == 0 {
		return
	}
	if s.slots == nil {
		s.slots = map[*service][]*entry{}
	}
	s.slots[slot[0].endpoint.service] = slot
}

// takeSlot empties what a session has in a service, and returns it.
func (r *Registry) takeSlot(s *Session, key catalog.ServiceKey) []*entry {
	svc := r.services[key]
	slot := s.slots[svc]
	delete(s.slots, svc)
	return slot
}

// claim writes a new registration, over e if that is not nil.
func (r *Registry) claim(s *Session, e *entry, key catalog.ServiceKey, c Claim) *entry {
	cause := CauseRegistered
	if e != nil && !e.tombstoned {
		cause = CauseUpdated
	}
	r.record(timeline.Registered, key, c.Instance.Addr, *c.Publisher, cause, message.Detail{Text: c.Publisher.Agent})
	c.Registered = r.Stamp()
	c.Vouched = c.Registered
	return r.write(s, e, key, c)
}

func (r *Registry) write(s *Session, e *entry, key catalog.ServiceKey, c Claim) *entry {
	var at *endpoint
	var row string
	if e != nil {
		at, row = e.endpoint, e.key
	} else {
		at, row = r.endpoint(key, c.Instance.Addr), r.newKey()
	}
	c.Control = at.control
	r.replica.Put(row, &Record{Service: &at.key, Claim: &c})
	e = at.entry(r.self, row)
	e.session = s
	r.controls.schedule(e, r.now.Ran)
	return e
}

// Deregister empties what a connection has in a service, whatever addr is. It
// also ends a hold on addr, which the client may have left on an old connection.
func (r *Registry) Deregister(s *Session, by Publisher, key catalog.ServiceKey, addr catalog.Addr) {
	before := r.takeSlot(s, key)
	for _, e := range before {
		r.replica.Put(e.key, nil)
		r.leave(key, Tombstone{Addr: e.endpoint.addr, Covers: r.Stamp()})
		r.record(timeline.Removed, key, e.endpoint.addr, by, CauseDeregistered, message.Detail{})
	}
	if !slices.ContainsFunc(before, func(e *entry) bool { return e.endpoint.addr == addr }) && addr.IP != "" {
		listed := r.lists(key, addr)
		r.leave(key, Tombstone{Addr: addr, Covers: r.Stamp()})
		if listed && !r.lists(key, addr) {
			r.record(timeline.Removed, key, addr, by, CauseDeregistered, message.NewDetail("naming.was-held"))
		}
	}
}

// leave writes the tombstone of a deregistration.
func (r *Registry) leave(key catalog.ServiceKey, t Tombstone) {
	stays := func(e *entry) bool { return e.visible() && !e.inDoubt() && (!e.Beats || t.Beats == 0) }
	if s := r.peek(key, t.Addr); s == nil || !slices.ContainsFunc(s.entries, stays) {
		t.Gone = t.Covers
	}
	r.writeTombstone(key, t)
}

func (r *Registry) lists(key catalog.ServiceKey, addr catalog.Addr) bool {
	s := r.peek(key, addr)
	return s != nil && s.counted.listed > 0
}

// Disconnect ends the session of a connection. Its instances are held until
// the guard has judged them.
func (r *Registry) Disconnect(s *Session, cause eviction.Cause) {
	since, noticed := r.now.Ran, r.now.Ran
	if cause != eviction.Closed {
		since = s.heard
	}
	if cause == eviction.Mute { // It has been probed since it was overdue.
		noticed = min(noticed, s.heard+s.overdueAfter)
	}
	for e := range s.entries {
		e.session = nil
		r.amend(e, func(c *Claim) { c.Hold, c.HeldSince = cause, r.Stamp() })
		// A client that gave up on a paused node is no lone loss, however it looks.
		e.loss = &loss{since: since, noticed: noticed, stamp: r.Stamp(), wasCommon: r.readingBacklog()}
	}
	clear(s.slots)
	delete(r.sessions, s)
}

// checkSessions tells the cluster which of our claims are overdue, so that
// every node can see when many miss their heartbeats at once. It has the ports of overdue
// connections probed, so that the evidence is there when they are closed.
func (r *Registry) checkSessions() {
	if r.now.Ran < r.nextCheck {
		return
	}
	r.nextCheck = r.now.Ran + connectionOverdue
	for s := range r.sessions {
		r.checkSession(s)
		r.Spend(1)
	}
}

func (r *Registry) checkSession(s *Session) {
	r.nextCheck = min(r.nextCheck, s.heard+s.overdueAfter)
	late := r.now.Ran-s.heard >= s.overdueAfter
	unproved := s.doubted && s.proved <= r.pauseEnded && r.pauseEnded > 0
	if !late && !unproved {
		return
	}
	s.doubted, r.nextCheck = true, 0
	work := 0
	for e := range s.entries {
		if late && !e.Beats {
			r.wantProbe(e.endpoint.addr, 0)
		}
		if !e.Overdue && (late || e.covered()) {
			r.amend(e, func(c *Claim) { c.Overdue = true })
			work += distro.ChangeWork
		}
		work++
	}
	r.Spend(work)
}

// amend replaces one of our claims with a changed copy.
func (r *Registry) amend(e *entry, change func(*Claim)) {
	c := *e.Claim
	change(&c)
	r.replica.Put(e.key, &Record{Service: &e.endpoint.key, Claim: &c})
}

func (s *Session) entries(yield func(*entry) bool) {
	if s.beat != nil && !yield(s.beat) {
		return
	}
	for _, slot := range s.slots {
		for _, e := range slot {
			if !yield(e) {
				return
			}
		}
	}
}
