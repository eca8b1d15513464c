package naming

import (
	"context"
	"maps"

	"github.com/rollcall-registry/rollcall/internal/durable"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

// EditMode says what becomes of the edit that a place already has.
type EditMode string

// The modes of editing.
const (
	Replace EditMode = "replace"
	Merge   EditMode = "merge"
	// Unset takes the keys of the given metadata out of the edit.
	Unset EditMode = "unset"
)

// PlacedEdit is an operator's edit and the instance that it is for.
type PlacedEdit struct {
	Service registry.ServiceKey `json:"service"`
	Place   registry.Place      `json:"place"`
	Edit    registry.Edit       `json:"edit"`
}

type editCommand struct {
	Service registry.ServiceKey `json:"service"`
	Mode    EditMode            `json:"mode"`
	Edit    registry.Edit       `json:"edit"`
	Targets []editTarget        `json:"targets"`
}

type editTarget struct {
	Place registry.Place `json:"place"`
	// Registered is the instance as the proposing node saw it, if it did, with
	// only the metadata that the edit names.
	Registered *registry.Instance `json:"registered,omitempty"`
}

// Edit changes places of a service, in one write. They need not have instances.
func (s *Service) Edit(ctx context.Context, key registry.ServiceKey, places []registry.Place, mode EditMode, edit registry.Edit) error {
	command := editCommand{Service: key, Mode: mode, Edit: edit}
	s.step(func() {
		for _, place := range places {
			target := editTarget{Place: place}
			if l, ok := s.listingAt(key, place); ok {
				own := l.Registered.Metadata.Map()
				maps.DeleteFunc(own, func(k, _ string) bool { _, named := edit.Metadata[k]; return !named })
				l.Registered.Metadata = registry.NewMetadata(own)
				target.Registered = &l.Registered
			}
			command.Targets = append(command.Targets, target)
		}
	})
	_, err := s.stored.edit(ctx, command)
	return err
}

func (s *Service) listingAt(key registry.ServiceKey, place registry.Place) (registry.Listing, bool) {
	for _, l := range s.catalog.At(key, place.Addr) {
		if l.Place == place {
			return l, true
		}
	}
	return registry.Listing{}, false
}

func (s *Service) applyEdit(tx durable.Tx, c editCommand) (none, error) {
	for _, target := range c.Targets {
		id := Pair{c.Service, target.Place.Addr}.id() + "\x00" + target.Place.Cluster
		old, _, err := storedEdits.Get(tx, id)
		if err != nil {
			return none{}, err
		}
		v := PlacedEdit{Service: c.Service, Place: target.Place, Edit: c.result(old.Edit, target)}
		s.onCommit(tx, func() { s.catalog.SetEdit(v.Service, v.Place, v.Edit) })
		if v.Edit.IsZero() {
			storedEdits.Delete(tx, id)
		} else if err := storedEdits.Put(tx, id, v); err != nil {
			return none{}, err
		}
	}
	return none{}, nil
}

func (c editCommand) result(old registry.Edit, target editTarget) registry.Edit {
	if c.Mode == Replace {
		old = registry.Edit{}
	}
	// What the command names is decided anew; the rest of the old edit stays.
	rest := old.Without(c.Edit)
	switch {
	case c.Mode == Unset:
		return rest
	case target.Registered != nil:
		return rest.Then(c.Edit.Beyond(*target.Registered))
	default:
		return rest.Then(c.Edit)
	}
}
