package raftstore

import (
	"errors"
	"os"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

const (
	spacePeriod = time.Second
	// A file is shrunk once it wastes a fifth of its space, and at least its slack. That of the log is
	// above what it swings by in the ordinary course. On a disk that is short, a quarter of the slack will do.
	stateSlack = 4 << 20
	logSlack   = 40 << 20
	// pinSlack is how much a snapshot or a backup may grow a file on a disk that is short.
	pinSlack = 8 << 20
)

// A shrinker watches the free pages of one file.
type shrinker struct {
	name  string
	slack int64
	check func(*boltfile.Image) error
	// checked acts on an error that is damage.
	checked func(error) error
	// left is the waste that the last pass could not give back.
	left int64
}

// keepSpace gives space back to the disk while the node serves.
func (s *Store) keepSpace() {
	state := shrinker{name: stateFile, slack: stateSlack, checked: s.checked, check: func(m *boltfile.Image) error { return s.state.audit().strict(m) }}
	log := shrinker{name: logFile, slack: logSlack, checked: s.log.noting, check: func(m *boltfile.Image) error { return newLogAudit().strict(m) }}
	clock.Every(s.ctx, spacePeriod, func() {
		db, short := s.state.file(), s.disk.room(0) != nil
		if db == nil || s.Damage() != nil {
			return
		}
		if short && s.Complete() {
			s.dropAside()
		}
		if short {
			db.Unpin(pinSlack)
		}
		s.shrink(&state, db, short)
		s.shrink(&log, s.log.db, short)
	})
}

func (s *Store) shrink(file *shrinker, db *boltfile.DB, short bool) {
	used, waste, err := db.Usage()
	slack := max(file.slack, used/4)
	if short {
		slack = file.slack / 4
	}
	file.left = min(file.left, waste)
	if err != nil || waste-file.left < slack {
		return
	}
	err = file.checked(db.Shrink(file.check, s.fits))
	if errors.Is(err, boltfile.ErrPinned) {
		return
	} else if err != nil {
		s.logger.Warn("cannot shrink "+file.name, "error", err)
	}
	_, file.left, _ = db.Usage() // The next round meets the error again.
	if freed := waste - file.left; freed >= stateSlack {
		s.logger.Info("gave space back to the disk", "file", file.name, "bytes", freed)
	}
}

func (s *Store) fits(size int64) bool { return s.disk.roomFor(uint64(size), "disk.a-copy") == nil }

// errGivenUp is repaired as damage is, but is no incident.
var errGivenUp error = ErrDamaged.With("damage.state-deleted", stateFile)

// makeRoom prepares the disk for a state from a peer. If need be the node
// gives up its own, which is damaged or out of date.
func (s *Store) makeRoom(size int64) error {
	if !s.fits(size) {
		s.dropAside()
	}
	if s.fits(size) {
		return nil
	}
	free, _, err := diskSpace(s.path)
	need := uint64(size + size/16 + ballastBytes) // One from the first release gets its hashes here.
	if err != nil || free >= need {
		return err
	}
	if free+uint64(boltfile.Allocated(s.file(stateFile))) < need {
		return ErrDiskFull.With("disk.short-for-data", free>>10, need>>10)
	}
	first := s.damage.CompareAndSwap(nil, &errGivenUp)
	if first {
		s.logger.Warn("this node is out of service until it has the snapshot", "cause", errGivenUp)
		s.needsRepair.Send()
	}
	return errors.Join(s.state.drop(), os.Remove(s.file(stateFile)))
}
