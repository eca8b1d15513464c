package edits

import (
	"context"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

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
