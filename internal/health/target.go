package health

import (
	"math/rand/v2"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

// A pace bounds the pause between two checks. The pause drifts down to the
// shortest while checks pass and up to the longest while they do not.
type pace struct {
	shortest, longest time.Duration
	// inertia is the share of the last pause in the next.
	inertia float64
}

// paces are Nacos's.
var paces = map[registry.CheckType]pace{
	registry.CheckTCP:   {time.Second, 5 * time.Second, 0.75},
	registry.CheckHTTP:  {500 * time.Millisecond, 5 * time.Second, 0.85},
	registry.CheckMySQL: {2 * time.Second, 3 * time.Second, 0.65},
}

// A target is an instance that this node checks. When its check changes, a new
// target replaces it, so the results of two checks never add up.
type target struct {
	naming.Pair
	check registry.Check

	// healthy is the stored state.
	healthy bool
	// against counts the latest results that all speak against healthy.
	against int
	pause   time.Duration
	dropped bool
}

// newTarget gives an instance time to open its port, and spreads the checks of
// instances that come together.
func newTarget(at naming.Pair, check registry.Check, healthy bool) *target {
	return &target{Pair: at, check: check, healthy: healthy, pause: 2*time.Second + rand.N(3*time.Second)}
}

// judge takes in a result, and reports whether the stored health must change.
// That takes inARow results, unless one is a certain failure.
func (t *target) judge(outcome Outcome, took time.Duration, inARow int) (change bool) {
	if outcome == Void {
		return false
	}
	p := paces[t.check.Type]
	if outcome != Passed {
		took = p.longest
	}
	t.pause = min(max(time.Duration(p.inertia*float64(t.pause)+(1-p.inertia)*float64(took)), p.shortest), p.longest)

	if (outcome == Passed) == t.healthy {
		t.against = 0
		return false
	}
	t.against++
	return outcome == Failed || t.against >= inARow
}

// A wheel holds the targets that are waiting, by the tick at which they are
// due. It turns only while the node runs, so a pause makes no burst of checks.
type wheel struct {
	slots [64][]*target // They span more than the longest pause.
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
