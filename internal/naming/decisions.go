package naming

import (
	"cmp"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// rememberedDecisions is for how many places a node knows when they were last edited.
const rememberedDecisions = 10_000

// enabledField names the field that a drain decides, and everyField those that an undo does.
var (
	enabledField = catalog.Edit{Enabled: new(true)}
	everyField   = catalog.Edit{Enabled: new(true), Weight: new(1.0), Metadata: map[string]string{"": ""}}
)

// decisions say when the log last changed each field of a place. That overrules an
// earlier change, which a node that was cut off may still bring. They are kept in the
// journal: in the state they would set this node's apart from that of the first version.
type decisions struct {
	latest *lru.Cache[Location, ephemeral.Decision]
	// noted counts the calls of add, and journaled those that the journal has.
	noted, journaled int
}

func (ds *decisions) add(d ephemeral.Decision) {
	l := Location{d.Service, d.Place}
	old, _ := ds.latest.Peek(l)
	d.Enabled, d.Weight, d.Metadata = max(d.Enabled, old.Enabled), max(d.Weight, old.Weight), max(d.Metadata, old.Metadata)
	ds.latest.Add(l, d)
	ds.noted++
}

// forJournal returns what the journal lacks, or all for one that begins anew.
func (ds *decisions) forJournal(whole bool) []ephemeral.Decision {
	if !whole && ds.noted == ds.journaled {
		return nil
	}
	all := ds.latest.Values()
	if whole {
		return all
	}
	return all[max(0, len(all)-(ds.noted-ds.journaled)):]
}

// noteDecision is called by each command that changes fields of a place. Its stamp is
// on the clock that deferred changes have theirs on, or 0 from a node of the first version.
func (o *Overrides) noteDecision(tx *durable.Steps, l Location, fields catalog.Edit, stamp clock.Stamp) {
	if fields.IsZero() {
		return
	}
	_, wasDeferred := tx.Tx.(backdated)
	d, stamp := ephemeral.Decision{Service: l.Service, Place: l.Place}, cmp.Or(stamp, clock.StampOf(tx.Time()))
	if fields.Enabled != nil {
		d.Enabled = stamp
	}
	if fields.Weight != nil {
		d.Weight = stamp
	}
	if len(fields.Metadata) > 0 {
		d.Metadata = stamp
	}
	o.onCommit(tx, func() {
		o.ephemeral.Stamper.Observe(stamp) // What this node defers from now on is later.
		o.decisions.add(d)
		if !wasDeferred && len(o.deferred.at[l]) > 0 {
			o.setDeferred(o.deferred.all)
		}
	})
}

// remainder returns what later decisions leave of a change, and whether there are any.
func (o *Overrides) remainder(c change, l Location) (rest *change, overruled bool) {
	d, _ := o.decisions.latest.Peek(l)
	if max(d.Enabled, d.Weight, d.Metadata) <= c.stamp {
		return &c, false
	}
	undecided := func(e catalog.Edit) catalog.Edit {
		if d.Enabled > c.stamp {
			e.Enabled = nil
		}
		if d.Weight > c.stamp {
			e.Weight = nil
		}
		if d.Metadata > c.stamp {
			e.Metadata = nil
		}
		return e
	}
	switch {
	case c.Edit != nil:
		edit := *c.Edit
		if edit.Mode == Replace {
			edit.Mode = Merge
		}
		edit.Edit = undecided(edit.Edit)
		c.Edit = &edit
		if !edit.Edit.IsZero() {
			return &c, true
		}
	case c.Save != nil:
		save := *c.Save
		if save.Undo {
			save.Undo, save.Clear = false, everyField
			save.Clear.Metadata = o.edits[l].stored.sum().Metadata
		}
		save.Clear, save.Set.Edit = undecided(save.Clear), undecided(save.Set.Edit)
		c.Save = &save
		if !save.Clear.IsZero() || !save.Set.Edit.IsZero() {
			return &c, true
		}
	}
	return nil, true
}
