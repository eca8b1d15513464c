package naming

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/durable"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

// awaitLife is how long imported settings and edits wait for their instances,
// which come only when the bridge starts or the applications move.
const awaitLife = 24 * time.Hour

const storedAwaited durable.Bucket[awaited] = "naming-awaited"

// awaited keeps an empty service, or the edit of one of its places, from being
// tidied away. It ends at Until, and for a place when an instance is there.
type awaited struct {
	Service registry.ServiceKey `json:"service"`
	// Place is zero for the service itself.
	Place registry.Place `json:"place,omitzero"`
	// Until is zero in a command that ends the wait.
	Until time.Time `json:"until,omitzero"`
}

func (a awaited) id() string { return Pair{a.Service, a.Place.Addr}.id() + "\x00" + a.Place.Cluster }

// Await keeps a service's settings, and the edits of places, although no
// instance is there yet.
func (s *Service) Await(ctx context.Context, key registry.ServiceKey, places []registry.Place) error {
	until := time.Now().Add(awaitLife)
	all := []awaited{{Service: key, Until: until}}
	for _, place := range places {
		all = append(all, awaited{Service: key, Place: place, Until: until})
	}
	_, err := s.stored.await(ctx, all)
	return err
}

func applyAwait(tx durable.Tx, all []awaited) (none, error) {
	for _, a := range all {
		if a.Until.IsZero() {
			storedAwaited.Delete(tx, a.id())
		} else if err := storedAwaited.Put(tx, a.id(), a); err != nil {
			return none{}, err
		}
	}
	return none{}, nil
}

// spareAwaited takes what is awaited out of left, and ends the waits that are over.
func (s *Service) spareAwaited(ctx context.Context, left *leftovers) error {
	var all, over []awaited
	err := s.opts.Log.View(func(r durable.Reader) (err error) {
		all, err = storedAwaited.List(r, "")
		return err
	})
	if err != nil || len(all) == 0 {
		return err
	}
	spared := map[vacancy]bool{}
	s.step(func() {
		for _, a := range all {
			spared[vacancy{a.Service, a.Place}] = true
			if _, arrived := s.listingAt(a.Service, a.Place); arrived || time.Now().After(a.Until) {
				over = append(over, awaited{Service: a.Service, Place: a.Place})
			}
		}
	})
	left.services = slices.DeleteFunc(left.services, func(key registry.ServiceKey) bool { return spared[vacancy{service: key}] })
	for key, places := range left.edits {
		if left.edits[key] = slices.DeleteFunc(places, func(p registry.Place) bool { return spared[vacancy{key, p}] }); len(left.edits[key]) == 0 {
			delete(left.edits, key)
		}
	}
	if len(over) > 0 {
		_, err = s.stored.await(ctx, over)
	}
	return err
}

// EditAt returns the operator's edit of a place, whether or not an instance is there.
func (s *Service) EditAt(key registry.ServiceKey, place registry.Place) registry.Edit {
	s.lock()
	defer s.unlock()
	return s.catalog.Edit(key, place)
}

// Pin replaces the edit of a place. Unlike Edit it also keeps the fields that
// equal the present registration, which may be only the bridge's mirror.
func (s *Service) Pin(ctx context.Context, key registry.ServiceKey, place registry.Place, edit registry.Edit) error {
	_, err := s.stored.edit(ctx, editCommand{Service: key, Mode: Replace, Edit: edit, Targets: []editTarget{{Place: place}}})
	return err
}
