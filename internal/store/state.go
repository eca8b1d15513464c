package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/durable"
)

// The domain's buckets all start with dataPrefix, so none can be metaBucket.
var (
	metaBucket  = []byte("meta")
	positionKey = []byte("position")
)

// Position says how far a state has come.
type Position struct {
	// Index and Term are those of the last entry applied.
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
	// Digest is a sum over all keys and values. Nodes at one index share it.
	Digest uint64 `json:"digest"`
}

// header is saved in the same transaction as the writes that it counts.
type header struct {
	Format uint64 `json:"format"`
	Position
}

// state is the key-value state: a file, and the writes that it lacks so far.
// Its locks are taken in the order saving, editing, mu.
type state struct {
	path string
	// mu keeps readers out while the file is replaced.
	mu sync.RWMutex
	db *bbolt.DB

	saving, editing sync.Mutex
	// working is guarded by editing, and visible is a frozen copy of it.
	working *unsaved
	visible atomic.Pointer[unsaved]
	changed chan struct{}
	// beforeSave, if set, runs once it is settled what a save takes.
	beforeSave func()
	// announced trails visible until the owners of in-memory copies have been
	// told, so whoever waits for an index sees it everywhere.
	announced atomic.Pointer[Position]
}

func openState(path string) (*state, error) {
	db, at, err := openStateFile(path)
	if err != nil {
		return nil, err
	}
	s := &state{path: path, db: db, changed: make(chan struct{}, 1)}
	s.show(newUnsaved(at))
	s.announced.Store(&at)
	return s, nil
}

func (s *state) show(working *unsaved) {
	s.working = working
	s.visible.Store(working.frozen())
}

func openStateFile(path string) (*bbolt.DB, Position, error) {
	db, err := bbolt.Open(path, 0o600, boltOptions())
	if err != nil {
		return nil, Position{}, err
	}
	var at Position
	if err := db.View(func(tx *bbolt.Tx) (err error) { at, err = readPosition(tx); return err }); err != nil {
		return nil, Position{}, errors.Join(err, db.Close())
	}
	return db, at, nil
}

func readPosition(tx *bbolt.Tx) (Position, error) {
	var h header
	if meta := tx.Bucket(metaBucket); meta != nil {
		if err := json.Unmarshal(meta.Get(positionKey), &h); err != nil {
			return Position{}, fmt.Errorf("read the applied index: %w", err)
		}
	}
	return h.Position, knownFormat(h.Format)
}

func writePosition(tx *bbolt.Tx, at Position) error {
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	raw, err := json.Marshal(header{Format: Format, Position: at})
	if err != nil {
		return err
	}
	return meta.Put(positionKey, raw)
}

func (s *state) position() Position { return *s.announced.Load() }

func (s *state) view(read func(durable.Reader) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for {
		base, done := s.visible.Load().base, false
		err := s.db.View(func(tx *bbolt.Tx) error {
			// If a save has ended meanwhile, tx may lack writes that u no longer has.
			u := s.visible.Load()
			if done = u.base == base; !done {
				return nil
			}
			return read(reader{tx, u})
		})
		if done || err != nil {
			return err
		}
	}
}

// edit shows readers all that change writes, or nothing if it fails. change also
// moves the position of the unsaved writes.
func (s *state) edit(change func(reader) error) error {
	s.editing.Lock()
	defer s.editing.Unlock()
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.db.View(func(tx *bbolt.Tx) error { return change(reader{tx, s.working}) }); err != nil {
		s.working = s.visible.Load().frozen()
		return err
	}
	s.show(s.working)
	nudge(s.changed)
	return nil
}

// save brings the file up to all that readers saw before the call.
func (s *state) save() error {
	s.saving.Lock()
	defer s.saving.Unlock()
	u := s.visible.Load()
	if u.bytes == 0 && u.at.Index == u.base {
		return nil
	}
	if s.beforeSave != nil {
		s.beforeSave()
	}
	if err := s.db.Update(u.saveTo); err != nil {
		return err
	}
	s.editing.Lock()
	defer s.editing.Unlock()
	s.show(s.working.after(u.at))
	return nil
}

func (u *unsaved) saveTo(tx *bbolt.Tx) error {
	for name := range u.buckets {
		b, err := tx.CreateBucketIfNotExists([]byte(dataPrefix + name))
		if err != nil {
			return err
		}
		b.FillPercent = 0.9 // Most new keys follow the last of their kind, so room left in a page would stay empty.
		for w := range u.scan(name, "") {
			if key := []byte(dataPrefix + w.key); w.value == nil {
				err = b.Delete(key)
			} else {
				err = b.Put(key, w.value)
			}
			if err != nil {
				return err
			}
		}
	}
	return writePosition(tx, u.at)
}

// copyTo writes a consistent copy of the state. The file cannot grow meanwhile,
// so w should be a local file and not a peer.
func (s *state) copyTo(w io.Writer) (size int64, err error) {
	if err := s.save(); err != nil {
		return 0, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	err = s.db.View(func(tx *bbolt.Tx) error {
		size, err = tx.WriteTo(w)
		return err
	})
	return size, err
}

// replace puts the file at path in the state's place, in one atomic step.
func (s *state) replace(path string) error {
	defer s.lockAll()()
	if err := s.db.Close(); err != nil {
		return err
	}
	renameErr := os.Rename(path, s.path)
	db, at, err := openStateFile(s.path)
	if err == nil {
		s.db = db
	}
	if err == nil && renameErr == nil {
		s.show(newUnsaved(at))
	}
	return errors.Join(renameErr, err, SyncDir(filepath.Dir(s.path)))
}

func (s *state) close() error {
	defer s.lockAll()()
	return s.db.Close()
}

func (s *state) lockAll() (unlock func()) {
	s.saving.Lock()
	s.editing.Lock()
	s.mu.Lock()
	return func() {
		s.mu.Unlock()
		s.editing.Unlock()
		s.saving.Unlock()
	}
}
