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

type locker struct{ lock, unlock func() }

func (l locker) Lock()   { l.lock() }
func (l locker) Unlock() { l.unlock() }

// collect gathers what items yields in a walk. It is items that spends.
func collect[T any](w interface{ walk(func()) }, items iter.Seq[T]) []T {
	var list timeslice.List[T]
	w.walk(func() {
		for item := range items {
			list.Add(item)
		}
	})
	return list.Slice()
}

// spending spends one item on each that items yields.
func spending[T any](w interface{ spend(int) }, items iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for item := range items {
			if !yield(item) {
				return
			}
			w.spend(1)
		}
	}
}
