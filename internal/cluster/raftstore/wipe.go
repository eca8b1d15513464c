package raftstore

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

const (
	wipedKey          = "rollcall.wiped"
	defaultWipePeriod = 500 * time.Millisecond
	// wipeRetry spaces the attempts after a failure, each of which may read both files.
	wipeRetry = 30 * time.Second
)

// wiped is how far this node has removed dead bytes from its files. It is noted last, so a crash repeats the work.
type wiped struct {
	// Index is that of the last durable.Wipe that has been carried out.
	Index uint64 `json:"index,omitempty"`
	// Owed says that there may be bytes from before the present data key.
	Owed bool `json:"owed,omitempty"`
}

func (l *raftLog) wiped() (w wiped, err error) {
	_, err = l.getJSON(wipedKey, &w)
	return w, err
}

// oweWipe comes before whatever leaves such bytes behind.
func (d *dataDir) oweWipe() error {
	w, err := d.log.wiped()
	if err != nil || w.Owed {
		return err
	}
	w.Owed = true
	return d.log.setJSON(wipedKey, w)
}

// Wiped reports whether the node has carried out the wipes up to an index, and that which sealing calls for.
func (s *Store) Wiped(index uint64) bool {
	w, err := s.log.wiped()
	return err == nil && w.Index >= index && !w.Owed
}

// AwaitWiped waits for Wiped, and reports whether it came in time.
func (s *Store) AwaitWiped(ctx context.Context, index uint64, timeout time.Duration) bool {
	return s.waitUntil(ctx, timeout, func(context.Context) bool { return s.Wiped(index) })
}

// keepWiped acts on a wipe one period after it has seen it. By then the followers
// have the entry, and need no snapshot for want of it.
func (s *Store) keepWiped() {
	var asked uint64
	clock.Every(s.ctx, s.wipePeriod, func() {
		if s.Damage() != nil || !s.Complete() { // The repair needs the log, and perhaps the files set aside.
			return
		}
		if !s.Wiped(asked) {
			if err := s.wipe(asked); err != nil && !errors.Is(err, errNotYet) && !errors.Is(err, boltfile.ErrPinned) && s.ctx.Err() == nil {
				s.logger.Error("cannot remove deleted data from the files yet", "error", err)
				clock.Sleep(s.ctx, wipeRetry)
			}
		}
		asked, _ = durable.LastWipe(s) // It fails only for damage, which is being repaired.
	})
}

// errNotYet means that Raft cannot let go of the entries before it has heard from a leader.
var errNotYet = errors.New("the log cannot be trimmed yet")

func (s *Store) wipe(index uint64) error {
	w, err := s.log.wiped()
	if err != nil {
		return err
	}
	if err := s.dropEntries(index); err != nil {
		return err
	}
	if err := s.wipeFreePages(); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(s.file(asideDir)), SyncDir(s.path)); err != nil {
		return err
	}
	return s.log.setJSON(wipedKey, wiped{Index: max(w.Index, index)})
}

// dropEntries trims the log up to an index. The snapshot that allows this also saves the state.
func (s *Store) dropEntries(index uint64) error {
	noted := func() bool {
		snapshot, err := s.log.snapshot()
		return err == nil && snapshot.Index >= index
	}
	if !noted() {
		if s.raft.AppliedIndex() < index {
			return errNotYet
		}
		err := s.await(s.ctx, func() raft.Future { return s.raft.Snapshot() })
		if !noted() {
			return errors.Join(errNotYet, err)
		}
	}
	return s.disk.withBallast(func() error { return s.log.DeleteRange(0, index) })
}

func (d *dataDir) wipeFreePages() error {
	db := d.state.file()
	if db == nil {
		return errNoState
	}
	if err := d.checked(db.Wipe(func(m *boltfile.Image) error { return d.state.audit().strict(m) })); err != nil {
		return err
	}
	return d.log.noting(d.log.db.Wipe(newLogAudit().strict))
}
