package store

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/clock"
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
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.state.changed:
		}
		if clock.Sleep(s.ctx, saveAfter) {
			_ = s.saveState() // It fails only when the store closes.
		}
	}
}

func (s *Store) saveState() error { return s.insist("save the state", s.state.save) }

// The appliedFile has the index and the term of the last entry that was applied, in
// eight bytes each. With it, a node that was killed has all that it had at once, before
// any leader says what is committed. It is not synced: after a power cut it may be old,
// and the node then lags as any follower may.
const appliedFile = "applied"

type appliedMark struct{ *os.File }

func (m appliedMark) set(at Position) {
	mark := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), at.Index), at.Term)
	_, _ = m.WriteAt(mark, 0) // An old mark is a true one too.
}

// applyMarked opens the appliedFile, and applies the entries that the state file
// lacks. It comes before load, so nobody needs to be told of them.
func (m *machine) applyMarked() error {
	s := m.store
	err := s.disk.withBallast(func() (err error) {
		m.mark.File, err = os.OpenFile(filepath.Join(s.path, appliedFile), os.O_RDWR|os.O_CREATE, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	var mark [16]byte
	if n, _ := m.mark.ReadAt(mark[:], 0); n < len(mark) {
		return nil
	}
	entries, err := s.log.upTo(s.state.position().Index+1, binary.BigEndian.Uint64(mark[:]), binary.BigEndian.Uint64(mark[8:]))
	if len(entries) > 0 {
		var b batch
		if b, err = m.apply(entries); err == nil {
			m.announce(b.positions...)
		}
	}
	if err != nil { // Raft brings them again, and a fault that lasts shows then.
		s.logger.Warn("cannot apply the end of the log yet", "error", err)
	}
	return nil
}

// upTo returns the entries from first to last, or none if the last is not of that term.
func (l *raftLog) upTo(first, last, term uint64) (entries []*raft.Log, err error) {
	for index := first; index <= last; index++ {
		entry := new(raft.Log)
		if err := l.GetLog(index, entry); err != nil {
			return nil, err
		}
		if entries = append(entries, entry); index == last && entry.Term != term {
			return nil, errors.New("the file " + appliedFile + " does not belong to this log")
		}
	}
	return entries, nil
}
