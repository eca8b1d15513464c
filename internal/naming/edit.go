package naming

import (
	"context"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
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
	Location
	Edit catalog.Edit `json:"edit"`
}

type editCommand struct {
	Service catalog.ServiceKey `json:"service"`
	Mode    EditMode           `json:"mode"`
	Edit    catalog.Edit       `json:"edit"`
	Targets []editTarget       `json:"targets"`
	// Stamp orders it among deferred changes, and is no part of the state.
	Stamp clock.Stamp `json:"stamp,omitempty"`
}

// noWeight differs from any that an edit may have.
const noWeight = -1

type editTarget struct {
	Place catalog.Place `json:"place"`
	// Registered is the instance as the proposing node saw it, if it did: with its
	// kept edits, and only the metadata that this edit names.
	Registered *catalog.Instance `json:"registered,omitempty"`
}

// Edit changes the passing edits of places of a service, in one write. They need
// not have instances. Enabling or disabling ephemeral ones needs no quorum.
func (s *Service) Edit(ctx context.Context, key catalog.ServiceKey, places []catalog.Place, mode EditMode, edit catalog.Edit) error {
	command := editCommand{Service: key, Mode: mode, Edit: edit}
	var unkept []Location
	s.walk(func() {
		for place := range spending(s, slices.Values(places)) {
			l := Location{key, place}
			kept := s.edits.at(l).inForce.sumOfKept()
			command.Targets = append(command.Targets, editTarget{Place: place, Registered: s.beneath(l, kept, edit)})
			if mode == Unset && len(kept.Without(edit).Metadata) < len(kept.Metadata) {
				unkept = append(unkept, l)
			}
		}
	})
	if len(unkept) > 0 { // Whoever removes a key means it, whichever door it came through.
		if err := s.Keep(ctx, unkept, Keep{Clear: edit}); err != nil {
			return err
		}
	}
	s.step(func() { command.Stamp = s.roll.Stamp() })
	write := func(ctx context.Context) error {
		_, err := s.stored.edit(ctx, command)
		return err
	}
	if edit.Enabled == nil {
		return write(ctx)
	}
	changes := make([]change, len(places))
	for i := range changes {
		changes[i].Edit = &editCommand{Service: key, Mode: mode, Edit: edit, Targets: command.Targets[i : i+1]}
	}
	return s.writeOrDefer(ctx, write, changes)
}

// beneath returns the instance that a passing edit is laid over, or nil. The edit
// will hold only what differs from it.
func (s *Service) beneath(l Location, kept, edit catalog.Edit) *catalog.Instance {
	listing, present := s.listingAt(l)
	if !present {
		return nil
	}
	i := kept.Apply(listing.Registered)
	named := i.Metadata.Map()
	maps.DeleteFunc(named, func(k, _ string) bool { _, ok := edit.Metadata[k]; return !ok })
	i.Metadata = catalog.NewMetadata(named)
	if kept.Weight == nil {
		i.Weight = noWeight // One that was given holds, as in Nacos.
	}
	return &i
}

// replacing is the command that makes edit the whole passing edit of a place.
func replacing(l Location, edit catalog.Edit) editCommand {
	return editCommand{Service: l.Service, Mode: Replace, Edit: edit, Targets: []editTarget{{Place: l.Place}}}
}

func (s *Service) applyEdit(tx durable.Tx, c editCommand) (none, error) {
	for _, target := range c.Targets {
		l := Location{c.Service, target.Place}
		old, _, err := storedEdits.Get(tx, l.id())
		if err != nil {
			return none{}, err
		}
		v := PlacedEdit{l, c.result(old.Edit, target)}
		s.onCommit(tx, func() { s.changeEdits(l, func(p *editedPlace) { p.stored.passing = v.Edit }) })
		for _, event := range c.events(l, old.Edit) {
			tx.Record(event)
		}
		s.noteDecision(tx, l, c.Edit, c.Stamp)
		if err := storePassing(tx, v); err != nil {
			return none{}, err
		}
	}
	return none{}, nil
}

func storePassing(tx durable.Tx, v PlacedEdit) error {
	if v.Edit.IsZero() {
		storedEdits.Delete(tx, v.id())
		return nil
	}
	return storedEdits.Put(tx, v.id(), v)
}

func (c editCommand) result(old catalog.Edit, target editTarget) catalog.Edit {
	if c.Mode == Replace {
		old = catalog.Edit{}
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
