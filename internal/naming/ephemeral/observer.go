package ephemeral

import (
	"slices"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// observer is the one path from the tables, our own included, to the sites.
type observer struct{ *Roll }

func (o observer) Changed(origin distro.Origin, key string, old, value *Record) {
	either := value
	if either == nil {
		either = old
	}
	s := o.site(*either.Service, either.addr())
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

// share makes a record that nobody has seen yet use the site's copies of what
// repeats from one record to the next. Its value stays the same.
func (s *site) share(r *Record) {
	r.Service = &s.key
	if r.Claim == nil {
		return
	}
	c := r.Claim
	if c.Instance.Addr = s.addr; c.Instance.Cluster == catalog.DefaultCluster {
		c.Instance.Cluster = catalog.DefaultCluster
	}
	if s.newestBy != nil && *s.newestBy == *c.Publisher {
		c.Publisher = s.newestBy
	}
}

func (r *Roll) putEntry(s *site, origin distro.Origin, key string, claim *Claim) {
	e := s.entry(origin, key)
	if e == nil {
		e = &entry{site: s, origin: origin, key: key}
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

func (r *Roll) removeEntry(e *entry) {
	if e.orphan && e.visible() && e.loss != nil && e.loss.announced {
		r.report(timeline.Removed, e, e.cause(), "the last copy of its node's sessions expired")
	}
	e.site.entries = slices.DeleteFunc(e.site.entries, func(o *entry) bool { return o == e })
	delete(r.troubled, e)
	if e.origin == r.self {
		r.owned--
		r.controls.cancel(e)
	}
}

func (s *site) setTombstone(origin distro.Origin, value *Record) {
	if s.past == nil {
		s.past = new(past)
	}
	p := s.past
	p.tombstones = slices.DeleteFunc(p.tombstones, func(t tombstoneIn) bool { return t.origin == origin })
	if value != nil {
		p.tombstones = append(p.tombstones, tombstoneIn{origin, value.Tombstone})
	}
	before := p.ended
	p.ended = Tombstone{}
	for _, t := range p.tombstones {
		p.ended = p.ended.merge(*t.Tombstone)
	}
	// Tables expire in any order, and a claim must not outlast what buried it.
	if slices.ContainsFunc(s.entries, func(e *entry) bool { return e.buried }) {
		p.ended = p.ended.merge(before)
	}
}
