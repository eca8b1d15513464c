package ephemeral

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// tombstoneLife outlasts every copy of a table that the tombstone could end
	// a claim in.
	tombstoneLife = eviction.HoldLimit + 2*time.Minute
	// maxTombstones bounds this node's own; beyond it the oldest go early.
	maxTombstones = 250_000
)

// An ownTombstone is one in this node's table.
type ownTombstone struct {
	endpoint *endpoint
	key      string
	written  time.Duration
}

// writeTombstone adds t to our tombstone for an address of a service.
func (r *Registry) writeTombstone(key catalog.ServiceKey, t Tombstone) {
	s := r.endpoint(key, t.Addr)
	g := ownTombstone{endpoint: s, key: r.newKey(), written: r.now.Ran}
	if s.tombstones == nil {
		s.tombstones = new(tombstoneSet)
	}
	if s.tombstones.own != nil {
		old, _ := r.ownTombstones.Remove(s.tombstones.own).(ownTombstone)
		g.key = old.key
	}
	s.tombstones.own = r.ownTombstones.PushBack(g)
	for _, earlier := range s.tombstones.all {
		if earlier.origin == r.self {
			t = t.merge(*earlier.Tombstone)
		}
	}
	r.replica.Put(g.key, &Record{Service: &s.key, Tombstone: &t})
}

func (r *Registry) expireTombstones() {
	frozen := r.Frozen()
	for r.ownTombstones.Len() > 0 {
		g, _ := r.ownTombstones.Front().Value.(ownTombstone)
		if r.ownTombstones.Len() <= maxTombstones && (frozen || r.now.Ran-g.written < tombstoneLife) {
			return
		}
		r.ownTombstones.Remove(g.endpoint.tombstones.own)
		g.endpoint.tombstones.own = nil
		r.replica.Put(g.key, nil)
		r.Spend(distro.ChangeWork)
	}
}
