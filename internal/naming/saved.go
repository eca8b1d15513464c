package naming

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

const (
	// maxEditedPlaces bounds the edits that nothing ends by itself.
	maxEditedPlaces = 50_000
	// maxSavedEdits is for one place, where each time that was chosen makes one.
	maxSavedEdits = 16
)

// SavedEdit is an edit that outlasts its instance.
type SavedEdit struct {
	Edit  catalog.Edit `json:"edit"`
	Actor string       `json:"actor,omitempty"`
	Since time.Time    `json:"since,omitzero"`
	// Until is zero for one that lasts until it is undone.
	Until time.Time `json:"until,omitzero"`
}

func (k SavedEdit) expired(now time.Time) bool { return !k.Until.IsZero() && !now.Before(k.Until) }

func (k SavedEdit) outlasts(o SavedEdit) bool {
	return !o.Until.IsZero() && (k.Until.IsZero() || k.Until.After(o.Until))
}

type storedSaved struct {
	Location
	Edits []SavedEdit `json:"edits"`
}

// EditChange is an operator's change to the edits of places, however they were made.
type EditChange struct {
	// Undo takes all of them away, and Clear the fields and metadata keys that it names.
	Undo  bool         `json:"undo,omitempty"`
	Clear catalog.Edit `json:"clear,omitzero"`
	// Set is laid over the rest. Enabling for good only takes a disabling away,
	// where that suffices: the application may yet have to disable itself.
	Set SavedEdit `json:"set,omitzero"`
}

type saveCommand struct {
	EditChange
	Targets []saveTarget `json:"targets"`
	Stamp   clock.Stamp  `json:"stamp,omitempty"` // As in an editCommand.
}

type saveTarget struct {
	Location
	// Disabled is set if the instance had registered so.
	Disabled bool `json:"disabled,omitempty"`
}

// Save changes the edits of places, in one write. They need not have instances.
// Taking ephemeral instances out, or putting them back, needs no quorum.
func (o *Overrides) Save(ctx context.Context, at []Location, k EditChange) (err error) {
	var c saveCommand
	var inOrOut bool
	o.update(func() { c, inOrOut, err = o.saveCommand(at, k) })
	if err != nil {
		return err
	}
	write := func(ctx context.Context) error {
		err := o.stored.saveEdit(ctx, c)
		if errors.Is(err, durable.ErrNotUpgraded) && k.Set.Until.IsZero() {
			return o.saveAsTemporary(ctx, c)
		}
		return err
	}
	if !inOrOut {
		return write(ctx)
	}
	changes := make([]change, len(c.Targets))
	for i := range changes {
		changes[i].Save = &saveCommand{EditChange: k, Targets: c.Targets[i : i+1]}
	}
	return o.writeOrDefer(ctx, write, changes)
}

// saveCommand also reports whether the command takes an instance out or puts one back.
func (o *Overrides) saveCommand(at []Location, k EditChange) (c saveCommand, inOrOut bool, err error) {
	c.EditChange, c.Stamp, inOrOut = k, o.ephemeral.Stamp(), k.Set.Edit.Enabled != nil
	added := 0
	for _, l := range at {
		listing, present := o.listingAt(l)
		target := saveTarget{Location: l, Disabled: present && !listing.Registered.Enabled}
		before := o.edits[l].inForce
		after := c.result(before, target)
		if len(after.saved) > max(len(before.saved), maxSavedEdits) {
			return c, false, fault.New(fault.TooLarge, "naming.too-many-ends", l.Place, len(before.saved))
		}
		if before.isZero() && !after.isZero() {
			added++
		}
		inOrOut = inOrOut || k.Undo && before.sum().Enabled != nil
		c.Targets = append(c.Targets, target)
	}
	return c, inOrOut, o.roomForEdits(added)
}

func (o *Overrides) roomForEdits(added int) error {
	if added > 0 && len(o.edits)+added > maxEditedPlaces {
		return fault.New(fault.TooLarge, "naming.too-many-edits", maxEditedPlaces)
	}
	return nil
}

// saveAsTemporary serves while a node knows no saved edits, so that an upgrade does
// not keep an operator from moving traffic. The edit is listed with its true end.
func (o *Overrides) saveAsTemporary(ctx context.Context, c saveCommand) error {
	for _, target := range c.Targets {
		before := o.EditAt(target.Location)
		after := c.result(edits{temporary: before}, target).sum()
		command := replacing(target.Location, after)
		command.Stamp = c.Stamp
		if before.Enabled != nil && after.Enabled == nil { // Only a command that names the flag overrules a deferred one.
			command.Edit.Enabled = new(true)
			command.Targets[0].Registered = &catalog.Instance{Weight: noWeight, Enabled: true}
		}
		if err := o.stored.edit(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

func (c saveCommand) result(old edits, target saveTarget) edits {
	if c.Undo {
		old = edits{}
	}
	after := edits{temporary: old.temporary.Without(c.Clear).Without(c.Set.Edit)}
	for _, k := range old.saved {
		k.Edit = k.Edit.Without(c.Clear)
		if !k.outlasts(c.Set) { // Otherwise its fields show again when the new edit ends.
			k.Edit = k.Edit.Without(c.Set.Edit)
		}
		if !k.Edit.IsZero() {
			after.saved = append(after.saved, k)
		}
	}
	set := c.Set
	if enabled := set.Edit.Enabled; enabled != nil && *enabled && set.Until.IsZero() && !target.Disabled {
		set.Edit.Enabled = nil
	}
	switch {
	case set.Edit.IsZero():
	case !set.Until.IsZero():
		after.saved = append(after.saved, set)
	case len(after.saved) > 0 && after.saved[0].Until.IsZero():
		set.Edit = after.saved[0].Edit.Then(set.Edit)
		after.saved[0] = set
	default:
		after.saved = slices.Insert(after.saved, 0, set)
	}
	return after
}

func (o *Overrides) applySave(tx *durable.Steps, c saveCommand) {
	for _, target := range c.Targets {
		old := loadEdits(tx, target.Location)
		o.storeEdits(tx, target.Location, c.result(old, target))
		for _, event := range c.events(target.Location, old.sum()) {
			tx.Record(event)
		}
		o.noteDecision(tx, target.Location, c.fields(), c.Stamp)
	}
}

// fields names what the change decides.
func (k EditChange) fields() catalog.Edit {
	if k.Undo {
		return everyField
	}
	return k.Clear.Then(k.Set.Edit)
}

// applyExpire removes the saved edits whose time has run out.
func (o *Overrides) applyExpire(tx *durable.Steps, at []Location) {
	for _, l := range at {
		old := loadEdits(tx, l)
		for _, k := range old.saved {
			if k.expired(tx.Time()) {
				tx.Record(l.editEnded("expired", k.Edit))
			}
		}
		o.storeEdits(tx, l, old.unexpired(tx.Time()))
	}
}

func loadEdits(tx *durable.Steps, l Location) edits {
	saved, _ := storedSavedEdits.Load(tx, l.id())
	temporary, _ := storedEdits.Load(tx, l.id())
	return edits{saved: saved.Edits, temporary: temporary.Edit}
}

func (o *Overrides) storeEdits(tx *durable.Steps, l Location, e edits) {
	o.onCommit(tx, func() { o.changeEdits(l, func(p *editedPlace) { p.stored = e }) })
	storeUnless(tx, len(e.saved) == 0, storedSavedEdits, l.id(), storedSaved{l, e.saved})
	storeUnless(tx, e.temporary.IsZero(), storedEdits, l.id(), storedEdit{l, e.temporary})
}
