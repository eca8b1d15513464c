package store

import (
	"context"
	"runtime"
	"sync"

	"github.com/hashicorp/raft"
)

// appends are the entries that wait to be handed to Raft. Its leader syncs the
// log as soon as it is given one, so they are handed over together.
type appends struct {
	wake chan struct{}

	mu      sync.Mutex
	waiting []appending
}

type appending struct {
	raw  []byte
	done chan<- error
}

// appendLater puts an entry into the log, and sends the outcome to done, which has
// room for it. After ErrNotLeader or ErrDiskFull the entry is certainly not there.
func (s *Store) appendLater(raw []byte, done chan<- error) {
	s.appends.mu.Lock()
	defer s.appends.mu.Unlock()
	s.appends.waiting = append(s.appends.waiting, appending{raw, done})
	nudge(s.appends.wake)
}

// append waits for the outcome of appendLater.
func (s *Store) append(ctx context.Context, raw []byte) error {
	done := make(chan error, 1)
	s.appendLater(raw, done)
	return s.receive(ctx, done)
}

func (s *Store) runAppends() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.appends.wake:
		}
		runtime.Gosched() // Writes that have arrived, but not run yet, get into this batch.
		s.appends.mu.Lock()
		batch := s.appends.waiting
		s.appends.waiting = nil
		s.appends.mu.Unlock()
		futures := make([]raft.Future, len(batch))
		for i, a := range batch {
			futures[i] = s.raft.Apply(a.raw, commitWait)
		}
		go func() {
			for i, a := range batch {
				a.done <- appendError(futures[i].Error())
			}
		}()
	}
}

func appendError(err error) error {
	if noSpace(err) {
		return ErrDiskFull.Withf("the disk is full: %v", err)
	}
	return notLeader(err)
}
