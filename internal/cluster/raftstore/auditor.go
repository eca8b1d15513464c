package raftstore

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// An Auditor keeps the records of changes in the state, as a part of the entry that makes
// them. Every node must have one, since it decides what an entry does.
type Auditor interface {
	// Begun reports whether records are kept in that state.
	Begun(durable.Reader) bool
	// Append must write nothing unless they are.
	Append(durable.Tx, []timeline.Change) error
}

// AuditWith names the auditor. It is called before Start.
func (s *Store) AuditWith(a Auditor) { s.auditor = a }

// recorded is apply, followed by the signing and auditing of its events, which it puts in changes.
func (m *machine) recorded(apply durable.Apply, t *commandTx, entry *raft.Log, c command, changes *[]timeline.Change) durable.Apply {
	return func(tx durable.Tx, payload []byte) ([]byte, error) {
		result, err := apply(tx, payload)
		if err != nil {
			return nil, err
		}
		*changes = m.store.records(entry, c, t.events)
		// Without an origin in the entry, only the node that proposed it has records.
		if m.store.auditor == nil || len(*changes) == 0 || len(entry.Extensions) == 0 {
			return result, nil
		}
		return result, m.store.auditor.Append(tx, *changes)
	}
}

// lastIntent waits in the state for its change of members. The timeline finds it in
// the log, but a node that took a snapshot between the two has it only here.
const lastIntent durable.Bucket[storedIntent] = "cluster.intent"

type storedIntent struct {
	Time    time.Time `json:"time"`
	Payload []byte    `json:"payload"`
	Origin  []byte    `json:"origin"`
}

// auditMembership applies an intent or a change of members, and returns the new digest.
func (m *machine) auditMembership(r reader, digest uint64, entry *raft.Log, c command) (uint64, error) {
	a := m.store.auditor
	if a == nil || entry.Type == raft.LogCommand && len(c.payload) == 0 || !a.Begun(r) {
		return digest, nil
	}
	t := &commandTx{reader: r, index: entry.Index, digest: digest}
	if entry.Type == raft.LogCommand {
		err := lastIntent.Put(t, "", storedIntent{c.time.UTC(), c.payload, entry.Extensions})
		return t.digest, err
	}
	stored, found, err := lastIntent.Get(t, "")
	if found {
		lastIntent.Delete(t, "")
		t.time = stored.Time
		err = a.Append(t, m.store.fulfilled(command{time: stored.Time, payload: stored.Payload}, stored.Origin, entry))
	}
	return t.digest, err
}
