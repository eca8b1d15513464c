package raftstore

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// asideDir keeps the last damaged file of each kind, for as long as there is room.
const asideDir = "damaged"

// ErrDamaged means that a node serves nothing until one of its files is repaired.
var ErrDamaged = fault.Define(fault.Unavailable, "data-damaged")

// An Incident is damage that a node has found in its files, or repaired.
type Incident struct {
	Time     time.Time `json:"time"`
	Repaired bool      `json:"repaired"`
	message.Detail
}

// damageState is what is known of damage to a data directory.
type damageState struct {
	// damage is set while the state cannot be used.
	damage atomic.Pointer[error]
	// needsRepair wakes keepRepaired.
	needsRepair wake.Signal
	last        atomic.Pointer[Incident]

	mu sync.Mutex
	// Incidents wait in unreported until Start sets tell.
	unreported []Incident
	tell       func(Incident)
}

func damaged(file string, cause error) error {
	return ErrDamaged.With("damage.file", file, cause)
}

// Damage says why the node's data cannot be used, until that is repaired.
func (s *damageState) Damage() error {
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	return nil
}

// LastIncident is the latest since the store was opened, or nil.
func (s *damageState) LastIncident() *Incident { return s.last.Load() }

// loseState takes the state out of use until it is repaired.
func (s *damageState) loseState(why error) {
	first := s.damage.CompareAndSwap(nil, &why)
	if first {
		s.report(false, fault.From(why).Worded())
		s.needsRepair.Send()
	}
}

// checked passes on an error of the state file, and acts on it if it is damage.
func (s *damageState) checked(err error) error {
	if !boltfile.IsDamage(err) {
		return err
	}
	err = damaged(stateFile, err)
	s.loseState(err)
	return err
}

// unlessDamaged is checked for a write that the repair will make up for.
func (s *damageState) unlessDamaged(err error) error {
	err = s.checked(err)
	if errors.Is(err, ErrDamaged) {
		return nil
	}
	return err
}

func (s *damageState) report(repaired bool, detail message.Message) {
	incident := Incident{Time: time.Now(), Repaired: repaired, Detail: message.Detail(detail)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last.Store(&incident)
	if s.tell == nil {
		s.unreported = append(s.unreported, incident)
		return
	}
	s.tell(incident)
}

func (s *Store) reportIncidents() {
	s.damageState.mu.Lock()
	defer s.damageState.mu.Unlock()
	s.tell = func(i Incident) {
		event := timeline.Event{Kind: timeline.Damage, Cause: "found", Detail: i.Detail}
		if i.Repaired {
			event.Cause = "repaired"
			s.logger.Warn("repaired the data directory", "detail", i.Text)
		} else {
			s.logger.Error("this node is out of service until its data is repaired", "cause", i.Text)
		}
		if s.timeline != nil {
			s.timeline.Record(event)
		}
	}
	for _, incident := range s.unreported {
		s.tell(incident)
	}
	s.unreported = nil
}

// Failed returns a channel that closes when the store has stopped for damage that
// only Open can repair. It is then to be closed, and opened again.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// fail silences the node at once: from here on it sends, answers and applies nothing.
func (s *Store) fail(why error) {
	s.failing.Do(func() {
		s.damage.Store(&why)
		s.cancel()
		s.report(false, fault.From(why).Worded())
		close(s.failed)
	})
}

func (d *dataDir) file(name string) string  { return filepath.Join(d.path, name) }
func (d *dataDir) aside(name string) string { return filepath.Join(d.path, asideDir, name) }

// setAside moves a file that is closed out of the way, if it is there.
func (d *dataDir) setAside(name string) error {
	if boltfile.Length(d.file(name)) == 0 {
		return nil
	}
	return d.disk.withBallast(func() error { return SetAside(d.path, name) })
}

// SetAside moves a damaged file of a data directory to where it is kept while there is room.
func SetAside(dir, name string) error {
	if err := os.MkdirAll(filepath.Join(dir, asideDir), 0o700); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, name), filepath.Join(dir, asideDir, name))
}

// copyAside keeps a file that is repaired in place, if there is room.
func (d *dataDir) copyAside(name string) {
	from, err := os.Open(d.file(name))
	if err != nil {
		return
	}
	defer from.Close()
	if d.disk.roomFor(uint64(d.fileSize(name)), "disk.a-copy") != nil {
		return
	}
	_ = os.MkdirAll(d.file(asideDir), 0o700) // If it fails, so does the next step.
	if to, err := os.OpenFile(d.aside(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err == nil {
		defer to.Close()
		_, _ = io.Copy(to, from) // A part of it may still tell something.
	}
}

// dropAside deletes the damaged files that were kept, if there are any.
func (s *Store) dropAside() {
	if _, err := os.Stat(s.file(asideDir)); errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err := os.RemoveAll(s.file(asideDir)); err == nil {
		s.logger.Warn("deleted the damaged files that were kept aside, to make room")
	}
}
