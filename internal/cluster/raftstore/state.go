package raftstore

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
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

// state is the key-value state: a file, and the writes that it lacks so far.
// Its locks are taken in the order saving, editing, mu.
type state struct {
	path string
	// mu keeps readers out while the file is replaced.
	mu sync.RWMutex
	db *boltfile.DB // Nil if the file was found damaged or was deleted.
	// cipher changes only with the file. stored is the digest of the file's values, sealed or not, and needs saving.
	cipher *seal.Cipher
	stored uint64
	// buckets names all of the file's that have records, and only ones that it has.
	buckets atomic.Pointer[map[string]bool]

	saving, editing sync.Mutex
	// working is guarded by editing, and visible is a frozen copy of it.
	working *unsaved
	visible atomic.Pointer[unsaved]
	changed wake.Signal
	// beforeSave, if set, runs once it is settled what a save takes.
	beforeSave func()
	// announced trails visible until the owners of in-memory copies have been
	// told, so whoever waits for an index sees it everywhere.
	announced atomic.Pointer[Position]
}

// errNoState is what a state without a file answers.
var errNoState = boltfile.Damagef("it has not been replaced yet")

// openState also returns a flaw that it has mended. If the file is damaged, the
// state comes with the error, and is of use once it has been replaced.
func openState(path string, keys seal.Keys) (_ *state, flaw, err error) {
	found := newAudit()
	s := &state{path: path, changed: wake.NewSignal()}
	if s.db, err = found.open(path, keys); err != nil {
		found = newAudit()
	}
	s.buckets.Store(&found.buckets)
	s.cipher, s.stored = found.cipher, found.Digest
	s.show(newUnsaved(found.at))
	s.announced.Store(&found.at)
	return s, found.flaw, err
}

func (s *state) show(working *unsaved) {
	s.working = working
	s.visible.Store(working.frozen())
}

// file is nil while there is none.
func (s *state) file() *boltfile.DB {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.db
}

func (s *state) sound() bool { return s.file() != nil }

// read needs mu. Damage outweighs whatever was made of the answers that it left out.
func (s *state) read(use func(*fileReader) error) error {
	if s.db == nil {
		return errNoState
	}
	buckets := *s.buckets.Load() // Before the transaction, which then has them all.
	return s.db.View(func(tx *bbolt.Tx) error {
		file := &fileReader{tx: tx, buckets: buckets, cipher: s.cipher}
		err := use(file)
		return cmp.Or(file.damage, err)
	})
}

func (s *state) position() Position { return *s.announced.Load() }

func (s *state) view(read func(durable.Reader) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for {
		base, done := s.visible.Load().base, false
		err := s.read(func(file *fileReader) error {
			// If a save has ended meanwhile, file may lack writes that u no longer has.
			u := s.visible.Load()
			done = u.base == base
			if !done {
				return nil
			}
			return read(reader{file, u})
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
	if err := s.read(func(file *fileReader) error { return change(reader{file, s.working}) }); err != nil {
		s.working = s.visible.Load().frozen()
		return err
	}
	s.show(s.working)
	s.changed.Send()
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
	if s.db == nil {
		return errNoState
	}
	stored := s.stored
	if err := s.db.Update(func(tx *bbolt.Tx) error { return u.saveTo(tx, s.cipher, &stored) }); err != nil {
		return err
	}
	s.stored = stored
	buckets := maps.Clone(*s.buckets.Load())
	for name := range u.buckets {
		buckets[name] = true
	}
	s.buckets.Store(&buckets)
	s.editing.Lock()
	defer s.editing.Unlock()
	s.show(s.working.after(u.at))
	return nil
}

// saveTo keeps up the digest of the stored values, which without a cipher is that of the position.
func (u *unsaved) saveTo(tx *bbolt.Tx, c *seal.Cipher, stored *uint64) error {
	for name := range u.buckets {
		values, sums, err := createBuckets(tx, name)
		if err != nil {
			return err
		}
		for w := range u.scan(name, "") {
			key, value := []byte(dataPrefix+w.key), w.value
			if c != nil {
				*stored -= hash(name, w.key, values.Get(key))
			}
			if c != nil && value != nil {
				value = c.Seal(value, recordPlace(name, w.key))
			}
			sum := hash(name, w.key, value)
			*stored += sum
			if value == nil {
				err = errors.Join(values.Delete(key), sums.Delete(key))
			} else {
				err = errors.Join(values.Put(key, value), sums.Put(key, encodeSum(key, sum)))
			}
			if err != nil {
				return err
			}
		}
	}
	if c == nil {
		*stored = u.at.Digest
	}
	return writeHeader(tx, newHeader(u.at, *stored, c))
}

// pin returns the file as it is now, without the unsaved writes.
func (s *state) pin() (*boltfile.Pin, error) {
	db := s.file()
	if db == nil {
		return nil, errNoState
	}
	return db.Pin()
}

// audit returns one for an image that is taken from now on.
func (s *state) audit() *audit {
	a := newAudit()
	a.least = s.visible.Load().base
	return a
}

// replace puts the file of another state, which is saved and closed, in this one's
// place in one atomic step. between runs while neither is open.
func (s *state) replace(other *state, between func()) error {
	defer s.lockAll()()
	if err := s.closeFile(); err != nil {
		return err
	}
	s.db = nil
	between()
	err := os.Rename(other.path, s.path)
	if err == nil {
		s.db, err = boltfile.Open(s.path, boltfile.Options{}, nil)
	}
	if err != nil {
		return boltfile.Damagef("it could not be replaced (%v)", err)
	}
	s.buckets.Store(other.buckets.Load())
	s.cipher, s.stored = other.cipher, other.stored
	s.show(newUnsaved(other.visible.Load().at))
	return SyncDir(filepath.Dir(s.path))
}

// drop closes the file, which is to be replaced.
func (s *state) drop() error {
	defer s.lockAll()()
	err := s.closeFile()
	s.db = nil
	return err
}

func (s *state) close() error {
	defer s.lockAll()()
	return s.closeFile()
}

func (s *state) closeFile() error {
	if s.db == nil {
		return nil
	}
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
