package raftstore

import (
	"cmp"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// trailLength is how many recent positions a node remembers, so that nodes
// can be compared at one index while writes go on.
const trailLength = 4096

// machine applies committed entries to the state. It implements raft.BatchingFSM.
type machine struct {
	store    *Store
	handlers map[string]durable.Apply
	loaders  []func(durable.Reader) error

	// mu is held while the state changes and its watchers are told.
	mu sync.Mutex
	// abandoned is set when the store closed over a batch that it could not
	// apply. Later batches must not leap over that one.
	abandoned bool
	mark      appliedMark
	// skipped is the last committed entry that was left out because the state was damaged.
	skipped Position

	trailMu sync.Mutex
	trail   [trailLength]Position
}

// batch is what applying some entries leaves to be done once readers see them.
type batch struct {
	positions []Position
	after     []func()
	outcomes  []outcome
	records   []timeline.Change
}

func (m *machine) load() error {
	for _, load := range m.loaders {
		if err := m.store.View(load); err != nil {
			return fmt.Errorf("load the stored data: %w", err)
		}
	}
	return nil
}

func (m *machine) Apply(entry *raft.Log) any { return m.ApplyBatch([]*raft.Log{entry})[0] }

func (m *machine) ApplyBatch(entries []*raft.Log) []any {
	responses := make([]any, len(entries)) // Results go to the proposing node directly.
	m.mu.Lock()
	defer m.mu.Unlock()
	// The state is ahead of Raft after a restart, and after a snapshot.
	s, at := m.store, m.store.state.position()
	fresh := slices.IndexFunc(entries, func(e *raft.Log) bool { return e.Index > at.Index })
	if fresh < 0 || m.abandoned {
		return responses
	}
	var b batch
	var err error
	if s.state.visible.Load().bytes > maxUnsaved {
		err = s.saveState()
	}
	if err == nil {
		err = s.retryWrite("store.apply-log", func() (err error) {
			if s.Damage() == nil {
				b, err = m.apply(s.state, entries[fresh:])
			}
			return s.unlessDamaged(err)
		})
	}
	m.abandoned = err != nil
	if m.abandoned {
		return responses
	}
	if last := entries[len(entries)-1]; b.positions == nil {
		m.skipped = later(m.skipped, Position{Index: last.Index, Term: last.Term})
		return responses
	}
	for _, f := range b.after {
		f()
	}
	s.proposals.settle(b.outcomes, entries[len(entries)-1].Term)
	m.announce(b.positions...)
	return responses
}

// apply shows readers the writes of all entries, or of none.
func (m *machine) apply(to *state, entries []*raft.Log) (b batch, err error) {
	err = to.edit(func(r reader) (err error) {
		at := &r.unsaved.at
		for _, entry := range entries {
			at.Index, at.Term = entry.Index, entry.Term
			if entry.Type == raft.LogCommand {
				if at.Digest, err = m.applyCommand(r, &b, at.Digest, entry); err != nil {
					return fmt.Errorf("entry %d: %w", entry.Index, err)
				}
			}
			if entry.Type == raft.LogConfiguration {
				b.records = append(b.records, m.store.membershipRecords(entry)...)
				if at.Digest, err = m.auditMembership(r, at.Digest, entry, command{}); err != nil {
					return fmt.Errorf("entry %d: %w", entry.Index, err)
				}
			}
			if r.file.damage != nil { // What the command did and recorded rests on a wrong answer.
				return r.file.damage
			}
			b.positions = append(b.positions, *at)
		}
		m.store.record(b.records) // Before a save can take these entries: see Timeline.
		return nil
	})
	if err != nil {
		return batch{}, err
	}
	m.mark.set(b.positions[len(b.positions)-1])
	return b, nil
}

// applyCommand returns the new digest. It fails only for what is wrong with
// this node; a command that is refused is an outcome like any other.
func (m *machine) applyCommand(r reader, b *batch, digest uint64, entry *raft.Log) (uint64, error) {
	c, err := decodeCommand(entry.Data)
	if err == nil && c.kind == "" {
		return m.auditMembership(r, digest, entry, c)
	}
	if err != nil || c.term != entry.Term {
		return digest, err
	}
	apply, known := m.handlers[c.kind]
	if !known {
		return digest, fmt.Errorf("this Rollcall does not know the command %q: upgrade it", c.kind)
	}
	t := &commandTx{reader: r, index: entry.Index, time: c.time, digest: digest}
	var records []timeline.Change
	result, err := m.contain(m.recorded(apply, t, entry, c, &records), t, c)
	if err = cmp.Or(err, t.err); err != nil {
		b.outcomes = append(b.outcomes, outcome{id: c.id, err: fault.From(err)})
		t.rollBack()
		return digest, nil
	}
	b.after = append(b.after, t.after...)
	b.records = append(b.records, records...)
	// The result may point into the file, which moves when it is saved.
	b.outcomes = append(b.outcomes, outcome{id: c.id, result: slices.Clone(result)})
	return t.digest, nil
}

// contain turns a panic into a refusal. Otherwise one entry would bring down
// every node, again at each start.
func (m *machine) contain(apply durable.Apply, t *commandTx, c command) (result []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			m.store.logger.Error("a command panicked", "kind", c.kind, "index", t.index, "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("the command %s failed unexpectedly", c.kind)
		}
	}()
	return apply(t, c.payload)
}

func (m *machine) announce(positions ...Position) {
	m.trailMu.Lock()
	for _, at := range positions {
		m.trail[at.Index%trailLength] = at
	}
	m.trailMu.Unlock()
	last := positions[len(positions)-1]
	m.store.state.announced.Store(&last)
	m.store.changed.Send()
}

// Snapshot copies nothing: the state on disk is the snapshot. See snapshots.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) { return stateOnDisk{}, nil }

// Restore has nothing left to do, since the sink has installed the state.
func (m *machine) Restore(io.ReadCloser) error { return nil }

type stateOnDisk struct{}

func (stateOnDisk) Persist(raft.SnapshotSink) error { return nil }
func (stateOnDisk) Release()                        {}

// DigestAt returns the digest that the state had at index, if that was lately.
func (s *Store) DigestAt(index uint64) (digest uint64, known bool) {
	if at := s.state.position(); at.Index == index {
		return at.Digest, true
	}
	s.machine.trailMu.Lock()
	defer s.machine.trailMu.Unlock()
	at := s.machine.trail[index%trailLength]
	return at.Digest, at.Index == index
}
