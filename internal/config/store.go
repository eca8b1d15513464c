package config

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/google/btree"

	"github.com/rollcall-registry/rollcall/internal/base/memo"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// The buckets. Content has one of its own, as raw bytes by version ID.
const (
	heads    durable.Bucket[head]    = "config.head"
	versions durable.Bucket[Version] = "config.version"
	contents string                  = "config.content"
)

// A head is a config and the books on its history. It outlives a deletion.
type head struct {
	Config
	LastNumber int `json:"lastNumber"`
	// LastMain is the ID of the newest main version with content, which the
	// history keeps so that a deletion can be undone.
	LastMain uint64 `json:"lastMain"`
	Versions int    `json:"versions"`
	Bytes    int    `json:"bytes"`
	// Grave is its ticket in the queue of deleted configs, or 0.
	Grave uint64 `json:"grave,omitempty"`
}

// ordinal returns 16 hex digits.
func ordinal(id uint64) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), id))
}

func (v *Version) path() string { return v.Key.path() + ordinal(v.ID) }

// Store is one node's view of the configs. What is served under each key is in
// memory; content and history stay on disk.
type Store struct {
	log       durable.Log
	limits    Limits
	observers []func([]Key)
	write     func(context.Context, writeCommand) (Result, error)
	move      func(context.Context, moveCommand) (Result, error)
	importing func(context.Context, importCommand) (Result, error)
	purge     func(context.Context, Purge) (Purged, error)
	report    func(context.Context, reportCommand) (struct{}, error)

	mu      sync.RWMutex
	configs map[Key]*installed // Only those that exist.
	// ordered has the same configs. A clone of it costs nothing, and never changes.
	ordered *btree.BTreeG[*Config]
	staging map[Key]bool // The subjects of active rollouts.
}

// An installed config has what its readers share.
type installed struct {
	*Config
	memo memo.Table
}

// NewStore registers the commands on a log that has not started yet.
func NewStore(log durable.Log, limits Limits) *Store {
	s := &Store{log: log, limits: limits.WithDefaults(), configs: map[Key]*installed{}, staging: map[Key]bool{}}
	s.write = durable.Revised(log, "config.write", "config.write-2", s.applyWrite, writeCommand.firstForm)
	s.move = durable.Command(log, "config.move", s.applyMove)
	s.report = durable.Revised(log, "config.report", "config.report-2", applyReport, reportCommand.firstForm)
	s.ordered = btree.NewG(16, func(a, b *Config) bool { return a.Compare(b.Key) < 0 })
	s.purge = durable.Command(log, "config.purge", s.applyPurge)
	s.importing = durable.Command(log, "config.import", s.applyImport)
	log.OnLoad(s.load)
	return s
}

// Limits returns the limits in force.
func (s *Store) Limits() Limits { return s.limits }

// OnChange names a function to call with the keys that may have changed, once
// Lookup shows the change. It must not block, and is named before the log starts.
func (s *Store) OnChange(f func([]Key)) { s.observers = append(s.observers, f) }

// Sync makes the reads that follow linearizable, and reports false if it could
// not because the node is out of touch.
func (s *Store) Sync(ctx context.Context) bool { return s.log.Sync(ctx) }

// Leading reports whether this node does the upkeep.
func (s *Store) Leading() bool { return s.log.Leading() }

func (s *Store) load(r durable.Reader) error {
	all, err := heads.List(r, "")
	if err != nil {
		return err
	}
	changed := map[Key]*Config{}
	for _, c := range s.All() {
		changed[c.Key] = nil
	}
	for _, h := range all {
		if c := h.Config; c.exists() {
			changed[c.Key] = &c
		}
	}
	s.install(changed)
	return nil
}

// install makes configs visible all at once, nil meaning absent.
func (s *Store) install(changed map[Key]*Config) {
	s.mu.Lock()
	for key, c := range changed {
		if c == nil {
			delete(s.configs, key)
			s.ordered.Delete(&Config{Key: key})
		} else {
			s.configs[key] = &installed{Config: c}
			s.ordered.ReplaceOrInsert(c)
		}
		if staged := c.Gray(Staged); staged != nil && staged.Rollout == key {
			s.staging[key] = true
		} else {
			delete(s.staging, key)
		}
	}
	s.mu.Unlock()
	keys := slices.SortedFunc(maps.Keys(changed), Key.Compare)
	for _, observe := range s.observers {
		observe(keys)
	}
}

// Lookup returns a config, or nil.
func (s *Store) Lookup(key Key) *Config {
	if c := s.installed(key); c != nil {
		return c.Config
	}
	return nil
}

func (s *Store) installed(key Key) *installed {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.configs[key]
}

// All returns every config as of one moment, in key order.
func (s *Store) All() []*Config {
	s.mu.Lock()
	snapshot := s.ordered.Clone()
	s.mu.Unlock()
	var pacer timeslice.Pacer
	all := make([]*Config, 0, snapshot.Len())
	snapshot.Ascend(func(c *Config) bool {
		all = append(all, c)
		pacer.Spend(1)
		return true
	})
	return all
}

// Len is the number of configs.
func (s *Store) Len() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.configs)
}

// Read returns the version that pick chooses, or ErrNotFound if it chooses
// none. pick may be given nil.
func (s *Store) Read(key Key, pick func(*Config) *Version) (doc Document, err error) {
	v := pick(s.Lookup(key))
	if v == nil {
		return doc, notFound(key)
	}
	err = s.log.View(func(r durable.Reader) error {
		if doc = document(r, *v); doc.Content != "" {
			return nil
		}
		// A burst of writes or a snapshot has taken that version off the disk.
		h, _, err := heads.Get(r, key.path())
		if err != nil {
			return err
		}
		if v = pick(&h.Config); v == nil {
			return notFound(key)
		}
		doc = document(r, *v)
		return nil
	})
	return doc, err
}

// Main picks the main version, for Read.
func Main(c *Config) *Version { return c.Current("") }

func document(r durable.Reader, v Version) Document {
	return Document{Version: v, Content: string(r.Get(contents, ordinal(v.ID)))}
}

func notFound(key Key) error { return ErrNotFound.Withf("config %s does not exist", key) }

// readWork is about what it takes to read a config, in the units of timeslice.
const readWork = 16

// Each visits the main versions of configs, one at a time, leaving out those
// that were deleted meanwhile.
func (s *Store) Each(configs []*Config, visit func(*Config, Document) error) error {
	for c := range timeslice.Values(configs, readWork) {
		doc, err := s.Read(c.Key, Main)
		if err == nil {
			err = visit(c, doc)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return nil
}
