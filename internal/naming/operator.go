package naming

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Drained is a drain and what it is for.
type Drained struct {
	Pair
	Drain catalog.Drain `json:"drain"`
}

// Drain takes addresses out of the lists, in one write. A positive lasting
// makes the drain end by itself. For ephemeral instances it needs no quorum.
func (s *Service) Drain(ctx context.Context, pairs []Pair, actor string, lasting time.Duration) error {
	drain := catalog.Drain{Actor: actor}
	s.step(func() { drain.Stamp = s.roll.Stamp() })
	if lasting > 0 {
		drain.Until = time.Now().Add(lasting)
	}
	drains, changes := make([]Drained, len(pairs)), make([]change, len(pairs))
	for i, pair := range pairs {
		drains[i] = Drained{pair, drain}
		changes[i].Drain = &drains[i]
	}
	return s.writeOrDefer(ctx, func(ctx context.Context) error {
		_, err := s.stored.drain(ctx, drains)
		return err
	}, changes)
}

type undraining struct {
	Drained
	Stamp clock.Stamp `json:"stamp,omitempty"` // As in an editCommand.
}

// Undrain puts addresses back. For ephemeral instances it needs no quorum.
func (s *Service) Undrain(ctx context.Context, pairs []Pair) error {
	var changes []change
	ends := make([]undraining, len(pairs))
	s.step(func() {
		for i, pair := range pairs {
			ends[i] = undraining{Drained{Pair: pair}, s.roll.Stamp()}
			if drain, drained := s.drains[pair]; drained {
				changes = append(changes, change{Undrain: &Drained{pair, drain}})
			}
		}
	})
	return s.writeOrDefer(ctx, func(ctx context.Context) error {
		_, err := s.stored.undrain(ctx, ends)
		return err
	}, changes)
}

// ends reports whether undraining with d ends a drain: with a stamp, only that one.
func (d Drained) ends(drain catalog.Drain) bool {
	return d.Drain.Stamp == 0 || d.Drain.Stamp == drain.Stamp
}

// Drains returns the drains in force, in order.
func (s *Service) Drains() []Drained {
	drains := collect(s, func(yield func(Drained) bool) {
		for pair := range spending(s, maps.Keys(s.drains)) {
			if drain, ok := s.roll.Drain(pair.Service, pair.Addr); ok && !yield(Drained{pair, drain}) {
				return
			}
		}
	})
	timeslice.Sort(drains, func(a, b Drained) int { return cmp.Or(a.Service.Compare(b.Service), a.Addr.Compare(b.Addr)) })
	return drains
}

func (s *Service) applyDrain(tx durable.Tx, drains []Drained) (none, error) {
	for _, d := range drains {
		s.onCommit(tx, func() { s.setDrain(d.Pair, &d.Drain) })
		s.noteDecision(tx, d.location(), enabledField, d.Drain.Stamp)
		tx.Record(d.changed(timeline.Drained, causeOperator, ""))
		if err := storedDrains.Put(tx, d.id(), d); err != nil {
			return none{}, err
		}
	}
	return none{}, nil
}

func (s *Service) applyUndrain(tx durable.Tx, drains []undraining) (ended []Pair, err error) {
	for _, d := range drains {
		stored, found, err := storedDrains.Get(tx, d.id())
		if err != nil {
			return nil, err
		}
		if found && d.ends(stored.Drain) {
			storedDrains.Delete(tx, d.id())
			s.onCommit(tx, func() { s.setDrain(d.Pair, nil) })
			ended = append(ended, d.Pair)
			tx.Record(d.changed(timeline.Undrained, causeOperator, ""))
		}
		if d.Drain.Stamp == 0 { // Otherwise it ends by itself, which overrules nothing.
			s.noteDecision(tx, d.location(), enabledField, d.Stamp)
		}
	}
	return ended, nil
}

// setDrain mirrors a stored drain, or its end.
func (s *Service) setDrain(at Pair, drain *catalog.Drain) {
	if drain == nil {
		delete(s.storedDrains, at)
	} else {
		s.storedDrains[at] = *drain
	}
	s.refreshDrain(at)
}

// refreshDrain tells the roll what the stored drain and the deferred changes amount to.
func (s *Service) refreshDrain(at Pair) {
	var drain *catalog.Drain
	if stored, ok := s.storedDrains[at]; ok {
		drain = &stored
	}
	for _, c := range s.deferred.at[at.location()] {
		drain = c.overDrain(drain)
	}
	switch before, had := s.drains[at]; {
	case drain == nil:
		delete(s.drains, at)
	case had && before.Stamp == drain.Stamp:
		return // The roll may know that it is over.
	default:
		s.drains[at] = *drain
	}
	s.roll.SetDrain(at.Service, at.Addr, drain)
}

// Freeze stops all eviction for d, or ends a freeze if d is 0. It needs no
// quorum, and reaches the other nodes with the next heartbeat.
func (s *Service) Freeze(d time.Duration) { s.step(func() { s.roll.Freeze(d) }) }

// FrozenUntil returns when the freeze ends, or the zero time if there is none.
func (s *Service) FrozenUntil() time.Time {
	s.lock()
	defer s.unlock()
	return s.roll.FrozenUntil()
}

// Holds returns the held instances of the whole cluster.
func (s *Service) Holds() []ephemeral.Status {
	return s.claims(func(_ *ephemeral.Claim, held bool) bool { return held })
}

// Release removes held instances and returns those that were held. The removals
// go on the timeline.
func (s *Service) Release(by ephemeral.Publisher, pairs []Pair) []Pair {
	return collect(s, func(yield func(Pair) bool) {
		for p := range spending(s, slices.Values(pairs)) {
			if s.roll.Release(by, p.Service, p.Addr) && !yield(p) {
				return
			}
		}
	})
}
