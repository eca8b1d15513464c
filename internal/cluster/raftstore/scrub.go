package raftstore

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

const (
	// A scrub comes each leastScrubPause, or so seldom that it reads meanScrubRate bytes a second.
	leastScrubPause = time.Minute
	meanScrubRate   = 256 << 10
	// It rests for scrubRest after each scrubBurst bytes.
	scrubBurst = 1 << 20
	scrubRest  = 20 * time.Millisecond
)

// scrubs read all that is on the disk, to find damage in what nobody asks for.
type scrubs struct {
	mu sync.Mutex // Lets one Verify run at a time.
	// passed is when the last scrub began that found nothing.
	passed atomic.Pointer[time.Time]
}

// Verify reads both files whole, and returns the damage that it finds, whose
// repair it starts. Callers that wait together share one reading.
func (s *Store) Verify(ctx context.Context) error {
	asked := time.Now()
	s.scrubs.mu.Lock()
	defer s.scrubs.mu.Unlock()
	if s.scrubs.passed.Load().After(asked) {
		return s.Damage()
	}
	for {
		if err := s.scrub(ctx, 0); !errors.Is(err, boltfile.ErrUnpinned) {
			return err
		}
	}
}

func (s *Store) keepScrubbing() {
	pause := func() time.Duration { return time.Duration(s.fileSize(stateFile)/meanScrubRate) * time.Second }
	for clock.Sleep(s.ctx, max(leastScrubPause, pause())) {
		if err := s.scrub(s.ctx, scrubRest); err != nil {
			s.logger.Debug("the scrub did not pass", "error", err)
		}
	}
}

func (s *Store) scrub(ctx context.Context, rest time.Duration) error {
	began, burst := time.Now(), 0
	read := func(pin func() (*boltfile.Pin, error), check func(*boltfile.Image) error) error {
		p, err := pin()
		if err != nil {
			return err
		}
		defer p.Close()
		p.Uncache()
		p.Pace = func(bytes int) error {
			burst += bytes
			if burst >= scrubBurst {
				clock.Sleep(ctx, rest*time.Duration(burst/scrubBurst))
				burst = 0
			}
			return ctx.Err()
		}
		return check(p.Image)
	}
	if err := s.log.noting(read(s.log.db.Pin, newLogAudit().strict)); boltfile.IsDamage(err) {
		return damaged(logFile, err)
	} else if err != nil {
		return err
	}
	if err := s.Damage(); err != nil {
		return err
	}
	if err := s.checked(read(s.state.pin, s.state.audit().strict)); err != nil {
		return err
	}
	s.scrubs.passed.Store(&began)
	return nil
}
