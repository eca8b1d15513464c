package distro

import (
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

// Cursor says how far a reader has one table.
type Cursor struct {
	Origin Origin `json:"origin"`
	// Seq is 0 to ask for the whole table.
	Seq uint64 `json:"seq"`
	// Linked is true if the reader gets the table from the origin itself.
	Linked bool `json:"linked,omitempty"`
}

// Update takes a copy of one table from sequence number From to Seq. With the
// two equal it is a heartbeat, and with From 0 it is the whole table.
type Update[V any] struct {
	Origin Origin `json:"origin"`
	From   uint64 `json:"from"`
	Seq    uint64 `json:"seq"`
	Digest uint64 `json:"digest"`
	// Pulse is the origin's uptime when it was last heard of, Age ago.
	Pulse   time.Duration `json:"pulse"`
	Age     time.Duration `json:"age,omitempty"`
	Ended   bool          `json:"ended,omitempty"`
	Working bool          `json:"working,omitempty"`

	Records []Record[V] `json:"records,omitempty"`
}

// Cursors says what this node has, for a request to a peer.
func (r *Replica[V]) Cursors(now clock.Instant) []Cursor {
	cursors := make([]Cursor, 0, len(r.tables))
	for _, origin := range r.origins {
		t := r.tables[origin]
		c := Cursor{Origin: origin, Seq: t.seq, Linked: r.linked(now, t)}
		if t.broken {
			c.Seq = 0
		}
		cursors = append(cursors, c)
	}
	return cursors
}

// offered reports whether a table is still passed on.
func (r *Replica[V]) offered(now clock.Instant, t *table[V]) bool {
	return t == r.own || !t.broken && now.Elapsed-t.seen <= r.Retention
}

// behind reports whether the reader needs rows of a table from us, and from
// which sequence number.
func (r *Replica[V]) behind(cursors []Cursor, origin Origin, t *table[V]) (from uint64, behind bool) {
	i := slices.IndexFunc(cursors, func(c Cursor) bool { return c.Origin == origin })
	if i < 0 {
		return 0, true
	}
	return cursors[i].Seq, cursors[i].Seq < t.seq && (t == r.own || !cursors[i].Linked)
}

// HasNews reports whether Updates would hold more than heartbeats.
func (r *Replica[V]) HasNews(now clock.Instant, cursors []Cursor) bool {
	for origin, t := range r.tables {
		if _, behind := r.behind(cursors, origin, t); behind && r.offered(now, t) {
			return true
		}
	}
	return false
}

// Updates returns one update for each table, for a reader that has cursors. It spends.
func (r *Replica[V]) Updates(now clock.Instant, cursors []Cursor) []Update[V] {
	r.own.pulse, r.own.seen = now.Elapsed, now.Elapsed
	updates := make([]Update[V], 0, len(r.origins))
	for _, origin := range r.origins {
		t := r.tables[origin]
		if t == nil || !r.offered(now, t) {
			continue
		}
		u := Update[V]{From: t.seq, Seq: t.seq, Digest: t.digest}
		if from, behind := r.behind(cursors, origin, t); behind {
			u = t.since(from, r.observer.Spend)
		}
		u.Origin, u.Pulse, u.Age, u.Ended, u.Working = origin, t.pulse, max(0, now.Elapsed-t.seen), t.ended, t.working
		updates = append(updates, u)
	}
	return updates
}

// Absorb merges the updates that the origin from answered with. They may be
// late, repeated or overtaken. It spends.
func (r *Replica[V]) Absorb(now clock.Instant, from Origin, updates []Update[V]) {
	for _, u := range updates {
		t := r.tableFor(now, u, u.Age > LostAfter)
		if t == nil {
			continue
		}
		r.merge(t, u)
		t.ended, t.working = t.ended || u.Ended, t.working || u.Working
		if u.Pulse > t.pulse {
			t.pulse, t.seen, t.heard = u.Pulse, now.Elapsed-u.Age, max(t.heard, now.Ran-u.Age)
			r.setLost(u.Origin, t, t.ended || t.lost && u.Age > LostAfter)
		}
		if u.Origin == from {
			t.direct = now.Elapsed
		}
		if t.ended {
			r.setLost(u.Origin, t, true)
		}
	}
}

// Restore takes the tables of a journal. All count as lost until heard from.
func (r *Replica[V]) Restore(now clock.Instant, tables []Update[V]) {
	for _, u := range tables {
		if t := r.tableFor(now, u, true); t != nil {
			r.merge(t, u)
		}
	}
}

// tableFor returns the copy that u belongs to, starting one if u can fill it.
func (r *Replica[V]) tableFor(now clock.Instant, u Update[V], lost bool) *table[V] {
	if u.Origin == r.self {
		return nil
	}
	t := r.tables[u.Origin]
	if t == nil && u.From == 0 && u.Age <= r.Retention {
		ended := u.Ended || u.Origin.Node == r.self.Node
		// heard starts now: a node that was not there counts that time against nobody.
		t = &table[V]{
			records: map[string]row[V]{}, pulse: u.Pulse, seen: now.Elapsed - u.Age, heard: now.Ran,
			direct: now.Elapsed - directFor, lost: lost || ended, ended: ended,
		}
		r.tables[u.Origin] = t
		at, _ := slices.BinarySearchFunc(r.origins, u.Origin, Origin.Compare)
		r.origins = slices.Insert(slices.Clone(r.origins), at, u.Origin)
	}
	return t
}
