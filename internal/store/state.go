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

// state is the key-value state on disk.
type state struct {
	path string
	// mu keeps readers out while the file is replaced.
	mu sync.RWMutex
	db *bbolt.DB
	// announced trails the file until the owners of in-memory copies have been
	// told, so whoever waits for an index sees it everywhere.
	announced atomic.Pointer[Position]
}

func openState(path string) (*state, error) {
	db, at, err := openStateFile(path)
	if err != nil {
		return nil, err
	}
	s := &state{path: path, db: db}
	s.announced.Store(&at)
	return s, nil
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
	return s.db.View(func(tx *bbolt.Tx) error { return read(reader{tx}) })
}

func (s *state) update(write func(*bbolt.Tx) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.db.Update(write)
}

// copyTo writes a consistent copy of the file. The file cannot grow meanwhile,
// so w should be a local file and not a peer.
func (s *state) copyTo(w io.Writer) (size int64, err error) {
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.db.Close(); err != nil {
		return err
	}
	renameErr := os.Rename(path, s.path)
	db, _, err := openStateFile(s.path)
	if err == nil {
		s.db = db
	}
	return errors.Join(renameErr, err, SyncDir(filepath.Dir(s.path)))
}

func (s *state) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.db.Close()
}
