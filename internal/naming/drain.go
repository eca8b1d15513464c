package naming

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Drained is a drain and what it is for.
type Drained struct {
	Pair
	Drain catalog.Drain `json:"drain"`
}

// Drain takes addresses out of the lists, in one write. A positive lasting
// makes the drain end by itself. For ephemeral instances it needs no quorum.
func (o *Overrides) Drain(ctx context.Context, pairs []Pair, actor string, lasting time.Duration) error {
	drain := catalog.Drain{Actor: actor, Stamp: o.stamp()}
	if lasting > 0 {
		drain.Until = time.Now().Add(lasting)
	}
	drains, changes := make([]Drained, len(pairs)), make([]change, len(pairs))
	for i, pair := range pairs {
		drains[i] = Drained{pair, drain}
		changes[i].Drain = &drains[i]
	}
	return o.writeOrDefer(ctx, func(ctx context.Context) error { return o.stored.drain(ctx, drains) }, changes)
}

type undraining struct {
	Drained
	Stamp clock.Stamp `json:"stamp,omitempty"` // As in an editCommand.
}

// Undrain puts addresses back. For ephemeral instances it needs no quorum.
func (o *Overrides) Undrain(ctx context.Context, pairs []Pair) error {
	var changes []change
	ends := make([]undraining, len(pairs))
	o.update(func() {
		for i, pair := range pairs {
			ends[i] = undraining{Drained{Pair: pair}, o.ephemeral.Stamp()}
			if drain, drained := o.drains[pair]; drained {
				changes = append(changes, change{Undrain: &Drained{pair, drain}})
			}
		}
	})
	return o.writeOrDefer(ctx, func(ctx context.Context) error {
		_, err := o.stored.undrain(ctx, ends)
		return err
	}, changes)
}

// ends reports whether undraining with d ends a drain: with a stamp, only that one.
func (d Drained) ends(drain catalog.Drain) bool {
	return d.Drain.Stamp == 0 || d.Drain.Stamp == drain.Stamp
}

// Drains returns the drains in force, in order.
func (o *Overrides) Drains() []Drained {
	drains := collect(o, maps.Keys(o.drains), func(pair Pair) (Drained, bool) {
		drain, inForce := o.ephemeral.Drain(pair.Service, pair.Addr)
		return Drained{pair, drain}, inForce
	})
	timeslice.Sort(drains, func(a, b Drained) int { return cmp.Or(a.Service.Compare(b.Service), a.Addr.Compare(b.Addr)) })
	return drains
}

func (o *Overrides) applyDrain(tx *durable.Steps, drains []Drained) {
	for _, d := range drains {
		o.onCommit(tx, func() { o.setDrain(d.Pair, &d.Drain) })
		o.noteDecision(tx, d.location(), enabledField, d.Drain.Stamp)
		tx.Record(d.changed(timeline.Drained, causeOperator, message.Detail{}))
		storedDrains.Store(tx, d.id(), d)
	}
}

func (o *Overrides) applyUndrain(tx *durable.Steps, drains []undraining) (ended []Pair) {
	for _, d := range drains {
		stored, found := storedDrains.Load(tx, d.id())
		if found && d.ends(stored.Drain) {
			storedDrains.Delete(tx, d.id())
			o.onCommit(tx, func() { o.setDrain(d.Pair, nil) })
			ended = append(ended, d.Pair)
			tx.Record(d.changed(timeline.Undrained, causeOperator, message.Detail{}))
		}
		if d.Drain.Stamp == 0 { // Otherwise it ends by itself, which overrules nothing.
			o.noteDecision(tx, d.location(), enabledField, d.Stamp)
		}
	}
	return ended
}

// setDrain mirrors a stored drain, or its end.
func (o *Overrides) setDrain(at Pair, drain *catalog.Drain) {
	if drain == nil {
		delete(o.storedDrains, at)
	} else {
		o.storedDrains[at] = *drain
	}
	o.refreshDrain(at)
}

// refreshDrain tells package ephemeral what the stored drain and the deferred changes amount to.
func (o *Overrides) refreshDrain(at Pair) {
	var drain *catalog.Drain
	if stored, ok := o.storedDrains[at]; ok {
		drain = &stored
	}
	for _, c := range o.deferred.at[at.location()] {
		if c.Drain != nil {
			drain = &c.Drain.Drain
		} else if c.Undrain != nil && drain != nil && c.Undrain.ends(*drain) {
			drain = nil
		}
	}
	switch before, had := o.drains[at]; {
	case drain == nil:
		delete(o.drains, at)
	case had && before.Stamp == drain.Stamp:
		return // Package ephemeral may know that it is over.
	default:
		o.drains[at] = *drain
	}
	o.ephemeral.SetDrain(at.Service, at.Addr, drain)
}
