package ephemeral

import (
	"math"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Freeze stops all eviction, on every node, for d. A d of 0 ends a freeze.
func (r *Registry) Freeze(d time.Duration) {
	r.adoptFreeze(Freeze{Stamp: r.Stamp(), Left: d, Until: clock.StampOf(r.now.Wall).Add(d)})
}

// Frozen reports whether eviction is frozen.
func (r *Registry) Frozen() bool { return r.now.Elapsed < r.freezeEnds }

// FrozenUntil returns when the freeze ends, or the zero time if there is none.
func (r *Registry) FrozenUntil() time.Time {
	if !r.Frozen() {
		return time.Time{}
	}
	return r.freeze.Until.Time()
}

// setRetention keeps the tables of lost nodes for as long as a freeze lasts.
func (r *Registry) setRetention() {
	r.replica.Retention = eviction.HoldLimit
	if r.Frozen() {
		r.replica.Retention = math.MaxInt64
	}
}

// Release removes the held instances at an address, whichever node holds them,
// and reports whether there were any.
func (r *Registry) Release(by Publisher, key catalog.ServiceKey, addr catalog.Addr) bool {
	s := r.peek(key, addr)
	if s == nil {
		return false
	}
	t := Tombstone{Addr: addr}
	for _, e := range s.entries {
		if e.held() && e.visible() {
			t.Covers = max(t.Covers, e.Vouched)
		}
	}
	if t.Covers == 0 {
		return false
	}
	r.writeTombstone(key, t)
	r.record(timeline.Removed, key, addr, by, CauseReleased, message.NewDetail("naming.released"))
	return true
}

func (r *Registry) adoptFreeze(f Freeze) {
	if f.Stamp > r.freeze.Stamp {
		r.freeze, r.freezeEnds = f, r.now.Elapsed+f.Left
		r.setRetention()
	}
}
