package roll

import (
	"container/list"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/clock"
	"github.com/rollcall-registry/rollcall/internal/distro"
	"github.com/rollcall-registry/rollcall/internal/liveness"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

// A site is one address of one service: all claims and tombstones on it, from
// all tables. What is listed there follows from them in refresh.
type site struct {
	key     registry.ServiceKey
	addr    registry.Addr
	entries []*entry
	// ended is the merge of tombstones, which is keyed by the table they are in.
	tombstones map[distro.Origin]Tombstone
	ended      Tombstone
	grave      *list.Element // Our own tombstone's place in Roll.graves.
	drain      *drain
	counted    tally
}

// An entry is a claim with what this node knows about it.
type entry struct {
	*Claim
	site   *site
	origin distro.Origin
	key    string
	// session is set while the claim is ours and its session is open.
	session *Session
	// orphan is true while its origin is lost.
	orphan bool
	// buried lasts until the claim is vouched for again. Were it to lapse when
	// the origin returns, an instance that left would come back.
	buried bool
	// superseded is true if a newer claim has made this one's doubt moot.
	superseded bool
	// unrivalled is when it was last not superseded, on the Ran clock.
	unrivalled time.Duration
	loss       *loss
}

func (e *entry) held() bool    { return e.Hold != "" || e.orphan }
func (e *entry) inDoubt() bool { return e.held() || e.Overdue }
func (e *entry) covered() bool { return e.Vouched <= e.site.ended.Covers }
func (e *entry) visible() bool { return !e.buried && !e.superseded }

// deregistered goes by Registered: a node that takes a claim over without
// knowing of its deregistration must not revive it.
func (e *entry) deregistered() bool { return e.Beats && e.Registered <= e.site.ended.Beats }

// outranks reports whether e rather than o is listed when both claim one place.
func (e *entry) outranks(o *entry) bool {
	if sound, rival := !e.held() && e.healthy(), !o.held() && o.healthy(); sound != rival {
		return sound
	}
	if e.Registered != o.Registered {
		return e.Registered > o.Registered
	}
	return e.origin.Compare(o.origin) > 0
}

func (e *entry) healthy() bool { return e.Instance.Healthy && !e.Silent }

// newer reports whether e was vouched for after o, which may be nil.
func (e *entry) newer(o *entry) bool {
	return o == nil || e.Vouched > o.Vouched || e.Vouched == o.Vouched && e.origin.Compare(o.origin) > 0
}

// supersedes reports whether e, which may be nil, makes any doubt about o moot.
// One connection's claims in several clusters are no rivals.
func (e *entry) supersedes(o *entry) bool {
	if e == nil || !e.newer(o) {
		return false
	}
	sibling := e.Instance.Cluster != o.Instance.Cluster && e.Publisher.Session == o.Publisher.Session
	return e.Beats && o.Beats || o.held() && !sibling
}

// A tally counts what is listed, and how much of that is in doubt.
type tally struct{ listed, lost int }

func (t *tally) move(from, to tally) {
	t.listed += to.listed - from.listed
	t.lost += to.lost - from.lost
}

// asOne is what an address with these sites adds to the cluster's tally.
func (t tally) asOne() tally {
	one := tally{listed: min(t.listed, 1)}
	if t.lost == t.listed {
		one.lost = one.listed
	}
	return one
}

type service struct {
	tally
	sites map[registry.Addr]*site
}

type address struct {
	tally
	sites int
	// The latest registration here for any service, and when we learnt of it.
	newest        clock.Stamp
	newestSession string
	newestAt      time.Duration
}

func (r *Roll) census(key registry.ServiceKey) liveness.Census {
	s := r.services[key]
	return liveness.Census{Service: s.listed, ServiceLost: s.lost, Cluster: r.cluster.listed, ClusterLost: r.cluster.lost}
}

// peek returns a site, or nil.
func (r *Roll) peek(key registry.ServiceKey, addr registry.Addr) *site {
	if s := r.services[key]; s != nil {
		return s.sites[addr]
	}
	return nil
}

// site returns a site, making it if need be. The caller must refresh it.
func (r *Roll) site(key registry.ServiceKey, addr registry.Addr) *site {
	if s := r.peek(key, addr); s != nil {
		return s
	}
	if r.services[key] == nil {
		r.services[key] = &service{sites: map[registry.Addr]*site{}}
	}
	if r.addresses[addr] == nil {
		r.addresses[addr] = &address{}
	}
	s := &site{key: key, addr: addr}
	r.services[key].sites[addr] = s
	r.addresses[addr].sites++
	return s
}

// refresh derives everything that follows from a site's claims and tombstones:
// the catalog's instances, the census and the judge's work.
func (r *Roll) refresh(s *site) {
	var newest, newestBeating *entry
	for _, e := range s.entries {
		e.buried = e.covered() && (e.buried || e.inDoubt()) || e.deregistered()
		if !e.buried && e.newer(newest) {
			newest = e
		}
		if !e.buried && e.Beats && e.newer(newestBeating) {
			newestBeating = e
		}
	}
	for _, e := range s.entries {
		if !e.superseded {
			e.unrivalled = r.now.Ran
		}
		e.superseded = newest.supersedes(e) || newestBeating.supersedes(e)
		r.track(e)
	}
	r.catalog.SetEphemeral(s.key, s.addr, s.instances())
	r.refreshDrain(s)
	r.recount(s)
	if len(s.entries) == 0 && len(s.tombstones) == 0 && s.drain == nil {
		r.dropSite(s)
	}
}

// track keeps an entry in the troubled set for as long as it needs a verdict.
func (r *Roll) track(e *entry) {
	if e.session != nil && e.covered() {
		e.session.doubted = true
	}
	ours := e.origin == r.self && (e.Hold != "" || e.Beats && (e.Overdue || !e.visible()))
	if ours || e.orphan && !e.buried {
		r.troubled[e] = struct{}{}
	} else {
		delete(r.troubled, e)
		e.loss = nil
	}
}

func (s *site) instances() []registry.Instance {
	var winners []*entry
	places := map[string]int{} // Of each cluster's winner.
	for _, e := range s.entries {
		if !e.visible() {
			continue
		}
		if i, found := places[e.Instance.Cluster]; !found {
			places[e.Instance.Cluster] = len(winners)
			winners = append(winners, e)
		} else if e.outranks(winners[i]) {
			winners[i] = e
		}
	}
	instances := make([]registry.Instance, len(winners))
	for i, e := range winners {
		instances[i] = e.Instance
		instances[i].Healthy = e.healthy()
	}
	return instances
}

func (r *Roll) recount(s *site) {
	var now tally
	if slices.ContainsFunc(s.entries, (*entry).visible) {
		now.listed = 1
		if !slices.ContainsFunc(s.entries, func(e *entry) bool { return e.visible() && !e.inDoubt() }) {
			now.lost = 1
		}
	}
	a := r.addresses[s.addr]
	before := a.asOne()
	a.move(s.counted, now)
	r.cluster.move(before, a.asOne())
	r.services[s.key].move(s.counted, now)
	s.counted = now
}

func (r *Roll) dropSite(s *site) {
	svc, a := r.services[s.key], r.addresses[s.addr]
	if delete(svc.sites, s.addr); len(svc.sites) == 0 {
		delete(r.services, s.key)
	}
	if a.sites--; a.sites == 0 {
		delete(r.addresses, s.addr)
	}
}
