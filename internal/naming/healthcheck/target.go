package healthcheck

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// A target is an instance that this node checks. When its check changes, a new
// target replaces it, so the results of two checks never add up.
type target struct {
	naming.Pair
	check catalog.Check

	// healthy is the stored state.
	healthy bool
	// against counts the latest results that all speak against healthy.
	against int
	pause   time.Duration
	dropped bool
	last    atomic.Pointer[sighting]
}

// A sighting is what a check saw, at a time on the Elapsed clock.
type sighting struct {
	detail message.Message
	at     time.Duration
}

// newTarget gives an instance time to open its port, and spreads the checks of
// instances that come together.
func newTarget(at naming.Pair, check catalog.Check, healthy bool) *target {
	return &target{Pair: at, check: check, healthy: healthy, pause: 2*time.Second + rand.N(3*time.Second)}
}

// judge takes in a result, and reports whether the stored health must change.
// That takes several results in a row, unless one is a certain failure.
func (t *target) judge(outcome Outcome, took time.Duration, switches naming.Switches) (change bool) {
	if outcome == Void {
		return false
	}
	p := switches.Pace(t.check.Type)
	shortest, longest := time.Duration(p.Shortest)*time.Millisecond, time.Duration(p.Longest)*time.Millisecond
	if outcome != Passed {
		took = longest
	}
	t.pause = min(max(time.Duration(p.Inertia*float64(t.pause)+(1-p.Inertia)*float64(took)), shortest), longest)

	if (outcome == Passed) == t.healthy {
		t.against = 0
		return false
	}
	t.against++
	return outcome == Failed || t.against >= switches.CheckTimes
}

// A wheel holds the targets that are waiting, by the tick at which they are
// due. It turns only while the node runs, so a pause makes no burst of checks.
type wheel struct {
	slots [naming.LongestPause/tick + 2][]*target
	now   int
}

func (w *wheel) add(t *target) {
	slot := &w.slots[(w.now+1+int(t.pause/tick))%len(w.slots)]
	*slot = append(*slot, t)
}

// turn moves on by one tick and returns the targets that are due.
func (w *wheel) turn() []*target {
	w.now = (w.now + 1) % len(w.slots)
	due := w.slots[w.now]
	w.slots[w.now] = nil
	return due
}
