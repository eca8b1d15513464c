// Package edits finds the instances that an operator means, and has the registry
// override their weight, metadata or enabled flag.
package edits

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// Target selects instances, and the edits of those that are away.
type Target struct {
	naming.Target
	Cluster string `query:"cluster" doc:"Blank for any."`
}

func (t Target) selects(l naming.Location) bool {
	return t.Has(l.Pair()) && browse.AnyOr(t.Cluster, l.Place.Cluster)
}

// List returns the edits that a target selects.
func List(registry *naming.Service, target Target, allowed naming.Allowed) []naming.ListedEdit {
	all := registry.Overrides.Edits(func(key catalog.ServiceKey) bool { return target.HasService(key) && allowed(key) })
	return slices.DeleteFunc(append([]naming.ListedEdit{}, all...), func(e naming.ListedEdit) bool { return !target.selects(e.Location) })
}

// Request is an edit that outlasts its instances. Its Address is required.
type Request struct {
	Target
	// Set holds the new values. The fields and metadata keys that Clear names go
	// back to what the application registers.
	Set, Clear catalog.Edit
	// Lasts ends Set by itself, unless it is 0.
	Lasts time.Duration
}

func (r Request) check(maxMetadata int) error {
	switch {
	case r.Address == "":
		return fault.New(fault.Invalid, "editing.name-address")
	case r.Lasts < 0:
		return fault.New(fault.Invalid, "editing.bad-duration", r.Lasts)
	case r.Lasts > 0 && r.Set.IsZero():
		return fault.New(fault.Invalid, "editing.nothing-to-last")
	}
	return cmp.Or(r.Set.Check(maxMetadata), r.Clear.Check(maxMetadata))
}

// Save edits the places of a request that have an instance or an edit, unless authorise
// refuses them. Enabling or disabling ephemeral instances needs no quorum.
func Save(ctx context.Context, registry *naming.Service, r Request, maxMetadata int, actor string, authorise func([]naming.Pair) error) error {
	at := slices.Concat(edited(registry, r.Target), registered(registry, r.Target))
	slices.SortFunc(at, naming.Location.Compare)
	at = slices.Compact(at)
	if err := cmp.Or(r.check(maxMetadata), authorise(pairsOf(at))); err != nil {
		return err
	}
	if len(at) == 0 {
		return catalog.ErrInstanceNotFound.With("editing.nothing-there", r.Target)
	}
	for _, l := range at { // Many small edits must not add up to more than one may be.
		if err := registry.Overrides.EditAt(l).Without(r.Clear).Then(r.Set).Check(maxMetadata); err != nil {
			return err
		}
	}
	set := naming.SavedEdit{Edit: r.Set, Actor: actor, Since: time.Now().UTC()}
	if r.Lasts > 0 {
		set.Until = set.Since.Add(r.Lasts)
	}
	return registry.Overrides.Save(ctx, at, naming.EditChange{Set: set, Clear: r.Clear})
}

// Undo takes away the edits that a target selects, also those made through Nacos's
// API, unless authorise refuses them. Putting ephemeral instances back needs no quorum.
func Undo(ctx context.Context, registry *naming.Service, target Target, authorise func([]naming.Pair) error) error {
	if target.Service == "" && target.Address == "" {
		return fault.New(fault.Invalid, "editing.name-target")
	}
	at := edited(registry, target)
	if err := authorise(pairsOf(at)); err != nil {
		return err
	}
	if len(at) == 0 {
		return fault.New(fault.NotFound, "editing.nothing-edited", target)
	}
	return registry.Overrides.Save(ctx, at, naming.EditChange{Undo: true})
}

func edited(registry *naming.Service, target Target) (at []naming.Location) {
	for _, e := range List(registry, target, target.HasService) {
		at = append(at, e.Location)
	}
	return slices.Compact(at)
}

func registered(registry *naming.Service, target Target) (at []naming.Location) {
	for _, key := range target.ServicesIn(registry) {
		detail, _ := registry.Instances.Detail(key)
		for _, listing := range detail.Instances {
			at = append(at, naming.Location{Service: key, Place: listing.Place})
		}
	}
	return slices.DeleteFunc(at, func(l naming.Location) bool { return !target.selects(l) })
}

func pairsOf(at []naming.Location) (pairs []naming.Pair) {
	for _, l := range at {
		pairs = append(pairs, l.Pair())
	}
	return pairs
}

// Update is an edit through Nacos's API. It ends a minute after an instance has
// left, as stop hooks expect.
type Update struct {
	// Places is nil for every instance of the service.
	Places []catalog.Place
	// ListedOnly skips the places that have no instance now. Otherwise the edit
	// waits a minute for one.
	ListedOnly bool
	Mode       naming.EditMode
	Edit       catalog.Edit
}

// Apply edits instances of a service, and returns the places that it changed.
func (u Update) Apply(ctx context.Context, registry *naming.Service, key catalog.ServiceKey) ([]catalog.Place, error) {
	detail, exists := registry.Instances.Detail(key)
	if !exists {
		return nil, catalog.ErrServiceNotFound
	}
	places, err := u.placesIn(detail)
	if err == nil && len(places) > 0 {
		err = registry.Overrides.Edit(ctx, key, places, u.Mode, u.Edit)
	}
	if err != nil {
		return nil, err
	}
	return places, nil
}

func (u Update) placesIn(detail naming.Detail) (places []catalog.Place, _ error) {
	var listed []catalog.Place
	for _, l := range detail.Instances {
		listed = append(listed, l.Place)
	}
	if u.Places == nil {
		return listed, nil
	}
	for _, place := range u.Places {
		place, err := place.Clean()
		if err != nil {
			return nil, err
		}
		if _, found := slices.BinarySearchFunc(listed, place, catalog.Place.Compare); found || !u.ListedOnly {
			places = append(places, place)
		}
	}
	return places, nil
}
