// Package clock has the two kinds of time that the wall clock cannot give:
// time that leaves out the node's own pauses, and stamps that never fall.
package clock

import (
	"context"
	"sync"
	"time"
)

const (
	// pulse is how often Run proves that the process is being scheduled.
	pulse = 100 * time.Millisecond
	// shortestPause is the gap between two readings from which on the node
	// counts as not having run. Shorter gaps are ordinary scheduling.
	shortestPause = time.Second
)

// Instant is one moment on three clocks.
type Instant struct {
	// Wall is for people, and for stamps. It may step either way.
	Wall time.Time
	// Elapsed is the monotonic time since the node started.
	Elapsed time.Duration
	// Ran is Elapsed without the node's pauses. Leases are measured in it.
	Ran time.Duration
}

// Paused is the sum of the node's pauses so far.
func (i Instant) Paused() time.Duration { return i.Elapsed - i.Ran }

// Running is a clock that notices when the process did not run. Whoever reads
// it first after a pause already gets a Ran without the pause.
type Running struct {
	mu     sync.Mutex
	start  time.Time
	last   time.Duration
	paused time.Duration
}

// NewRunning starts a clock. Its Run method must be running, or every quiet
// second counts as a pause.
func NewRunning() *Running { return &Running{start: time.Now()} }

// Now reads the clock.
func (r *Running) Now() Instant {
	r.mu.Lock()
	defer r.mu.Unlock()
	wall := time.Now()
	elapsed := wall.Sub(r.start)
	if gap := elapsed - r.last; gap >= shortestPause {
		r.paused += gap
	}
	r.last = elapsed
	return Instant{Wall: wall.Round(0), Elapsed: elapsed, Ran: elapsed - r.paused}
}

// Run keeps the clock's pulse until ctx ends.
func (r *Running) Run(ctx context.Context) { Every(ctx, pulse, func() { r.Now() }) }

// Every calls f once per period until ctx ends.
func Every(ctx context.Context, period time.Duration, f func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			f()
		}
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	// In a synctest bubble a timer that is due runs on the caller's thread, but with the
	// bubble's one context of the race detector. Two at once crash it (golang/go#78156).
	if d <= 0 {
		return ctx.Err() == nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}
