package ephemeral

import (
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
)

// longPauseMatters is how long after a pause the peers have surely asked for news.
const longPauseMatters = time.Minute

// A longPause outlasted every hold. A peer that ran meanwhile has dropped our table,
// and soon the tombstones on it. We write those anew before it gets the table again,
// or instances that have left would return. A peer that was paused as well still has
// the table, and then nothing is tombstoned.
type longPause struct {
	// began is 0 if there was none, or once it has been dealt with.
	began clock.Stamp
	// caughtUp is set once we have a peer's news from after it. Before that a tombstone
	// would also hide the instances that have moved to other nodes.
	caughtUp bool
}

// updatesFor returns the tables for a reader that has cursors.
func (r *Registry) updatesFor(cursors []distro.Cursor) []distro.Update[Record] {
	ours := func(c distro.Cursor) bool { return c.Origin == r.self }
	// A reader without any table is the journal.
	if r.longPause.began != 0 && r.now.Ran-r.pauseEnded < longPauseMatters && len(cursors) > 0 && !slices.ContainsFunc(cursors, ours) {
		if !r.longPause.caughtUp {
			return nil
		}
		r.tombstoneUnheard(r.longPause.began)
		r.longPause = longPause{}
	}
	return r.replica.Updates(r.now, cursors)
}

// tombstoneUnheard ends our claims from before a pause, until their sessions are heard.
func (r *Registry) tombstoneUnheard(paused clock.Stamp) {
	var unheard []*entry
	for key, row := range r.replica.Rows(r.self) {
		if row.Claim == nil || row.Claim.Vouched > paused {
			continue
		}
		if e := r.peek(*row.Service, row.addr()).entry(r.self, key); e.session == nil || e.session.proved <= r.pauseEnded {
			unheard = append(unheard, e)
		}
	}
	for _, e := range unheard {
		r.amend(e, func(c *Claim) { c.Overdue = true })
		r.writeTombstone(e.endpoint.key, Tombstone{Addr: e.endpoint.addr, Covers: e.Vouched})
	}
}
