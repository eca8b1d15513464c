package naming

import (
	"cmp"
	"maps"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// Overrides is what operators lay over the registrations: edits and drains.
// Its state goes into the lists, so the registry's lock guards it.
type Overrides struct {
	*registry
	// edits has every place that has some, or awaits an instance.
	edits map[Location]editedPlace
	// drains has the deferred changes too. Package ephemeral knows which are in force.
	drains, storedDrains map[Pair]catalog.Drain
	deferred             deferrals
	decisions            decisions
}

func newOverrides(r *registry) *Overrides {
	latest, _ := lru.New[Location, ephemeral.Decision](rememberedDecisions) // It fails only for a size below one.
	return &Overrides{
		registry: r, edits: map[Location]editedPlace{}, drains: map[Pair]catalog.Drain{}, storedDrains: map[Pair]catalog.Drain{},
		deferred: deferrals{stored: map[peer.ID]clock.Stamp{}}, decisions: decisions{latest: latest},
	}
}

// Pair is one address of one service.
type Pair struct {
	Service catalog.ServiceKey `json:"service"`
	Addr    catalog.Addr       `json:"addr"`
}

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
	saved []SavedEdit
	// temporary came through Nacos's API, and ends a minute after the instance left.
	temporary catalog.Edit
}

func (e edits) isZero() bool { return len(e.saved) == 0 && e.temporary.IsZero() }

func (e edits) sumOfSaved() (sum catalog.Edit) {
	for _, k := range e.saved {
		sum = sum.Then(k.Edit)
	}
	return sum
}

func (e edits) sum() catalog.Edit { return e.sumOfSaved().Then(e.temporary) }

func (e edits) hasExpired(now time.Time) bool {
	return slices.ContainsFunc(e.saved, func(k SavedEdit) bool { return k.expired(now) })
}

func (e edits) unexpired(now time.Time) edits {
	e.saved = slices.DeleteFunc(slices.Clone(e.saved), func(k SavedEdit) bool { return k.expired(now) })
	return e
}

// An editedPlace has its edits as they are stored, and as they are in force:
// with the deferred changes, and less those whose time has run out.
type editedPlace struct {
	stored, inForce edits
	// awaited is set until the first instance comes for an imported edit.
	awaited bool
}

// changeEdits is the one way in which edits reach the catalog.
func (o *Overrides) changeEdits(l Location, f func(*editedPlace)) {
	p := o.edits[l]
	f(&p)
	p.inForce = p.stored
	for _, c := range o.deferred.at[l] {
		p.inForce = c.over(p.inForce)
	}
	p.inForce = p.inForce.unexpired(o.now.Wall)
	o.edits[l] = p
	if p.stored.isZero() && p.inForce.isZero() && !p.awaited {
		delete(o.edits, l)
	}
	o.catalog.SetEdit(l.Service, l.Place, p.inForce.sum())
}

func (o *Overrides) refreshEdits(l Location) { o.changeEdits(l, func(*editedPlace) {}) }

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
	SavedEdit
	Ends EditEnd `json:"ends" enum:"never,at-time,with-instance"`
	// Away is set while no instance is there, and Awaited until the first comes for an imported edit.
	Away    bool `json:"away,omitempty"`
	Awaited bool `json:"awaited,omitempty"`
	// Deferred is set while a change to the place waits for a quorum to store it.
	Deferred bool `json:"deferred,omitempty"`
}

// Edits returns the edits in the services that are wanted, in the order of their places.
func (o *Overrides) Edits(wanted func(catalog.ServiceKey) bool) (listed []ListedEdit) {
	places := collect(o, maps.Keys(o.edits), func(l Location) (Location, bool) { return l, wanted(l.Service) })
	timeslice.Sort(places, Location.Compare)
	places = slices.Compact(places)
	listed = slices.Grow(listed, len(places))
	o.walk(func() {
		for l := range spending(o, slices.Values(places)) {
			listed = o.appendEdits(listed, l, o.edits[l])
		}
	})
	return listed
}

func (o *Overrides) appendEdits(listed []ListedEdit, l Location, p editedPlace) []ListedEdit {
	_, present := o.listingAt(l)
	row := ListedEdit{Location: l, Away: !present, Deferred: len(o.deferred.at[l]) > 0}
	for _, saved := range p.inForce.saved {
		row.SavedEdit, row.Ends = saved, EndsAtTime
		if saved.Until.IsZero() {
			row.Ends = EndsNever
		}
		listed = append(listed, row)
	}
	if !p.inForce.temporary.IsZero() {
		row.SavedEdit, row.Ends, row.Awaited = SavedEdit{Edit: p.inForce.temporary}, EndsWithInstance, p.awaited
		listed = append(listed, row)
	}
	return listed
}

// EditAt returns what the edits of a place amount to, whether or not an instance is there.
func (o *Overrides) EditAt(l Location) catalog.Edit {
	return read(o.registry, func() catalog.Edit { return o.catalog.Edit(l.Service, l.Place) })
}

func (o *Overrides) listingAt(at Location) (catalog.Listing, bool) {
	return o.instanceAt(at.Pair(), func(l catalog.Listing) bool { return l.Place == at.Place })
}
