package naming

import (
	"iter"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
)

// A walker paces the walks under one lock. A walk is work that grows with the data.
// Wherever it calls spend the lock may be released, and others change the state.
type walker struct {
	pacer *timeslice.Pacer // Set while a walk has the lock.
}

// spend counts the items that were looked at. Outside a walk it does nothing.
func (w *walker) spend(items int) {
	p := w.pacer
	p.Spend(items)
	w.pacer = p
}

type walkable interface {
	walk(func())
	spend(items int)
}

type locker struct{ lock, unlock func() }

func (l locker) Lock()   { l.lock() }
func (l locker) Unlock() { l.unlock() }

// collect walks over items, and gathers what pick makes of those that it keeps.
func collect[T, R any](w walkable, items iter.Seq[T], pick func(T) (picked R, keep bool)) []R {
	var list timeslice.List[R]
	w.walk(func() {
		for item := range spending(w, items) {
			if picked, keep := pick(item); keep {
				list.Add(picked)
			}
		}
	})
	return list.Slice()
}

// spending spends one item on each that items yields.
func spending[T any](w walkable, items iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for item := range items {
			if !yield(item) {
				return
			}
			w.spend(1)
		}
	}
}
