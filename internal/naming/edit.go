package naming

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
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

type storedEdit struct {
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
	// saved edits, and only the metadata that this edit names.
	Registered *catalog.Instance `json:"registered,omitempty"`
}

// Edit changes the temporary edits of places of a service, in one write. They need
// not have instances. Enabling or disabling ephemeral ones needs no quorum.
func (o *Overrides) Edit(ctx context.Context, key catalog.ServiceKey, places []catalog.Place, mode EditMode, edit catalog.Edit) error {
	command := editCommand{Service: key, Mode: mode, Edit: edit}
	var toClear []Location
	o.walk(func() {
		for place := range spending(o, slices.Values(places)) {
			l := Location{key, place}
			saved := o.edits[l].inForce.sumOfSaved()
			command.Targets = append(command.Targets, editTarget{Place: place, Registered: o.beneath(l, saved, edit)})
			if mode == Unset && len(saved.Without(edit).Metadata) < len(saved.Metadata) {
				toClear = append(toClear, l)
			}
		}
	})
	if len(toClear) > 0 { // Whoever removes a key means it, however it was set.
		if err := o.Save(ctx, toClear, EditChange{Clear: edit}); err != nil {
			return err
		}
	}
	command.Stamp = o.stamp()
	write := func(ctx context.Context) error { return o.stored.edit(ctx, command) }
	if edit.Enabled == nil {
		return write(ctx)
	}
	changes := make([]change, len(places))
	for i := range changes {
		changes[i].Edit = &editCommand{Service: key, Mode: mode, Edit: edit, Targets: command.Targets[i : i+1]}
	}
	return o.writeOrDefer(ctx, write, changes)
}

// beneath returns the instance that a temporary edit is laid over, or nil. The edit
// will hold only what differs from it.
func (o *Overrides) beneath(l Location, saved, edit catalog.Edit) *catalog.Instance {
	listing, present := o.listingAt(l)
	if !present {
		return nil
	}
	i := saved.Apply(listing.Registered)
	named := i.Metadata.Map()
	maps.DeleteFunc(named, func(k, _ string) bool { _, ok := edit.Metadata[k]; return !ok })
	i.Metadata = catalog.NewMetadata(named)
	if saved.Weight == nil {
		i.Weight = noWeight // One that was given holds, as in Nacos.
	}
	return &i
}

// replacing is the command that makes edit the whole temporary edit of a place.
func replacing(l Location, edit catalog.Edit) editCommand {
	return editCommand{Service: l.Service, Mode: Replace, Edit: edit, Targets: []editTarget{{Place: l.Place}}}
}

func (o *Overrides) applyEdit(tx *durable.Steps, c editCommand) {
	for _, target := range c.Targets {
		l := Location{c.Service, target.Place}
		old, _ := storedEdits.Load(tx, l.id())
		edit := c.result(old.Edit, target)
		o.onCommit(tx, func() { o.changeEdits(l, func(p *editedPlace) { p.stored.temporary = edit }) })
		for _, event := range c.events(l, old.Edit) {
			tx.Record(event)
		}
		o.noteDecision(tx, l, c.Edit, c.Stamp)
		storeUnless(tx, edit.IsZero(), storedEdits, l.id(), storedEdit{l, edit})
	}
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

const storedImportWaits durable.Bucket[importWait] = "naming-awaited"

// An importWait keeps an imported edit until its instance has come, which is only when
// the bridge starts or the application moves.
type importWait struct {
	Service catalog.ServiceKey `json:"service"`
	// Place is zero in what earlier versions stored for the service itself.
	Place catalog.Place `json:"place,omitzero"`
	// Until is zero in a command that ends the wait. Only a leader of an earlier
	// version heeds the time itself.
	Until time.Time `json:"until,omitzero"`
}

// Import replaces the temporary edit of a place, and keeps it until an instance has
// been there. Unlike Edit it also keeps the fields that equal the present
// registration, which may be only the bridge's mirror.
func (o *Overrides) Import(ctx context.Context, at Location, edit catalog.Edit) (err error) {
	var before edits
	o.update(func() {
		before = o.edits[at].stored
		if before.isZero() {
			err = o.roomForEdits(1)
		}
	})
	if err == nil && len(before.saved) > 0 {
		err = o.Save(ctx, []Location{at}, EditChange{Undo: true})
	}
	if err != nil {
		return err
	}
	if err := o.stored.edit(durable.Because(ctx, "imported", message.Detail{}), replacing(at, edit)); err != nil {
		return err
	}
	return o.stored.await(ctx, []importWait{{Service: at.Service, Place: at.Place, Until: time.Now().AddDate(1, 0, 0)}})
}

func (o *Overrides) applyAwait(tx *durable.Steps, all []importWait) {
	for _, a := range all {
		o.onCommit(tx, func() { o.setAwaited(a) })
		storeUnless(tx, a.Until.IsZero(), storedImportWaits, Location{a.Service, a.Place}.id(), a)
	}
}

func (o *Overrides) setAwaited(a importWait) {
	o.changeEdits(Location{a.Service, a.Place}, func(p *editedPlace) { p.awaited = !a.Until.IsZero() })
}
