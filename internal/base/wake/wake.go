// Package wake tells goroutines that something has changed, and never blocks the one who tells.
package wake

import (
	"context"
	"sync"
)

// A Signal wakes one goroutine. Those sent while it is busy collapse into one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send leaves a wake-up, unless one is waiting.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait takes a wake-up, and reports false if ctx ended first.
func (s Signal) Wait(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}

// A Broadcast wakes everyone who waits for the next change. The zero value is ready.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{} // Nil while nobody waits.
}

// Next returns a channel that the next Send closes. Take it before looking at
// the condition, or a change may slip between the two.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Send wakes all who wait.
func (b *Broadcast) Send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
