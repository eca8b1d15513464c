package naming

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// Location is one place of one service.
type Location struct {
	Service catalog.ServiceKey `json:"service"`
	Place   catalog.Place      `json:"place"`
}

// Pair leaves out the cluster.
func (l Location) Pair() Pair { return Pair{l.Service, l.Place.Addr} }

// Compare orders locations by service, then by place.
func (l Location) Compare(o Location) int {
	return cmp.Or(l.Service.Compare(o.Service), l.Place.Compare(o.Place))
}

func (l Location) id() string { return l.Pair().id() + "\x00" + l.Place.Cluster }

// location stands for an address in all clusters, as no cluster has a blank name.
func (p Pair) location() Location { return Location{p.Service, catalog.Place{Addr: p.Addr}} }

// edits are all that lies over the registration at one place, the lowest first.
// They are apart because they end apart: a stop hook that disables an instance
// must not take an operator's weight with it, nor leave its own flag for good.
type edits struct {
	kept []KeptEdit
	// passing came through Nacos's API, and ends a minute after the instance left.
	passing catalog.Edit
}

func (e edits) isZero() bool { return len(e.kept) == 0 && e.passing.IsZero() }

func (e edits) sumOfKept() (sum catalog.Edit) {
	for _, k := range e.kept {
		sum = sum.Then(k.Edit)
	}
	return sum
}

func (e edits) sum() catalog.Edit { return e.sumOfKept().Then(e.passing) }

func (e edits) hasExpired(now time.Time) bool {
	return slices.ContainsFunc(e.kept, func(k KeptEdit) bool { return k.expired(now) })
}

func (e edits) unexpired(now time.Time) edits {
	e.kept = slices.DeleteFunc(slices.Clone(e.kept), func(k KeptEdit) bool { return k.expired(now) })
	return e
}

// An editedPlace has its edits as they are stored, and as they are in force:
// with the deferred changes, and less those whose time has run out.
type editedPlace struct {
	stored, inForce edits
	// awaited is set until the first instance comes for an imported edit.
	awaited bool
}

// An editTable is the memory of every place that has edits or awaits an instance.
type editTable struct {
	places map[catalog.ServiceKey]map[catalog.Place]editedPlace
	size   int
}

func (t *editTable) at(l Location) editedPlace { return t.places[l.Service][l.Place] }

func (t *editTable) all(yield func(Location, editedPlace) bool) {
	for key, places := range t.places {
		for place, p := range places {
			if !yield(Location{key, place}, p) {
				return
			}
		}
	}
}

func (t *editTable) set(l Location, p editedPlace) {
	if t.places == nil {
		t.places = map[catalog.ServiceKey]map[catalog.Place]editedPlace{}
	}
	places := t.places[l.Service]
	if places == nil {
		places = map[catalog.Place]editedPlace{}
		t.places[l.Service] = places
	}
	t.size -= len(places)
	if p.stored.isZero() && p.inForce.isZero() && !p.awaited {
		delete(places, l.Place)
	} else {
		places[l.Place] = p
	}
	t.size += len(places)
	if len(places) == 0 {
		delete(t.places, l.Service)
	}
}

// changeEdits is the one way in which edits reach the catalog.
func (s *Service) changeEdits(l Location, f func(*editedPlace)) {
	p := s.edits.at(l)
	f(&p)
	p.inForce = p.stored
	for _, c := range s.deferred.at[l] {
		p.inForce = c.over(p.inForce)
	}
	p.inForce = p.inForce.unexpired(s.now.Wall)
	s.edits.set(l, p)
	s.catalog.SetEdit(l.Service, l.Place, p.inForce.sum())
}

func (s *Service) refreshEdits(l Location) { s.changeEdits(l, func(*editedPlace) {}) }

// EditEnd says what ends an edit, if nobody undoes it first.
type EditEnd string

// The ends of an edit.
const (
	EndsNever        EditEnd = "never"
	EndsAtTime       EditEnd = "at-time"
	EndsWithInstance EditEnd = "with-instance" // A minute after the instance has left.
)

// ListedEdit is an edit that is in force. Where a place has several, a later
// one hides the same fields of an earlier one.
type ListedEdit struct {
	Location
	KeptEdit
	Ends EditEnd `json:"ends" enum:"never,at-time,with-instance"`
	// Away is set while no instance is there, and Awaited until the first comes for an imported edit.
	Away    bool `json:"away,omitempty"`
	Awaited bool `json:"awaited,omitempty"`
	// Deferred is set while a change to the place waits for a quorum to store it.
	Deferred bool `json:"deferred,omitempty"`

	layer int
}

// Edits returns the edits in the services that are wanted, in the order of their places.
func (s *Service) Edits(wanted func(catalog.ServiceKey) bool) []ListedEdit {
	keys := collect(s, spending(s, func(yield func(catalog.ServiceKey) bool) { maps.Keys(s.edits.places)(yield) }))
	var listed []ListedEdit
	for _, key := range keys {
		if wanted(key) {
			listed = append(listed, s.editsOf(key)...)
		}
	}
	timeslice.Sort(listed, func(a, b ListedEdit) int { return cmp.Or(a.Compare(b.Location), cmp.Compare(a.layer, b.layer)) })
	return listed
}

func (s *Service) editsOf(key catalog.ServiceKey) (listed []ListedEdit) {
	s.walk(func() {
		for place, p := range s.edits.places[key] {
			listed = s.appendEdits(listed, Location{key, place}, p)
			s.spend(1)
		}
	})
	return listed
}

func (s *Service) appendEdits(listed []ListedEdit, l Location, p editedPlace) []ListedEdit {
	_, present := s.listingAt(l)
	row := ListedEdit{Location: l, Away: !present, Deferred: len(s.deferred.at[l]) > 0}
	for _, kept := range p.inForce.kept {
		row.KeptEdit, row.Ends = kept, EndsAtTime
		if kept.Until.IsZero() {
			row.Ends = EndsNever
		}
		listed = append(listed, row)
		row.layer++
	}
	if !p.inForce.passing.IsZero() {
		row.KeptEdit, row.Ends, row.Awaited = KeptEdit{Edit: p.inForce.passing}, EndsWithInstance, p.awaited
		listed = append(listed, row)
	}
	return listed
}

// EditAt returns what the edits of a place amount to, whether or not an instance is there.
func (s *Service) EditAt(l Location) catalog.Edit {
	s.lock()
	defer s.unlock()
	return s.catalog.Edit(l.Service, l.Place)
}

func (s *Service) listingAt(at Location) (catalog.Listing, bool) {
	for _, l := range s.catalog.At(at.Service, at.Place.Addr) {
		if l.Place == at.Place {
			return l, true
		}
	}
	return catalog.Listing{}, false
}
