package ephemeral

import (
	"cmp"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// observer is the one path from the tables, our own included, to the endpoints.
type observer struct{ *Registry }

func (o observer) Changed(origin distro.Origin, key string, old, value *Record) {
	either := cmp.Or(value, old)
	s := o.endpoint(*either.Service, either.addr())
	if value != nil {
		s.share(value)
	}
	switch {
	case either.Tombstone != nil:
		s.setTombstone(origin, value)
	case value == nil:
		o.removeEntry(s.entry(origin, key))
	default:
		o.putEntry(s, origin, key, value.Claim)
	}
	o.refresh(s)
}

func (o observer) Presence(origin distro.Origin, lost bool) {
	for key, record := range o.replica.Rows(origin) {
		if record.Claim != nil {
			s := o.peek(*record.Service, record.addr())
			s.entry(origin, key).orphan = lost
			o.refresh(s)
		}
		o.Spend(distro.ChangeWork)
	}
}

func (o observer) Spend(items int) { o.Registry.Spend(items) }

// Group makes a service's list go from before a peer's answer to after it in one step.
func (observer) Group(r *Record) any { return *r.Service }

// share makes a record that nobody has seen yet use the endpoint's copies of what
// repeats from one record to the next. Its value stays the same.
func (s *endpoint) share(r *Record) {
	r.Service = &s.key
	if r.Claim == nil {
		return
	}
	c := r.Claim
	c.Instance.Addr = s.addr
	if c.Instance.Cluster == catalog.DefaultCluster {
		c.Instance.Cluster = catalog.DefaultCluster
	}
	if s.newestBy != nil && *s.newestBy == *c.Publisher {
		c.Publisher = s.newestBy
	}
}

func (r *Registry) putEntry(s *endpoint, origin distro.Origin, key string, claim *Claim) {
	e := s.entry(origin, key)
	if e == nil {
		e = &entry{endpoint: s, origin: origin, key: key}
		e.orphan, _ = r.replica.Lost(origin)
		s.entries = append(s.entries, e)
		if origin == r.self {
			r.owned++
		}
	}
	e.Claim = claim
	if c := claim.Control; c != nil && (s.control == nil || c.At > s.control.At) {
		s.control = c
	}
	if a := s.address; claim.Registered > a.newest {
		a.newest, a.newestBy, a.newestAt = claim.Registered, claim.Publisher, r.now.Ran
	}
}

func (r *Registry) removeEntry(e *entry) {
	if e.orphan && e.visible() && e.loss != nil && e.loss.announced {
		r.report(timeline.Removed, e, e.cause(), message.NewDetail("naming.copy-expired"))
	}
	e.endpoint.entries = slices.DeleteFunc(e.endpoint.entries, func(o *entry) bool { return o == e })
	delete(r.suspects, e)
	if e.origin == r.self {
		r.owned--
		r.controls.cancel(e)
	}
}

func (s *endpoint) setTombstone(origin distro.Origin, value *Record) {
	if s.tombstones == nil {
		s.tombstones = new(tombstoneSet)
	}
	p := s.tombstones
	p.all = slices.DeleteFunc(p.all, func(t tombstoneIn) bool { return t.origin == origin })
	if value != nil {
		p.all = append(p.all, tombstoneIn{origin, value.Tombstone})
	}
	before := p.ended
	p.ended = Tombstone{}
	for _, t := range p.all {
		p.ended = p.ended.merge(*t.Tombstone)
	}
	// Tables expire in any order, and a claim must not outlast its tombstone.
	if slices.ContainsFunc(s.entries, func(e *entry) bool { return e.tombstoned }) {
		p.ended = p.ended.merge(before)
	}
}
