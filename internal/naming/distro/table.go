// Package distro replicates ephemeral state. Each run of each node writes one
// table, which nobody else may change; every node keeps a copy of every table
// and can pass it on. The package has no clock, socket or goroutine.
package distro

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// minLog is the least number of changes that a table remembers. A reader that
// is further behind gets the whole table.
const minLog = 32768

// Origin is one run of one node. A restarted node starts a new table, and its
// old one is a lost origin like any other.
type Origin struct {
	Node peer.ID `json:"node"`
	Boot uint64  `json:"boot"`
}

// Compare orders origins, so that seeded runs repeat.
func (o Origin) Compare(p Origin) int {
	return cmp.Or(cmp.Compare(o.Node, p.Node), cmp.Compare(o.Boot, p.Boot))
}

// Record is one row of a table. It is never changed in place.
type Record[V any] struct {
	Key string `json:"key"`
	// Seq is the table's sequence number when the row was written.
	Seq uint64 `json:"seq,omitempty"`
	// Value is nil in an update that removes the row.
	Value *V `json:"value,omitempty"`
}

// hashRow is a row's part in the digest. As a method of Record it would allocate.
func hashRow(key string, seq uint64) uint64 {
	h := fnv.New64a()
	h.Write(binary.LittleEndian.AppendUint64(append(make([]byte, 0, 32), key...), seq))
	return h.Sum64()
}

// A row is a Record in a table, which has its key.
type row[V any] struct {
	seq   uint64
	value *V
}

func (r row[V]) record(key string) Record[V] { return Record[V]{Key: key, Seq: r.seq, Value: r.value} }

type change struct {
	seq uint64
	key string
}

type table[V any] struct {
	// Invariant: unless broken, records equals the origin's table as of seq.
	seq     uint64
	records map[string]row[V]
	digest  uint64
	broken  bool
	// log names every key that changed after floor, in order.
	log   []change
	floor uint64

	// pulse is the origin's own uptime at the latest news of it. Only a higher
	// pulse is news, so nodes cannot keep a dead origin alive among themselves.
	pulse time.Duration
	// seen is when that was on our Elapsed clock, and heard on our Ran clock.
	seen, heard time.Duration
	// direct is when the origin itself last answered us, on our Elapsed clock.
	direct time.Duration
	lost   bool
	// working is set once the node is ready to take a share of any work.
	working bool
	// ended is set once the node is known to be in a later run.
	ended bool
}

// write stores or removes a row as part of the step that leads to seq, and
// returns the value it replaced.
func (t *table[V]) write(seq uint64, r Record[V]) *V {
	old, had := t.records[r.Key]
	if had {
		t.digest ^= hashRow(r.Key, old.seq)
	}
	if r.Value != nil {
		t.digest ^= hashRow(r.Key, r.Seq)
		t.records[r.Key] = row[V]{r.Seq, r.Value}
	} else {
		delete(t.records, r.Key)
	}
	t.log = append(t.log, change{seq, r.Key})
	if keep := max(minLog, len(t.records)); len(t.log) > 2*keep {
		cut := len(t.log) - keep
		t.floor = t.log[cut-1].seq
		t.log = slices.Clone(t.log[cut:])
	}
	return old.value
}

// since returns what takes a copy from seq to the present. The table may be written
// to during spend: the update is then to one moment, at which all rows had been read.
func (t *table[V]) since(seq uint64, spend func(int)) Update[V] {
	began := t.seq
	u := t.read(seq, spend)
	if u.Seq == began {
		return u
	}
	if u.Seq < began || began < t.floor { // The log does not say what changed meanwhile.
		return t.read(seq, func(int) {})
	}
	late := t.read(began, func(int) {}).Records
	outdated := make(map[string]bool, len(late))
	for _, r := range late {
		outdated[r.Key] = true
	}
	u.Records = slices.DeleteFunc(u.Records, func(r Record[V]) bool {
		spend(1)
		return outdated[r.Key]
	})
	for _, r := range late {
		if r.Value != nil || u.From != 0 {
			u.Records = append(u.Records, r)
		}
	}
	return u
}

// read is since without regard to what is written during spend.
func (t *table[V]) read(seq uint64, spend func(int)) (u Update[V]) {
	if seq == 0 || seq < t.floor {
		u.Records = make([]Record[V], 0, len(t.records)+len(t.records)/16) // With room for what comes meanwhile.
		for key, r := range t.records {
			u.Records = append(u.Records, r.record(key))
			spend(1)
		}
	} else {
		first, _ := slices.BinarySearchFunc(t.log, seq+1, func(c change, s uint64) int { return cmp.Compare(c.seq, s) })
		sent := map[string]bool{}
		u.From, u.Records = seq, make([]Record[V], 0, len(t.log)-first)
		for _, c := range t.log[first:] {
			if !sent[c.key] {
				sent[c.key] = true
				u.Records = append(u.Records, t.records[c.key].record(c.key))
			}
			spend(1)
		}
	}
	u.Seq, u.Digest = t.seq, t.digest
	return u
}
