package config

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"sync"

	"github.com/google/btree"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/memo"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/quota"
)

// The buckets. Content has one of its own, as raw bytes by version ID.
const (
	heads    durable.Bucket[head]    = "config.head"
	versions durable.Bucket[Version] = "config.version"
	contents string                  = "config.content"
)

// A head is a config and the totals of its history. It outlives a deletion.
type head struct {
	Config
	LastNumber int `json:"lastNumber"`
	// LastMain is the ID of the newest main version with content, which the
	// history keeps so that a deletion can be undone.
	LastMain uint64 `json:"lastMain"`
	Versions int    `json:"versions"`
	Bytes    int    `json:"bytes"`
	// DeletedTicket is its ticket in the queue of deleted configs, or 0.
	DeletedTicket uint64 `json:"grave,omitempty"`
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
	metrics   metrics
	observers []func([]Key)
	usage     usage
	write     func(context.Context, writeCommand) (Result, error)
	move      func(context.Context, moveCommand) (Result, error)
	importing func(context.Context, importCommand) (Result, error)
	// These have no earlier form, so that nothing is marked while a member would ignore the mark.
	writeMarks  func(context.Context, writeCommand) (Result, error)
	importMarks func(context.Context, importCommand) (Result, error)
	purge       func(context.Context, purgeCommand) (Purged, error)
	report      func(context.Context, reportCommand) (struct{}, error)
	protect     func(context.Context, ProtectionChange) (Protection, error)
	file        func(context.Context, Filing) (ChangeRequest, error)
	decide      func(context.Context, decideCommand) (decided, error)
	expire      func(context.Context, struct{}) (struct{}, error)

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

// NewStore registers the commands on a log that has not started yet. The registry may be nil.
func NewStore(log durable.Log, limits Limits, registry prometheus.Registerer) *Store {
	s := &Store{log: log, limits: limits.WithDefaults(), configs: map[Key]*installed{}, staging: map[Key]bool{}}
	s.write = durable.Revised(log, "config.write", "config.write-2", s.applyWrite, writeCommand.firstForm)
	s.move = durable.Revised(log, "config.move", "config.move-2", s.applyMove, moveCommand.firstForm)
	s.report = durable.Revised(log, "config.report", "config.report-2", applyReport, reportCommand.firstForm)
	s.ordered = btree.NewG(16, func(a, b *Config) bool { return a.Compare(b.Key) < 0 })
	s.purge = durable.Command(log, "config.purge", s.applyPurge)
	s.importing = durable.Revised(log, "config.import", "config.import-2", s.applyImport, importCommand.firstForm)
	s.writeMarks = durable.Command(log, "config.write-secret", s.applyWrite)
	s.importMarks = durable.Command(log, "config.import-secret", s.applyImport)
	s.usage.held, s.usage.promised = quota.Tally{}, quota.Tally{}
	s.registerMetrics(registry)
	s.registerApproval(registry)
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

// RequireSync is Sync for a copy that will be relied on.
func (s *Store) RequireSync(ctx context.Context) error {
	if !s.Sync(ctx) {
		return errStale
	}
	return nil
}

var errStale = ErrOutOfTouch.With("config.stale")

// Leading reports whether this node does the upkeep.
func (s *Store) Leading() bool { return s.log.Leading() }

func (s *Store) load(r durable.Reader) error {
	all, err := heads.List(r, "")
	if err != nil {
		return err
	}
	s.usage.load(all)
	changed := map[Key]*Config{}
	for _, c := range s.All() {
		changed[c.Key] = nil
	}
	for _, h := range all {
		if c := h.Config; c.exists() {
			changed[c.Key] = &c
		}
	}
	s.install(changed, slices.SortedFunc(maps.Keys(changed), Key.Compare))
	return nil
}

// install makes configs visible all at once, nil meaning absent, and tells the observers their keys.
func (s *Store) install(changed map[Key]*Config, keys []Key) {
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
func (s *Store) All() []*Config { return s.allOf(Key{}) }

// allOf is All for the group of a key, unless that is blank.
func (s *Store) allOf(group Key) []*Config {
	s.mu.Lock()
	snapshot := s.ordered.Clone()
	s.mu.Unlock()
	var pacer timeslice.Pacer
	all := []*Config{}
	add := func(c *Config) bool {
		all = append(all, c)
		pacer.Spend(1)
		return true
	}
	if group.Group == "" {
		all = slices.Grow(all, snapshot.Len())
		snapshot.Ascend(add)
	} else {
		snapshot.AscendRange(&Config{Key: group.Sibling("")}, &Config{Key: Key{Namespace: group.Namespace, Group: group.Group + "\x00"}}, add)
	}
	return all
}

type metrics struct {
	reads                  prometheus.Counter
	writes, reports, moves *prometheus.CounterVec
}

func (s *Store) registerMetrics(r prometheus.Registerer) {
	metric.GaugeFunc(r, "rollcall_configs", "Configs that exist.", func() int {
		s.mu.RLock()
		defer s.mu.RUnlock()
		return len(s.configs)
	})
	s.metrics = metrics{
		reads:   metric.Counter(r, "rollcall_config_reads_total", "Reads of a config by applications on this node."),
		writes:  metric.CounterVec(r, "rollcall_config_writes_total", "Versions of configs written through this node.", "op"),
		reports: metric.CounterVec(r, "rollcall_config_reports_total", "Applications' reports taken by this node.", "outcome"),
		moves:   metric.CounterVec(r, "rollcall_config_rollout_moves_total", "Moves of rollouts made through this node, by the phase they led to.", "phase"),
	}
}

// counted adds what a command did to the metrics, and passes its outcome on.
func (s *Store) counted(result Result, err error) (Result, error) {
	for _, r := range result.Rollouts {
		s.metrics.moves.WithLabelValues(string(r.Phase)).Inc()
	}
	for _, v := range result.Written {
		s.metrics.writes.WithLabelValues(string(v.Op)).Inc()
	}
	return result, err
}
