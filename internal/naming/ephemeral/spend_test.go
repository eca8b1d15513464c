package ephemeral_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// The instance falls silent and its port refuses. For each point in each tick at
// which others may run, one run has it come back there, and one freezes eviction.
func TestWhatHappensInTheMiddleOfATickCounts(t *testing.T) {
	key := catalog.ServiceKey{Name: "orders"}
	instance := catalog.Instance{Place: catalog.Place{Addr: catalog.Addr{IP: "127.0.0.1", Port: 1}}, Healthy: true, Enabled: true}
	by := ephemeral.Publisher{Session: ephemeral.BeatSession(instance.Addr)}
	for name, interrupt := range map[string]func(*ephemeral.Registry){
		"beat":     func(r *ephemeral.Registry) { r.Beat(by, key, instance.Addr, nil) },
		"register": func(r *ephemeral.Registry) { r.RegisterBeating(by, key, instance) },
		"freeze":   func(r *ephemeral.Registry) { r.Freeze(time.Hour) },
	} {
		point := 0
		for ; ; point++ {
			services, left := catalog.NewCatalog(), point
			r := ephemeral.New(distro.Origin{Node: "n1"}, services, timeline.RecorderFunc(func(timeline.Event) {}))
			now := clock.Instant{Wall: time.Unix(1e9, 0)}
			r.Advance(now)
			r.Warm()
			r.RegisterBeating(by, key, instance)
			listed := func() bool { return len(ephemeral.Published(services, key).Instances) > 0 }
			var then *catalog.View
			r.Spend = func(int) {
				if left--; left == -1 && listed() {
					interrupt(r)
					then = ephemeral.Published(services, key)
				}
			}
			for listed() && then == nil {
				now = clock.Instant{Wall: now.Wall.Add(time.Second), Elapsed: now.Elapsed + time.Second, Ran: now.Ran + time.Second}
				r.Advance(now)
				for _, addr := range r.Tick() {
					r.Probed(addr, eviction.Refused)
				}
			}
			if then == nil {
				break
			}
			require.True(t, listed(), "%s at point %d", name, point)
			require.True(t, name == "freeze" || ephemeral.Published(services, key).Instances[0].Healthy, "%s at point %d", name, point)
		}
		require.Greater(t, point, 20)
	}
}
