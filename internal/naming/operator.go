package naming

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/durable"
	"github.com/rollcall-registry/rollcall/internal/registry"
	"github.com/rollcall-registry/rollcall/internal/roll"
	"github.com/rollcall-registry/rollcall/internal/timeslice"
)

// Drained is a drain and what it is for.
type Drained struct {
	Pair
	Drain registry.Drain `json:"drain"`
}

// Drain takes addresses out of the lists, in one write. A positive lasting
// makes the drain end by itself.
func (s *Service) Drain(ctx context.Context, pairs []Pair, actor string, lasting time.Duration) error {
	drain := registry.Drain{Actor: actor}
	s.step(func() { drain.Stamp = s.roll.Stamp() })
	if lasting > 0 {
		drain.Until = time.Now().Add(lasting)
	}
	_, err := s.stored.drain(ctx, drainsOf(pairs, drain))
	return err
}

// Undrain puts addresses back, and returns those that were drained.
func (s *Service) Undrain(ctx context.Context, pairs []Pair) ([]Pair, error) {
	return s.stored.undrain(ctx, drainsOf(pairs, registry.Drain{}))
}

func drainsOf(pairs []Pair, drain registry.Drain) []Drained {
	drains := make([]Drained, len(pairs))
	for i, pair := range pairs {
		drains[i] = Drained{pair, drain}
	}
	return drains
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
		if err := storedDrains.Put(tx, d.id(), d); err != nil {
			return none{}, err
		}
	}
	return none{}, nil
}

// applyUndrain ends each drain; one that has a stamp only if it is still that one.
func (s *Service) applyUndrain(tx durable.Tx, drains []Drained) (ended []Pair, err error) {
	for _, d := range drains {
		stored, found, err := storedDrains.Get(tx, d.id())
		if err != nil {
			return nil, err
		}
		if found && (d.Drain.Stamp == 0 || d.Drain.Stamp == stored.Drain.Stamp) {
			storedDrains.Delete(tx, d.id())
			s.onCommit(tx, func() { s.setDrain(d.Pair, nil) })
			ended = append(ended, d.Pair)
		}
	}
	return ended, nil
}

func (s *Service) setDrain(at Pair, drain *registry.Drain) {
	if drain == nil {
		delete(s.drains, at)
	} else {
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
func (s *Service) Holds() []roll.Status {
	return s.claims(func(_ *roll.Claim, held bool) bool { return held })
}

// Release removes held instances and returns those that were held. The removals
// go on the timeline.
func (s *Service) Release(by roll.Publisher, pairs []Pair) []Pair {
	return collect(s, func(yield func(Pair) bool) {
		for p := range spending(s, slices.Values(pairs)) {
			if s.roll.Release(by, p.Service, p.Addr) && !yield(p) {
				return
			}
		}
	})
}
