package raftstore

import (
	"encoding/binary"
	"os"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

// A write is durable once it is in the log, so the state file may follow later and
// take many writes with one pair of syncs.
const (
	saveAfter = time.Second
	// maxUnsaved is the size of the unsaved writes at which applying waits for the file.
	maxUnsaved = 16 << 20
)

// keepStateSaved saves the state a moment after it has changed.
func (s *Store) keepStateSaved() {
	for s.state.changed.Wait(s.ctx) {
		if clock.Sleep(s.ctx, saveAfter) {
			_ = s.saveState() // It fails only when the store closes.
		}
	}
}

func (s *Store) saveState() error {
	return s.retryWrite("store.save-state", func() error {
		if s.Damage() != nil {
			return nil //nolint:nilerr // A damaged file is replaced, not saved to.
		}
		err := s.unlessDamaged(s.state.save())
		if db := s.state.file(); noSpace(err) && db != nil {
			db.Unpin(0)
		}
		return err
	})
}

// The appliedFile has the index and the term of the last entry that was applied, in
// eight bytes each, and a checksum. With it, a node that was killed has all that it had at once, before
// any leader says what is committed. It is not synced: after a power cut it may be old,
// and the node then lags as any follower may.
const appliedFile = "applied"

type appliedMark struct{ *os.File }

// markSize is also the length of the file in format 1, which has no checksum.
const markSize = 16

func (m appliedMark) set(at Position) {
	mark := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, markSize+checksumSize), at.Index), at.Term)
	_, _ = m.WriteAt(withChecksum(nil, mark), 0) // An old mark is a true one too.
}

// openMark opens the appliedFile. One that is damaged says that nothing was applied.
func (m *machine) openMark() (at Position, err error) {
	err = m.store.disk.withBallast(func() (err error) {
		m.mark.File, err = os.OpenFile(m.store.file(appliedFile), os.O_RDWR|os.O_CREATE, 0o600)
		return err
	})
	if err != nil {
		return at, err
	}
	raw := make([]byte, markSize+checksumSize)
	n, _ := m.mark.ReadAt(raw, 0)
	if _, ok := withoutChecksum(nil, raw); ok || n == markSize {
		at.Index, at.Term = binary.BigEndian.Uint64(raw), binary.BigEndian.Uint64(raw[8:])
	}
	return at, nil
}
