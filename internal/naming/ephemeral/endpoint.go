package ephemeral

import (
	"container/list"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// An endpoint is one address of one service: all claims and tombstones on it, from
// all tables. What is listed there follows from them in refresh. There is one for
// each instance of the cluster, so it is kept small.
type endpoint struct {
	*service
	*address
	entries    []*entry
	tombstones *tombstoneSet // Nil unless it has had a tombstone.
	drain      *drain
	counted    tally
}

// A tombstoneSet has the tombstones of all tables on one endpoint.
type tombstoneSet struct {
	all   []tombstoneIn
	ended Tombstone     // Their merge.
	own   *list.Element // Ours, in Registry.ownTombstones.
}

type tombstoneIn struct {
	origin distro.Origin
	*Tombstone
}

func (s *endpoint) ended() Tombstone {
	if s.tombstones == nil {
		return Tombstone{}
	}
	return s.tombstones.ended
}

func (s *endpoint) entry(origin distro.Origin, key string) *entry {
	for _, e := range s.entries {
		if e.key == key && e.origin == origin {
			return e
		}
	}
	return nil
}

// An entry is a claim with what this node knows about it.
type entry struct {
	*Claim
	endpoint *endpoint
	origin   distro.Origin
	key      string
	// session is set while the claim is ours and its session is open.
	session *Session
	// orphan is true while its origin is lost.
	orphan bool
	// tombstoned lasts until the claim is vouched for again. Were it to lapse when
	// the origin returns, an instance that left would come back.
	tombstoned bool
	// superseded is true if a newer claim has made this one's doubt obsolete.
	superseded bool
	// supersededAfter is when it was last not superseded, on the Ran clock.
	supersededAfter time.Duration
	loss            *loss
}

func (e *entry) held() bool    { return e.Hold != "" || e.orphan }
func (e *entry) inDoubt() bool { return e.held() || e.Overdue }
func (e *entry) covered() bool { return e.Vouched <= e.endpoint.ended().Covers }
func (e *entry) visible() bool { return !e.tombstoned && !e.superseded }

// deregistered goes by Registered: a node that takes a claim over without
// knowing of its deregistration must not revive it.
func (e *entry) deregistered() bool { return e.Beats && e.Registered <= e.endpoint.ended().Beats }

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

// supersedes reports whether e, which may be nil, makes any doubt about o obsolete.
// One connection's claims in several clusters are no rivals.
func (e *entry) supersedes(o *entry) bool {
	if e == nil || !e.newer(o) {
		return false
	}
	sibling := e.Instance.Cluster != o.Instance.Cluster && e.Publisher.Session == o.Publisher.Session
	return e.Beats && o.Beats || o.held() && !sibling
}

// A tally counts what is listed, and how much of that is in doubt.
type tally struct{ listed, lost int32 }

func (t *tally) move(from, to tally) {
	t.listed += to.listed - from.listed
	t.lost += to.lost - from.lost
}

// asOne is what an address with these endpoints adds to the cluster's tally.
func (t tally) asOne() tally {
	one := tally{listed: min(t.listed, 1)}
	if t.lost == t.listed {
		one.lost = one.listed
	}
	return one
}

type service struct {
	key catalog.ServiceKey
	tally
	// endpoints is in the order of the addresses. Most services are too small to be worth a map.
	endpoints []*endpoint
	// removal is nil until an address has gone in a common loss.
	removal *removal
}

// A removal has the census just before the latest address went in a common loss. A
// sibling's connection may be closed as mute only afterwards, and on another node.
type removal struct {
	before eviction.Census
	at     time.Duration // On the Ran clock.
}

func (s *service) find(addr catalog.Addr) (at int, found bool) {
	return slices.BinarySearchFunc(s.endpoints, addr, func(s *endpoint, addr catalog.Addr) int { return s.addr.Compare(addr) })
}

type address struct {
	addr catalog.Addr
	tally
	endpoints int
	// The latest registration here for any service, and when we learnt of it.
	newest   clock.Stamp
	newestBy *Publisher
	newestAt time.Duration
	// control is the latest of any claim here, or nil.
	control *Control
	// controlProbe is set while this node is to take the control.
	controlProbe *controlProbe
}

func (r *Registry) census(s *service) eviction.Census {
	return eviction.Census{Service: int(s.listed), ServiceLost: int(s.lost), Cluster: int(r.cluster.listed), ClusterLost: int(r.cluster.lost)}
}

// peek returns an endpoint, or nil.
func (r *Registry) peek(key catalog.ServiceKey, addr catalog.Addr) *endpoint {
	if s := r.services[key]; s != nil {
		if at, found := s.find(addr); found {
			return s.endpoints[at]
		}
	}
	return nil
}

// endpoint returns an endpoint, making it if need be. The caller must refresh it.
func (r *Registry) endpoint(key catalog.ServiceKey, addr catalog.Addr) *endpoint {
	svc := r.services[key]
	if svc == nil {
		svc = &service{key: key}
		r.services[key] = svc
	}
	at, found := svc.find(addr)
	if found {
		return svc.endpoints[at]
	}
	a := r.addresses[addr]
	if a == nil {
		a = &address{addr: addr}
		r.addresses[addr] = a
	}
	a.endpoints++
	svc.endpoints = slices.Insert(svc.endpoints, at, &endpoint{service: svc, address: a})
	return svc.endpoints[at]
}

// refresh derives everything that follows from an endpoint's claims and tombstones:
// the catalog's instances, the census and the judge's work.
func (r *Registry) refresh(s *endpoint) {
	var newest, newestBeating *entry
	for _, e := range s.entries {
		e.tombstoned = e.covered() && (e.tombstoned || e.inDoubt()) || e.deregistered()
		if !e.tombstoned && e.newer(newest) {
			newest = e
		}
		if !e.tombstoned && e.Beats && e.newer(newestBeating) {
			newestBeating = e
		}
	}
	for _, e := range s.entries {
		if !e.superseded {
			e.supersededAfter = r.now.Ran
		}
		e.superseded = newest.supersedes(e) || newestBeating.supersedes(e)
		r.track(e)
	}
	r.catalog.SetEphemeral(s.key, s.addr, s.instances())
	r.refreshDrain(s)
	r.recount(s)
	if len(s.entries) == 0 && (s.tombstones == nil || len(s.tombstones.all) == 0) && s.drain == nil {
		r.dropEndpoint(s)
	}
}

// track keeps an entry among the suspects for as long as it needs a verdict.
func (r *Registry) track(e *entry) {
	if e.session != nil && e.covered() {
		e.session.doubted, r.nextCheck = true, 0
	}
	ours := e.origin == r.self && (e.Hold != "" || e.Beats && (e.Overdue || !e.visible()))
	if ours || e.orphan && !e.tombstoned {
		r.suspects[e] = struct{}{}
	} else {
		delete(r.suspects, e)
		e.loss = nil
	}
}

func (s *endpoint) instances() []*catalog.Instance {
	winners := make([]*entry, 0, 4)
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
	instances := make([]*catalog.Instance, len(winners))
	for i, e := range winners {
		instances[i] = &e.Instance
		if e.Silent {
			instances[i] = new(e.Instance)
			instances[i].Healthy = false
		}
	}
	return instances
}

func (r *Registry) recount(s *endpoint) {
	var now tally
	if slices.ContainsFunc(s.entries, (*entry).visible) {
		now.listed = 1
		if !slices.ContainsFunc(s.entries, func(e *entry) bool { return e.visible() && !e.inDoubt() }) {
			now.lost = 1
		}
	}
	if census := r.census(s.service); s.counted.lost > 0 && now.listed == 0 && census.Common() {
		s.removal = &removal{census, r.now.Ran}
	}
	a := s.address
	before := a.asOne()
	a.move(s.counted, now)
	r.cluster.move(before, a.asOne())
	s.service.move(s.counted, now)
	s.counted = now
}

func (r *Registry) dropEndpoint(s *endpoint) {
	svc, a := s.service, s.address
	at, _ := svc.find(s.addr)
	svc.endpoints = slices.Delete(svc.endpoints, at, at+1)
	if len(svc.endpoints) == 0 {
		delete(r.services, s.key)
	}
	a.endpoints--
	if a.endpoints == 0 {
		delete(r.addresses, s.addr)
	}
}
