package roll

import (
	"slices"

	"github.com/rollcall-registry/rollcall/internal/distro"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// observer is the one path from the tables, our own included, to the sites.
type observer struct{ *Roll }

func (o observer) Changed(origin distro.Origin, key string, old, value *Record) {
	either := value
	if either == nil {
		either = old
	}
	s := o.site(either.Service, either.addr())
	switch {
	case either.Tombstone != nil:
		s.setTombstone(origin, value)
	case value == nil:
		o.removeEntry(o.entries[origin][key])
	default:
		o.putEntry(s, origin, key, value.Claim)
	}
	o.refresh(s)
}

func (o observer) Presence(origin distro.Origin, lost bool) {
	for _, e := range o.entries[origin] {
		e.orphan = lost
		o.refresh(e.site)
	}
}

func (r *Roll) putEntry(s *site, origin distro.Origin, key string, claim *Claim) {
	e := r.entries[origin][key]
	if e == nil {
		e = &entry{site: s, origin: origin, key: key}
		e.orphan, _ = r.replica.Lost(origin)
		s.entries = append(s.entries, e)
		if r.entries[origin] == nil {
			r.entries[origin] = map[string]*entry{}
		}
		r.entries[origin][key] = e
	}
	e.Claim = claim
	if a := r.addresses[s.addr]; claim.Registered > a.newest {
		a.newest, a.newestSession, a.newestAt = claim.Registered, claim.Publisher.Session, r.now.Ran
	}
}

func (r *Roll) removeEntry(e *entry) {
	if e.orphan && e.visible() && e.loss != nil && e.loss.announced {
		r.report(timeline.Removed, e, e.cause(), "the last copy of its node's sessions expired")
	}
	e.site.entries = slices.DeleteFunc(e.site.entries, func(o *entry) bool { return o == e })
	delete(r.troubled, e)
	if delete(r.entries[e.origin], e.key); len(r.entries[e.origin]) == 0 {
		delete(r.entries, e.origin)
	}
}

func (s *site) setTombstone(origin distro.Origin, value *Record) {
	if value == nil {
		delete(s.tombstones, origin)
	} else {
		if s.tombstones == nil {
			s.tombstones = map[distro.Origin]Tombstone{}
		}
		s.tombstones[origin] = *value.Tombstone
	}
	before := s.ended
	s.ended = Tombstone{}
	for _, t := range s.tombstones {
		s.ended = s.ended.merge(t)
	}
	// Tables expire in any order, and a claim must not outlast what buried it.
	if slices.ContainsFunc(s.entries, func(e *entry) bool { return e.buried }) {
		s.ended = s.ended.merge(before)
	}
}
