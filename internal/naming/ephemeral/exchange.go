package ephemeral

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// journalLag is more than the journal is ever behind. Stamps that were issued
// in that time are not in it, so a restarted node starts above them.
const journalLag = 2 * time.Second

// News is what a node tells a reader, which is a peer or its own journal.
type News struct {
	From     distro.Origin           `json:"from"`
	Wall     time.Time               `json:"wall"`
	Stamp    clock.Stamp             `json:"stamp"`
	Freeze   Freeze                  `json:"freeze,omitzero"`
	Updates  []distro.Update[Record] `json:"updates"`
	Deferred []Deferred              `json:"deferred,omitempty"`
	// Decisions are for the journal alone, where they add to those of earlier saves.
	Decisions []Decision `json:"-"`
}

// Cursors says what this node has, for a request to a peer.
func (r *Registry) Cursors() []distro.Cursor { return r.replica.Cursors(r.now) }

// Position says how far this node has written its own table.
func (r *Registry) Position() distro.Cursor {
	return distro.Cursor{Origin: r.self, Seq: r.replica.Seq(r.self)}
}

// Reached reports whether this node has a table up to a Position.
func (r *Registry) Reached(position distro.Cursor) bool {
	return r.replica.Seq(position.Origin) >= position.Seq
}

// HasNews reports whether a reader that has cursors lacks any change.
func (r *Registry) HasNews(cursors []distro.Cursor) bool { return r.replica.HasNews(r.now, cursors) }

// News answers a reader that has cursors. It spends.
func (r *Registry) News(cursors []distro.Cursor) News {
	updates := r.updatesFor(cursors)
	r.freeze.Left = max(0, r.freezeEnds-r.now.Elapsed)
	return News{From: r.self, Wall: r.now.Wall, Stamp: r.Stamp(), Freeze: r.freeze, Updates: updates}
}

// Absorb merges a peer's answer. It spends, but neither Tick nor Absorb may run meanwhile.
func (r *Registry) Absorb(news News) {
	r.Stamper.Learn(r.now, string(news.From.Node), news.Wall)
	r.Stamper.Observe(news.Stamp)
	r.adoptFreeze(news.Freeze)
	r.replica.Absorb(r.now, news.From, news.Updates)
	r.longPause.caughtUp = r.longPause.caughtUp || news.Stamp > r.longPause.began.Add(eviction.HoldLimit)
}

// Restore starts the node from its journal, with every instance in it held.
// Tables that are too old to say anything about the present are left out, and
// outdated reports whether they had any instance.
func (r *Registry) Restore(journal News) (outdated bool) {
	r.Stamper.Observe(journal.Stamp.Add(journalLag))
	down := max(0, r.now.Wall.Sub(journal.Wall))
	journal.Freeze.Left -= down
	r.adoptFreeze(journal.Freeze)
	if down > eviction.HoldLimit {
		return slices.ContainsFunc(journal.Updates, func(u distro.Update[Record]) bool {
			return slices.ContainsFunc(u.Records, func(r distro.Record[Record]) bool { return r.Value != nil && r.Value.Claim != nil })
		})
	}
	for i := range journal.Updates {
		journal.Updates[i].Age += down
	}
	r.replica.Restore(r.now, journal.Updates)
	return false
}

// Deferred is an operator's change that a node took without a quorum. It travels
// in News until the log has it. This package does not read it: package naming does.
type Deferred struct {
	Node  peer.ID     `json:"node"`
	Stamp clock.Stamp `json:"stamp"`
	// Change is empty once a later decision in the log has overruled it.
	Change json.RawMessage `json:"change,omitempty"`
}

// Compare orders changes as they were made.
func (d Deferred) Compare(o Deferred) int {
	return cmp.Or(cmp.Compare(d.Stamp, o.Stamp), cmp.Compare(d.Node, o.Node))
}

// Size estimates the bytes that it takes in a message.
func (d Deferred) Size() int { return 64 + len(d.Change) }

// A Decision says when the log last changed each field of the edits of a place, which
// overrules what was deferred before. With no cluster, Enabled is for the address's drain.
type Decision struct {
	Service                   catalog.ServiceKey
	Place                     catalog.Place
	Enabled, Weight, Metadata clock.Stamp
}
