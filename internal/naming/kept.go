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
	// maxKeptEdits is for one place, where each time that was chosen makes one.
	maxKeptEdits = 16
)

// KeptEdit is an edit that outlasts its instance.
type KeptEdit struct {
	Edit  catalog.Edit `json:"edit"`
	Actor string       `json:"actor,omitempty"`
	Since time.Time    `json:"since,omitzero"`
	// Until is zero for one that lasts until it is undone.
	Until time.Time `json:"until,omitzero"`
}

func (k KeptEdit) expired(now time.Time) bool { return !k.Until.IsZero() && !now.Before(k.Until) }

func (k KeptEdit) outlasts(o KeptEdit) bool {
	return !o.Until.IsZero() && (k.Until.IsZero() || k.Until.After(o.Until))
}

type storedKept struct {
	Location
	Edits []KeptEdit `json:"edits"`
}

// Keep is an operator's change to the edits of places, however they were made.
type Keep struct {
	// Undo takes all of them away, and Clear the fields and metadata keys that it names.
	Undo  bool         `json:"undo,omitempty"`
	Clear catalog.Edit `json:"clear,omitzero"`
	// Set is laid over the rest. Enabling for good only takes a disabling away,
	// where that suffices: the application may yet have to disable itself.
	Set KeptEdit `json:"set,omitzero"`
}

type keepCommand struct {
	Keep
	Targets []keepTarget `json:"targets"`
	Stamp   clock.Stamp  `json:"stamp,omitempty"` // As in an editCommand.
}

type keepTarget struct {
	Location
	// Disabled is set if the instance had registered so.
	Disabled bool `json:"disabled,omitempty"`
}

// Keep changes the edits of places, in one write. They need not have instances.
// Taking ephemeral instances out, or putting them back, needs no quorum.
func (s *Service) Keep(ctx context.Context, at []Location, k Keep) error {
	c, inOrOut, err := s.keepCommand(at, k)
	if err != nil {
		return err
	}
	write := func(ctx context.Context) error {
		_, err := s.stored.keep(ctx, c)
		if errors.Is(err, durable.ErrNotUpgraded) && k.Set.Until.IsZero() {
			return s.keepAsPassing(ctx, c)
		}
		return err
	}
	if !inOrOut {
		return write(ctx)
	}
	changes := make([]change, len(c.Targets))
	for i := range changes {
		changes[i].Keep = &keepCommand{Keep: k, Targets: c.Targets[i : i+1]}
	}
	return s.writeOrDefer(ctx, write, changes)
}

// keepCommand also reports whether the command takes an instance out or puts one back.
func (s *Service) keepCommand(at []Location, k Keep) (c keepCommand, inOrOut bool, err error) {
	s.lock()
	defer s.unlock()
	c.Keep, c.Stamp, inOrOut = k, s.roll.Stamp(), k.Set.Edit.Enabled != nil
	added := 0
	for _, l := range at {
		listing, present := s.listingAt(l)
		target := keepTarget{Location: l, Disabled: present && !listing.Registered.Enabled}
		before := s.edits.at(l).inForce
		after := c.result(before, target)
		if len(after.kept) > max(len(before.kept), maxKeptEdits) {
			return c, false, fault.Errorf(fault.TooLarge, "%v has %d edits that end at different times: undo them first", l.Place, len(before.kept))
		}
		if before.isZero() && !after.isZero() {
			added++
		}
		inOrOut = inOrOut || k.Undo && before.sum().Enabled != nil
		c.Targets = append(c.Targets, target)
	}
	return c, inOrOut, s.roomForEdits(added)
}

func (s *Service) roomForEdits(added int) error {
	if added > 0 && s.edits.size+added > maxEditedPlaces {
		return fault.Errorf(fault.TooLarge, "the limit of %d edited instances is reached: undo the edits of those that will not return", maxEditedPlaces)
	}
	return nil
}

