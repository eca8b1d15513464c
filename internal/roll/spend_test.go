package roll_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/clock"
	"github.com/rollcall-registry/rollcall/internal/distro"
	"github.com/rollcall-registry/rollcall/internal/liveness"
	"github.com/rollcall-registry/rollcall/internal/registry"
	"github.com/rollcall-registry/rollcall/internal/roll"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// The instance falls silent and its port refuses. For each point in each tick at
// which others may run, one run has it come back there, and one freezes eviction.
func TestWhatHappensInTheMiddleOfATickCounts(t *testing.T) {
	key := registry.ServiceKey{Name: "orders"}
	instance := registry.Instance{Place: registry.Place{Addr: registry.Addr{IP: "127.0.0.1", Port: 1}}, Healthy: true, Enabled: true}
	by := roll.Publisher{Session: roll.BeatSession(instance.Addr)}
	for name, interrupt := range map[string]func(*roll.Roll){
		"beat":     func(r *roll.Roll) { r.Beat(by, key, instance.Addr, nil) },
		"register": func(r *roll.Roll) { r.RegisterBeating(by, key, instance) },
		"freeze":   func(r *roll.Roll) { r.Freeze(time.Hour) },
	} {
		point := 0
		for ; ; point++ {
			catalog, left := registry.NewCatalog(), point
			r := roll.New(distro.Origin{Node: "n1"}, catalog, timeline.RecorderFunc(func(timeline.Event) {}))
			now := clock.Instant{Wall: time.Unix(1e9, 0)}
			r.Advance(now)
			r.Warm()
			r.RegisterBeating(by, key, instance)
			listed := func() bool { return len(catalog.View(key).Instances) > 0 }
			var then *registry.View
			r.Spend = func(int) {
				if left--; left == -1 && listed() {
					interrupt(r)
					then = catalog.View(key)
				}
			}
			for listed() && then == nil {
				now = clock.Instant{Wall: now.Wall.Add(time.Second), Elapsed: now.Elapsed + time.Second, Ran: now.Ran + time.Second}
				r.Advance(now)
				for _, addr := range r.Tick() {
					r.Probed(addr, liveness.Refused)
				}
			}
			if then == nil {
				break
			}
			require.True(t, listed(), "%s at point %d", name, point)
			require.True(t, name == "freeze" || catalog.View(key).Instances[0].Healthy, "%s at point %d", name, point)
		}
		require.Greater(t, point, 20)
	}
}
