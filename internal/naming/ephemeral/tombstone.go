package ephemeral

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// tombstoneLife outlasts every copy of a table that the tombstone could bury
	// a claim in.
	tombstoneLife = eviction.HoldLimit + 2*time.Minute
	// maxTombstones bounds this node's own; beyond it the oldest go early.
	maxTombstones = 250_000
)

// A grave is a tombstone in our own table.
type grave struct {
	site    *site
	key     string
	written time.Duration
}

// bury adds t to our tombstone for an address of a service.
func (r *Roll) bury(key catalog.ServiceKey, t Tombstone) {
	s := r.site(key, t.Addr)
	g := grave{site: s, key: r.newKey(), written: r.now.Ran}
	if s.past == nil {
		s.past = new(past)
	}
	if s.past.grave != nil {
		old, _ := r.graves.Remove(s.past.grave).(grave)
		g.key = old.key
	}
	s.past.grave = r.graves.PushBack(g)
	for _, earlier := range s.past.tombstones {
		if earlier.origin == r.self {
			t = t.merge(*earlier.Tombstone)
		}
	}
	r.replica.Put(g.key, &Record{Service: &s.key, Tombstone: &t})
}

func (r *Roll) expireTombstones() {
	frozen := r.Frozen()
	for r.graves.Len() > 0 {
		g, _ := r.graves.Front().Value.(grave)
		if r.graves.Len() <= maxTombstones && (frozen || r.now.Ran-g.written < tombstoneLife) {
			return
		}
		r.graves.Remove(g.site.past.grave)
		g.site.past.grave = nil
		r.replica.Put(g.key, nil)
		r.Spend(distro.ChangeWork)
	}
}
