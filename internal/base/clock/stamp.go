package clock

import (
	"sync"
	"time"
)

// offsetLife is how long a peer's lead counts after it was last learnt. It
// spans a long partition, during which both sides go on stamping.
const offsetLife = 20 * time.Minute

// Stamp orders events across nodes. It is close to microseconds since the Unix
// epoch on the fastest clock of the cluster.
type Stamp int64

// StampOf returns the stamp of a wall-clock time.
func StampOf(t time.Time) Stamp { return Stamp(t.UnixMicro()) }

// Add moves the stamp by d.
func (s Stamp) Add(d time.Duration) Stamp { return s + Stamp(d.Microseconds()) }

// Time returns the stamp as a wall-clock time.
func (s Stamp) Time() time.Time { return time.UnixMicro(int64(s)) }

// Stamper issues stamps that never fall: not below any it has seen, nor below
// the clock of any peer. The zero value is ready.
type Stamper struct {
	mu    sync.Mutex
	floor Stamp
	leads map[string]lead
}

type lead struct{ by, learnt time.Duration }

// Next returns a stamp above all that were issued or observed.
func (s *Stamper) Next(now Instant) Stamp {
	s.mu.Lock()
	defer s.mu.Unlock()
	var ahead time.Duration
	for peer, l := range s.leads {
		if now.Ran-l.learnt > offsetLife {
			delete(s.leads, peer)
		}
		ahead = max(ahead, l.by)
	}
	s.floor = max(s.floor+1, StampOf(now.Wall).Add(ahead))
	return s.floor
}

// Observe keeps later stamps above one that was issued elsewhere.
func (s *Stamper) Observe(stamp Stamp) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.floor = max(s.floor, stamp)
}

// Learn notes what a peer's wall clock showed just now.
func (s *Stamper) Learn(now Instant, peer string, wall time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leads == nil {
		s.leads = map[string]lead{}
	}
	s.leads[peer] = lead{by: wall.Sub(now.Wall), learnt: now.Ran}
}

// Ahead returns how far another clock is certainly ahead of this one, or if
// negative behind it, given that it read theirs between asked and answered.
// A slow answer thus never looks like a wrong clock.
func Ahead(theirs, asked, answered time.Time) time.Duration {
	return max(theirs.Sub(answered), 0) + min(theirs.Sub(asked), 0)
}
