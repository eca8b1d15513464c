// Package timeslice keeps work that grows with the data, such as a listing or a
// sweep, from holding up the calls that do not. The work is done a slice at a time,
// and between two slices others get its lock and its core.
//
// A range over a map may span slices. It then yields once each entry that was there
// throughout; one that came or went meanwhile may be missed, and one that went and
// came back may be seen twice.
package timeslice

import (
	"iter"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Size is the work in one slice. A unit is a look at one item, which takes well under a microsecond.
const Size = 256

// Go looks for network input only on a core that has nothing to run, or else every
// 10 ms. Yielding leaves a goroutine ready to run, so after runFor the work sleeps.
const (
	runFor  = time.Millisecond
	restFor = 100 * time.Microsecond
)

// A Pacer belongs to one piece of work. The zero value is for work without a lock,
// and nil for work that must be done in one go.
type Pacer struct {
	lock   sync.Locker
	spent  int
	rested time.Time
}

// Under is for work under a lock, which each call of Spend may release for a moment.
func Under(lock sync.Locker) *Pacer { return &Pacer{lock: lock} }

// Holding takes a lock, and runs work Under it.
func Holding(lock sync.Locker, work func(*Pacer)) {
	lock.Lock()
	defer lock.Unlock()
	work(Under(lock))
}

// Spend counts work that was done, and lets others go first if a slice is full.
func (p *Pacer) Spend(work int) {
	if p == nil {
		return
	}
	p.spent += work
	if p.spent >= Size {
		p.pause()
	}
}

func (p *Pacer) pause() {
	p.spent = 0
	if p.lock != nil {
		p.lock.Unlock()
		defer p.lock.Lock()
	}
	switch {
	case p.rested.IsZero():
		p.rested = time.Now()
	case time.Since(p.rested) >= runFor:
		time.Sleep(restFor)
		p.rested = time.Now()
		return
	}
	if p.lock != nil {
		runtime.Gosched() // A mutex goes to whoever asks first, not to who has waited.
	}
}

// Values is slices.Values for a long slice, with work for each item. No lock may be held.
func Values[T any](items []T, work int) iter.Seq[T] {
	return func(yield func(T) bool) {
		var p Pacer
		for _, item := range items {
			if !yield(item) {
				return
			}
			p.Spend(work)
		}
	}
}

// Sort is slices.SortFunc for a long slice. No lock may be held.
func Sort[T any](items []T, compare func(a, b T) int) {
	var p Pacer
	slices.SortFunc(items, func(a, b T) int {
		p.Spend(1)
		return compare(a, b)
	})
}

// A List gathers items under a lock. Unlike append it never copies them all.
type List[T any] struct {
	full [][]T
	last []T
}

// Add appends an item.
func (l *List[T]) Add(item T) {
	if len(l.last) == Size {
		l.full, l.last = append(l.full, l.last), make([]T, 0, Size)
	}
	l.last = append(l.last, item)
}

// All yields the items.
func (l *List[T]) All(yield func(T) bool) {
	for _, chunk := range append(l.full, l.last) {
		for _, item := range chunk {
			if !yield(item) {
				return
			}
		}
	}
}

// Slice returns the items, or nil for none. No lock may be held.
func (l *List[T]) Slice() []T {
	if len(l.full) == 0 {
		return l.last
	}
	all := make([]T, 0, len(l.full)*Size+len(l.last))
	for chunk := range Values(l.full, Size) {
		all = append(all, chunk...)
	}
	return append(all, l.last...)
}

// Collect gathers what items yields, which it runs under a lock.
func Collect[T any](lock sync.Locker, items iter.Seq[T]) []T {
	var list List[T]
	Holding(lock, func(p *Pacer) {
		for item := range items {
			list.Add(item)
			p.Spend(1)
		}
	})
	return list.Slice()
}
