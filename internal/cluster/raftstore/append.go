package raftstore

import (
	"context"
	"runtime"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/wake"
)

// appends are the entries that wait to be handed to Raft. Its leader syncs the
// log as soon as it is given one, so they are handed over together.
type appends struct {
	wake wake.Signal

	mu      sync.Mutex
	waiting []appending
	bytes   int
}

type appending struct {
	ctx   context.Context //nolint:containedctx // The entry is dropped if its writer has given up.
	entry raft.Log
	done  chan<- error
}

// appendLater puts an entry into the log, and sends the outcome to done, which has room
// for it. After ErrNotLeader, ErrDiskFull or errBusy the entry is certainly not there.
func (s *Store) appendLater(ctx context.Context, entry raft.Log, done chan<- error) {
	a := &s.appends
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) >= maxPending || a.bytes+len(entry.Data) > maxPendingBytes {
		done <- errBusy
		return
	}
	a.waiting, a.bytes = append(a.waiting, appending{ctx, entry, done}), a.bytes+len(entry.Data)
	a.wake.Send()
}

// append waits for the outcome of appendLater.
func (s *Store) append(ctx context.Context, entry raft.Log) error {
	done := make(chan error, 1)
	s.appendLater(ctx, entry, done)
	return s.receive(ctx, done)
}

func (s *Store) runAppends() {
	for s.appends.wake.Wait(s.ctx) {
		runtime.Gosched() // Writes that have arrived, but not run yet, get into this batch.
		s.appends.mu.Lock()
		batch := s.appends.waiting
		s.appends.waiting, s.appends.bytes = nil, 0
		s.appends.mu.Unlock()
		futures := make([]raft.Future, len(batch))
		for i, a := range batch {
			if a.ctx.Err() == nil {
				futures[i] = s.raft.ApplyLog(a.entry, commitWait)
			}
		}
		go func() {
			for i, a := range batch {
				if futures[i] != nil {
					a.done <- appendError(futures[i].Error())
				}
			}
		}()
	}
}

func appendError(err error) error {
	if noSpace(err) {
		return ErrDiskFull.With("disk.write-failed", err)
	}
	return notLeader(err)
}
