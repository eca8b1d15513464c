package naming

import (
	"iter"
	"maps"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
)

// walk is step for work that grows with the registry. Wherever f calls spend, also
// through the roll, the lock may be released, and other steps change the state.
func (s *Service) walk(f func()) {
	timeslice.Holding(locker{s}, func(p *timeslice.Pacer) {
		s.pacer = p
		f()
	})
}

// spend counts the items that were looked at. In a step it does nothing.
func (s *Service) spend(items int) {
	p := s.pacer
	p.Spend(items)
	s.pacer = p
}

type locker struct{ service *Service }

func (l locker) Lock()   { l.service.lock() }
func (l locker) Unlock() { l.service.unlock() }

// collect gathers what items yields in a walk. It is items that spends.
func collect[T any](s *Service, items iter.Seq[T]) []T {
	var list timeslice.List[T]
	s.walk(func() {
		for item := range items {
			list.Add(item)
		}
	})
	return list.Slice()
}

// spending spends one item on each that items yields.
func spending[T any](s *Service, items iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for item := range items {
			if !yield(item) {
				return
			}
			s.spend(1)
		}
	}
}

// eachTopic yields the topics in a walk.
func (s *Service) eachTopic() iter.Seq[*topic] { return spending(s, maps.Values(s.topics)) }

// subsOf yields the subscriptions of a topic in a walk.
func (s *Service) subsOf(t *topic) iter.Seq[*subscription] { return spending(s, maps.Keys(t.subs)) }
