package ephemeral

import (
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// BeatSession names the session of an address that sends beats, as Nacos does.
func BeatSession(addr catalog.Addr) string { return addr.String() + "#true" }

// Responsible returns the node that should hear an instance's beats: the one
// that has it, if we can reach that, else the choice of a hash. A node that
// joins therefore moves nothing.
func (r *Registry) Responsible(key catalog.ServiceKey, addr catalog.Addr) peer.ID {
	linked := r.replica.Linked(r.now)
	if e, _ := r.beating(key, addr); e != nil && !e.orphan && slices.Contains(linked, e.origin.Node) {
		return e.origin.Node
	}
	return distro.Rendezvous(linked, addr.String())
}

// beating returns the beating claim on an address that counts, and our own.
// Either may be nil.
func (r *Registry) beating(key catalog.ServiceKey, addr catalog.Addr) (newest, ours *entry) {
	s := r.peek(key, addr)
	if s == nil {
		return nil, nil
	}
	for _, e := range s.entries {
		if !e.Beats {
			continue
		}
		if e.origin == r.self {
			ours = e
		}
		alive := !e.tombstoned || e == ours && !e.deregistered() && !e.held()
		if alive && (newest == nil || e.Vouched > newest.Vouched) {
			newest = e
		}
	}
	return newest, ours
}

// RegisterBeating registers an instance whose beats this node is to hear, and
// returns how often it should send them.
func (r *Registry) RegisterBeating(by Publisher, key catalog.ServiceKey, instance catalog.Instance) time.Duration {
	_, ours := r.beating(key, instance.Addr)
	return r.lease(r.claim(r.beatSession(ours), ours, key, Claim{Instance: instance, Publisher: &by, Beats: true}))
}

// Beat renews an instance's lease and returns how often it should beat. If
// another node had it, this one takes it over. An unknown instance is
// registered if the beat describes it in full.
func (r *Registry) Beat(by Publisher, key catalog.ServiceKey, addr catalog.Addr, full *catalog.Instance) (interval time.Duration, known bool) {
	newest, ours := r.beating(key, addr)
	switch {
	case newest == nil && full == nil:
		return r.Timing(catalog.Instance{}).Interval, false
	case newest == nil && r.readingBacklog():
		// The beat may be older than a deregistration. The next one will tell.
		return r.Timing(*full).Interval, true
	case newest == nil:
		return r.RegisterBeating(by, key, *full), true
	case newest != ours && r.readingBacklog():
		return r.timing(newest).Interval, true
	case newest != ours:
		ours = r.takeOver(newest, ours)
	}
	if !ours.Instance.Healthy {
		r.amend(ours, func(c *Claim) { c.Instance.Healthy = true })
		r.report(timeline.Healthy, ours, "", message.NewDetail("naming.heartbeat"))
	}
	return r.lease(ours), true
}

func (r *Registry) takeOver(from, ours *entry) *entry {
	if from.Silent {
		r.report(timeline.Healthy, from, from.cause(), message.NewDetail("naming.heartbeat-again"))
	}
	c := *from.Claim
	c.Vouched, c.Overdue, c.Silent, c.Hold = r.Stamp(), false, false, ""
	return r.write(r.beatSession(ours), ours, from.endpoint.key, c)
}

func (r *Registry) beatSession(ours *entry) *Session {
	if ours != nil {
		return ours.session
	}
	return r.Connect()
}

func (r *Registry) lease(e *entry) (interval time.Duration) {
	s, t := e.session, r.timing(e)
	s.beat = e
	// A timeout barely above the interval must not make every beat look late.
	timeout := min(t.Unhealthy, t.Remove)
	s.overdueAfter = min(timeout, max(timeout/2, t.Interval*5/4))
	r.Heard(s)
	r.nextCheck = min(r.nextCheck, s.heard+s.overdueAfter)
	return t.Interval
}

// timing is a claim's schedule. An operator's metadata comes before its own.
func (r *Registry) timing(e *entry) catalog.Timing {
	return r.Timing(r.catalog.Edit(e.endpoint.key, e.Instance.Place).Apply(e.Instance))
}

// DeregisterBeating removes the beating instance at addr, whichever node has
// it, and ends any hold there.
func (r *Registry) DeregisterBeating(by Publisher, key catalog.ServiceKey, addr catalog.Addr) {
	newest, ours := r.beating(key, addr)
	listed, stamp := r.lists(key, addr), r.Stamp()
	r.leave(key, Tombstone{Addr: addr, Covers: stamp, Beats: stamp})
	if ours != nil {
		r.drop(ours)
	}
	if newest != nil || listed && !r.lists(key, addr) {
		r.record(timeline.Removed, key, addr, by, CauseDeregistered, message.Detail{})
	} else if listed {
		r.record(timeline.Ignored, key, addr, by, CauseDeregistered, message.NewDetail("naming.other-connection"))
	}
}

// drop removes one of our claims that is held or beating.
func (r *Registry) drop(e *entry) {
	delete(r.sessions, e.session)
	r.replica.Put(e.key, nil)
}

// uncheckedHold is how long missed beats are overlooked while health checks are
// off. It is the time without a heartbeat after which Nacos drops a client in any case.
const uncheckedHold = 3 * time.Minute

// SetBeats sets the interval of instances that have none of their own, and
// whether missed beats count against an instance.
func (r *Registry) SetBeats(interval time.Duration, checked bool) {
	r.beatInterval, r.unchecked = interval, !checked
}

// Timing is an instance's schedule. The cluster's interval is not asked of one
// whose own timeouts would run out between two beats.
func (r *Registry) Timing(i catalog.Instance) catalog.Timing {
	t := i.Timing()
	if _, own := i.Metadata.Lookup(catalog.BeatIntervalKey); !own && r.beatInterval > 0 && r.beatInterval < min(t.Unhealthy, t.Remove) {
		t.Interval = r.beatInterval
	}
	return t
}

// overlooks reports whether a loss is held only because health checks are off.
func (r *Registry) overlooks(l eviction.Loss) bool {
	return r.unchecked && l.Cause == eviction.Silence && l.For < uncheckedHold
}
