package distro

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	// Heartbeat is the longest that a node waits for news before it answers.
	Heartbeat = 500 * time.Millisecond
	// directFor is how long an answer proves that a link works. After that we
	// also take the origin's changes from third nodes.
	directFor = 3 * Heartbeat
	// LostAfter is the time without news, on any path, after which an origin is lost.
	LostAfter = 4 * time.Second
	// dropAfter is how long a table is kept once it is no longer passed on, so
	// that no node gets back from another what it has just dropped.
	dropAfter = time.Minute
)

// Observer hears of each change to any table, the node's own included.
type Observer[V any] interface {
	// Changed reports a row; old is nil if it is new, and value if it is gone.
	Changed(origin Origin, key string, old, value *V)
	// Presence reports that an origin is lost, or is heard from again.
	Presence(origin Origin, lost bool)
	// Spend is told of the work done in a long loop. It may let any method of the
	// replica run before it returns, except Tick, Absorb and Restore during one of those.
	Spend(items int)
	// Group returns a comparable value. Of the changes that one update brings, those
	// to the rows of a group are reported without a Spend between them.
	Group(value *V) any
}

// Replica is one node's own table and its copies of the others. It is not safe
// for concurrent use.
type Replica[V any] struct {
	self   Origin
	own    *table[V]
	tables map[Origin]*table[V]
	// origins are the keys of tables, in order. It is replaced, never changed in place.
	origins  []Origin
	observer Observer[V]
	// Retention is how long the table of a lost origin is passed on.
	Retention time.Duration
}

// NewReplica returns a replica with an empty table of its own.
func NewReplica[V any](self Origin, retention time.Duration, observer Observer[V]) *Replica[V] {
	own := &table[V]{seq: 1, floor: 1, records: map[string]row[V]{}}
	return &Replica[V]{
		self: self, own: own, tables: map[Origin]*table[V]{self: own}, origins: []Origin{self},
		observer: observer, Retention: retention,
	}
}

// Put writes a row of the node's own table; a nil value removes it.
func (r *Replica[V]) Put(key string, value *V) {
	r.own.seq++
	if old := r.own.write(r.own.seq, Record[V]{Key: key, Seq: r.own.seq, Value: value}); old != nil || value != nil {
		r.observer.Changed(r.self, key, old, value)
	}
}

// Tick notices origins that are no longer heard, and drops those lost for too long.
func (r *Replica[V]) Tick(now clock.Instant) {
	for _, origin := range r.origins {
		t := r.tables[origin]
		if t != r.own && now.Ran-t.heard > LostAfter {
			r.setLost(origin, t, true)
		}
		// Only a lost one goes: after a long pause of our own, every copy is old.
		if t.lost && now.Elapsed-t.seen-dropAfter > r.Retention {
			r.replace(origin, t, Update[V]{})
			delete(r.tables, origin)
			r.origins = slices.DeleteFunc(slices.Clone(r.origins), func(o Origin) bool { return o == origin })
		}
	}
}

func (r *Replica[V]) setLost(origin Origin, t *table[V], lost bool) {
	if t.lost != lost {
		t.lost = lost
		r.observer.Presence(origin, lost)
	}
}

// Lost reports whether an origin is not heard or has ended, and when it was last
// heard of on this node's Ran clock.
func (r *Replica[V]) Lost(origin Origin) (lost bool, heard time.Duration) {
	t := r.tables[origin]
	return t.lost, t.heard
}

// Seq returns how far this node has an origin's table, or 0.
func (r *Replica[V]) Seq(origin Origin) uint64 {
	if t := r.tables[origin]; t != nil {
		return t.seq
	}
	return 0
}

// Rows yields the rows of an origin's table, in no order.
func (r *Replica[V]) Rows(origin Origin) iter.Seq2[string, *V] {
	return func(yield func(string, *V) bool) {
		for key, row := range r.tables[origin].records {
			if !yield(key, row.value) {
				return
			}
		}
	}
}

// Begin tells the others that this node is ready to take a share of any work.
func (r *Replica[V]) Begin() { r.own.working = true }

// Present returns this node, and those that have begun and are heard from on any path.
func (r *Replica[V]) Present() []peer.ID {
	return r.nodes(func(t *table[V]) bool { return t == r.own || t.working && !t.lost })
}

// Linked returns the nodes that answer this one directly, this one included.
func (r *Replica[V]) Linked(now clock.Instant) []peer.ID {
	return r.nodes(func(t *table[V]) bool { return r.linked(now, t) })
}

func (r *Replica[V]) linked(now clock.Instant, t *table[V]) bool {
	return t == r.own || !t.lost && now.Elapsed-t.direct < directFor
}

func (r *Replica[V]) nodes(keep func(*table[V]) bool) []peer.ID {
	nodes := make([]peer.ID, 0, len(r.origins))
	for _, origin := range r.origins {
		if keep(r.tables[origin]) {
			nodes = append(nodes, origin.Node)
		}
	}
	return slices.Compact(nodes)
}

// Rendezvous picks the node that is responsible for key. When a node comes or
// goes, only the keys that it wins move.
func Rendezvous(nodes []peer.ID, key string) peer.ID {
	if len(nodes) == 1 {
		return nodes[0]
	}
	var winner peer.ID
	var best uint64
	for _, node := range nodes {
		sum := sha256.Sum256([]byte(string(node) + "\x00" + key))
		if score := binary.BigEndian.Uint64(sum[:]); score >= best {
			winner, best = node, score
		}
	}
	return winner
}