// keepAsPassing serves while a node knows no kept edits, so that an upgrade does
// not keep an operator from moving traffic. The edit is listed with its true end.
func (s *Service) keepAsPassing(ctx context.Context, c keepCommand) error {
	for _, target := range c.Targets {
		before := s.EditAt(target.Location)
		after := c.result(edits{passing: before}, target).sum()
		command := replacing(target.Location, after)
		command.Stamp = c.Stamp
		if before.Enabled != nil && after.Enabled == nil { // Only a command that names the flag overrules a deferred one.
			command.Edit.Enabled = new(true)
			command.Targets[0].Registered = &catalog.Instance{Weight: noWeight, Enabled: true}
		}
		if _, err := s.stored.edit(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

func (c keepCommand) result(old edits, target keepTarget) edits {
	if c.Undo {
		old = edits{}
	}
	after := edits{passing: old.passing.Without(c.Clear).Without(c.Set.Edit)}
	for _, k := range old.kept {
		k.Edit = k.Edit.Without(c.Clear)
		if !k.outlasts(c.Set) { // Otherwise its fields show again when the new edit ends.
			k.Edit = k.Edit.Without(c.Set.Edit)
		}
		if !k.Edit.IsZero() {
			after.kept = append(after.kept, k)
		}
	}
	set := c.Set
	if enabled := set.Edit.Enabled; enabled != nil && *enabled && set.Until.IsZero() && !target.Disabled {
		set.Edit.Enabled = nil
	}
	switch {
	case set.Edit.IsZero():
	case !set.Until.IsZero():
		after.kept = append(after.kept, set)
	case len(after.kept) > 0 && after.kept[0].Until.IsZero():
		set.Edit = after.kept[0].Edit.Then(set.Edit)
		after.kept[0] = set
	default:
		after.kept = slices.Insert(after.kept, 0, set)
	}
	return after
}

func (s *Service) applyKeep(tx durable.Tx, c keepCommand) (none, error) {
	for _, target := range c.Targets {
		old, err := readEdits(tx, target.Location)
		if err != nil {
			return none{}, err
		}
		if err := s.storeEdits(tx, target.Location, c.result(old, target)); err != nil {
			return none{}, err
		}
		for _, event := range c.events(target.Location, old.sum()) {
			tx.Record(event)
		}
		s.noteDecision(tx, target.Location, c.fields(), c.Stamp)
	}
	return none{}, nil
}

// fields names what the change decides.
func (k Keep) fields() catalog.Edit {
	if k.Undo {
		return everyField
	}
	return k.Clear.Then(k.Set.Edit)
}

// applyExpire removes the kept edits whose time has run out.
func (s *Service) applyExpire(tx durable.Tx, at []Location) (none, error) {
	for _, l := range at {
		old, err := readEdits(tx, l)
		if err != nil {
			return none{}, err
		}
		for _, k := range old.kept {
			if k.expired(tx.Time()) {
				tx.Record(l.editEnded("expired", k.Edit))
			}
		}
		if err := s.storeEdits(tx, l, old.unexpired(tx.Time())); err != nil {
			return none{}, err
		}
	}
	return none{}, nil
}

func readEdits(r durable.Reader, l Location) (edits, error) {
	kept, _, errKept := storedKeptEdits.Get(r, l.id())
	passing, _, errPassing := storedEdits.Get(r, l.id())
	return edits{kept: kept.Edits, passing: passing.Edit}, errors.Join(errKept, errPassing)
}

func (s *Service) storeEdits(tx durable.Tx, l Location, e edits) error {
	s.onCommit(tx, func() { s.changeEdits(l, func(p *editedPlace) { p.stored = e }) })
	if len(e.kept) == 0 {
		storedKeptEdits.Delete(tx, l.id())
	} else if err := storedKeptEdits.Put(tx, l.id(), storedKept{l, e.kept}); err != nil {
		return err
	}
	return storePassing(tx, PlacedEdit{l, e.passing})
}
