package ephemeral_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const second = time.Second

// timeTo runs the world until is holds for the clients on every node.
func (w *world) timeTo(limit time.Duration, clients []*client, is func(*node, *client) bool) time.Duration {
	w.t.Helper()
	return w.until(limit, "waiting", func() bool { return w.everywhere(clients, is) })
}

func unhealthy(n *node, c *client) bool { return !n.healthy(c) }

// silenceAfterBeat stops a client right after its next sign of life.
func (w *world) silenceAfterBeat(c *client) {
	w.run(c.next - w.now)
	c.silent = true
}

func (w *world) count(kind timeline.Kind, cause string) int {
	return len(slices.DeleteFunc(slices.Clone(w.events), func(e timeline.Event) bool { return e.Kind != kind || e.Cause != cause }))
}

func TestOwnPauseCountsAgainstNobody(t *testing.T) {
	w := newWorld(t, 1, 1)
	all := w.add("orders", 20, beating, nil)
	w.always("healthy", all[1:], (*node).healthy)
	w.nodes[0].freeze(45 * second)
	w.run(55 * second)
	require.True(t, w.nodes[0].healthy(all[0]))
	require.Equal(t, 1, w.count(timeline.NodePaused, ""))

	w.silenceAfterBeat(all[0])
	toUnhealthy := w.timeTo(time.Minute, all[:1], unhealthy)
	require.Equal(t, 15*second, toUnhealthy)
	require.Equal(t, 30*second, toUnhealthy+w.timeTo(time.Minute, all[:1], gone))
	require.Equal(t, 1, w.count(timeline.Removed, string(eviction.Silence)))
}

func TestOperatorsScheduleComesBeforeTheInstancesOwn(t *testing.T) {
	w := newWorld(t, 1, 1)
	c := w.enlist("orders", beating, nil)
	c.instance.Metadata = catalog.NewMetadata(map[string]string{"preserved.heart.beat.timeout": "8000", "preserved.ip.delete.timeout": "9000"})
	w.run(6 * second)
	w.nodes[0].catalog.SetEdit(c.service, c.instance.Place, catalog.Edit{Metadata: map[string]string{"preserved.ip.delete.timeout": "50000"}})
	w.silenceAfterBeat(c)
	require.Equal(t, 8*second, w.timeTo(time.Minute, w.clients, unhealthy))
	require.Equal(t, 42*second, w.timeTo(time.Minute, w.clients, gone))
}

func TestBalancerDropsEveryConnection(t *testing.T) {
	for _, spread := range []time.Duration{0, second} {
		w := newWorld(t, 2, 3)
		w.add("orders", 9, connected, nil)
		w.add("single", 1, connected, nil)
		w.always("listed", w.clients, (*node).healthy)
		for _, n := range w.nodes {
			n.dropConnections(eviction.Closed)
			w.run(spread)
		}
		w.settle()
		require.GreaterOrEqual(t, w.count(timeline.Registered, ephemeral.CauseRegistered), 20, "each registered again")
	}
}

func TestBalancerStaysDownBeyondTheReplayTime(t *testing.T) {
	w := newWorld(t, 2, 3)
	w.always("listed", w.add("orders", 6, connected, nil), (*node).healthy)
	w.firewall = true
	for _, n := range w.nodes {
		n.dropConnections(eviction.Closed)
	}
	w.run(3 * time.Minute)
	w.firewall = false
	w.settle()
}

func TestKilledPodsLeave(t *testing.T) {
	for name, c := range map[string]struct {
		pods     int
		port     eviction.Answer
		min, max time.Duration
	}{
		"a thousand that refuse":         {1000, eviction.Refused, 0, second},
		"three that do not answer":       {3, eviction.NoAnswer, 9 * second, 10500 * time.Millisecond},
		"one that does not answer":       {1, eviction.NoAnswer, 0, second},
		"one that closed and still runs": {1, eviction.Responded, 9 * second, 10500 * time.Millisecond},
		"one whose sidecar lives on":     {1, eviction.Intercepted, 0, second},
		"three whose sidecars live on":   {3, eviction.Intercepted, 9 * second, 10500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 3, 3)
			pods := w.add("orders", c.pods, connected, nil)
			for _, pod := range pods {
				pod.kill(c.port)
			}
			require.GreaterOrEqual(t, w.timeTo(c.max, pods, gone), c.min)
			require.Equal(t, c.pods, w.count(timeline.Removed, string(eviction.Closed)), "only the responsible node reports a removal")
		})
	}
}

func TestOnlyProviderThroughRestarts(t *testing.T) {
	w := newWorld(t, 4, 3)
	provider := w.add("orders", 1, connected, w.nodes[0])
	w.always("listed", provider, (*node).healthy)
	for _, end := range []func(*node){(*node).stop, func(n *node) { n.crash(900 * time.Millisecond) }} {
		for _, n := range w.nodes {
			end(n)
			w.run(7 * second)
			n.start()
			w.run(3 * second)
		}
	}
	w.invariants = nil
	provider[0].kill(eviction.Refused)
	w.timeTo(2*second, provider, gone)
}

func TestNodeAndProviderFreezeTogether(t *testing.T) {
	w := newWorld(t, 5, 3)
	providers := w.add("orders", 2, connected, w.nodes[0])
	live, frozen := providers[:1], providers[1:]
	w.always("the live one", live, (*node).healthy)
	w.nodes[0].freeze(2 * time.Minute)
	frozen[0].freeze()
	require.InDelta(t, 20, w.timeTo(time.Minute, frozen, gone).Seconds(), 1)

	w.always("stays gone", frozen, func(n *node, c *client) bool { return n == w.nodes[0] || gone(n, c) })
	w.until(2*time.Minute, "thaw", w.nodes[0].running)
	w.timeTo(second, frozen, gone)
	w.always("stays gone on the pauseEnded node", frozen, gone)
	w.settle()
}

func TestPowerLossOfUpToHalfIsBelieved(t *testing.T) {
	for _, dead := range []int{4, 6} {
		for beats, limit := range map[bool]time.Duration{beating: 30500 * time.Millisecond, connected: 25500 * time.Millisecond} {
			w := newWorld(t, 6, 3)
			all := w.add("orders", 12, beats, nil)
			w.always("the rest", all[dead:], (*node).healthy)
			for _, c := range all[:dead] {
				c.vanish(eviction.NoAnswer)
			}
			w.timeTo(limit, all[:dead], gone)
		}
	}
}

func TestFirewallDropsAllBeats(t *testing.T) {
	for _, filter := range []filter{open, dropping, rejecting, sidecar} {
		w := newWorld(t, 7, 3)
		w.add("orders", 12, beating, nil)
		w.add("single", 1, beating, nil)
		w.always("served unchanged", w.clients, (*node).healthy)
		w.firewall, w.filter = true, filter
		w.run(5 * time.Minute)
		alerts := 0
		for _, n := range w.nodes {
			alerts += n.registry.Counts().Common
			require.Len(t, n.registry.Holds(), 13)
		}
		require.Equal(t, 13, alerts)
		w.firewall, w.filter = false, open
		w.settle()
		require.Equal(t, 13, w.count(timeline.HoldEnded, string(eviction.Silence)))
	}
}

func TestEveryHoldEnds(t *testing.T) {
	for name, cause := range map[string]func(*world){
		"silence":   func(*world) {},
		"lost node": func(w *world) { w.nodes[0].crash(0) },
		"crash loop": func(w *world) {
			for i := range 40 {
				w.after(time.Duration(i)*30*second, w.bounce)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 8, 3)
			all := w.add("orders", 6, connected, w.nodes[0])
			for _, c := range all {
				c.vanish(eviction.Accepted)
			}
			cause(w)
			require.Greater(t, w.timeTo(eviction.HoldLimit+2*time.Minute, all, gone), 14*time.Minute)
			w.always("stays gone", all, gone)
			w.run(20 * time.Minute)
			for _, n := range w.nodes[1:] {
				require.Zero(t, n.registry.Counts(), "nothing is left over")
			}
		})
	}
}

func TestPausingProviderIsRemovedAndReturns(t *testing.T) {
	w := newWorld(t, 9, 3)
	flapper := w.add("orders", 5, beating, nil)[:1]
	for range 3 {
		flapper[0].silent = true
		w.run(40 * second)
		require.True(t, w.everywhere(flapper, gone))
		flapper[0].silent = false
		w.timeTo(second, flapper, (*node).healthy)
		w.run(2 * time.Minute)
	}
}

func TestOneWayCutAndAJoiningNode(t *testing.T) {
	w := newWorld(t, 10, 3)
	w.always("healthy", w.add("orders", 30, beating, w.nodes[2]), (*node).healthy)
	w.cut[2][1] = true
	w.run(2 * time.Minute)
	w.nodes = append(w.nodes, &node{w: w, index: 3})
	w.nodes[3].start()
	w.run(time.Minute)
	require.True(t, w.nodes[3].serving())
}

func TestRepeatedRegistrationNeverShrinksTheList(t *testing.T) {
	w := newWorld(t, 11, 3)
	w.add("orders", 1, connected, w.nodes[0])
	w.add("orders", 1, beating, w.nodes[0])
	w.always("listed", w.clients, (*node).healthy)
	for _, c := range w.clients {
		c.want(true)
	}
	w.run(4 * time.Minute)
}

func TestHealedPartitionDoesNotOverrideLiveSessions(t *testing.T) {
	w := newWorld(t, 12, 3)
	remote := w.add("orders", 1, connected, w.nodes[1])
	w.add("orders", 3, connected, w.nodes[0])
	w.always("listed where it is heard", remote, func(n *node, c *client) bool { return n == w.nodes[0] || n.healthy(c) })
	w.isolate(w.nodes[0], true)
	w.run(time.Minute)
	require.False(t, w.nodes[0].lists(remote[0]))
	w.isolate(w.nodes[0], false)
	w.timeTo(10*second, remote, (*node).healthy)
}

func TestTwoSessionsClaimOneAddress(t *testing.T) {
	w := newWorld(t, 13, 3)
	first := w.add("orders", 1, connected, w.nodes[0])[0]
	second := w.enlist("orders", connected, w.nodes[1])
	second.instance.Place, second.instance.Weight = first.instance.Place, 7
	weighs := func(weight float64) func(*node, *client) bool {
		return func(n *node, c *client) bool {
			return ephemeral.Published(n.catalog, c.service).Instances[0].Weight == weight
		}
	}
	w.always("listed once", w.clients, (*node).healthy)
	w.timeTo(time.Minute, w.clients, weighs(7))
	second.want(false)
	w.timeTo(time.Minute, w.clients, weighs(1))
	w.run(time.Minute)
}

func TestNewUserOfAnAddressEndsItsOtherHolds(t *testing.T) {
	w := newWorld(t, 14, 3)
	old := w.add("orders", 3, beating, nil)
	for _, c := range old {
		c.vanish(eviction.Accepted)
	}
	w.run(time.Minute)
	w.enlist("billing", connected, nil).instance.Place = old[0].instance.Place
	require.Greater(t, w.timeTo(20*second, old[:1], gone), 10*second)
	require.True(t, w.everywhere(old[1:], (*node).lists))
}

func TestFreezeAndRelease(t *testing.T) {
	w := newWorld(t, 15, 3)
	dead := w.add("orders", 2, connected, w.nodes[0])
	w.nodes[1].registry.Freeze(30 * time.Minute)
	w.run(second)
	for _, c := range dead {
		c.kill(eviction.Refused)
	}
	w.nodes[0].crash(0)
	w.run(25 * time.Minute)
	require.True(t, w.everywhere(dead, (*node).healthy))

	require.True(t, w.nodes[2].registry.Release(ephemeral.Publisher{User: "ann"}, dead[0].service, dead[0].instance.Addr))
	w.timeTo(second, dead[:1], gone)
	require.True(t, w.everywhere(dead[1:], (*node).healthy))
	require.Greater(t, w.timeTo(6*time.Minute, dead, gone), 4*time.Minute)
}

func TestOldJournalIsIgnored(t *testing.T) {
	w := newWorld(t, 16, 1)
	dead := w.add("orders", 3, connected, nil)
	w.nodes[0].crash(0)
	for _, c := range dead {
		c.vanish(eviction.Accepted)
	}
	w.run(16 * time.Minute)
	w.nodes[0].start()
	require.Empty(t, w.nodes[0].registry.AllClaims())
}

func TestDrainEndsWithItsProcessOnly(t *testing.T) {
	for name, end := range map[string]func(*client){
		"deregistration": func(c *client) { c.want(false); c.w.after(2*second, func() { c.want(true) }) },
		"kill":           func(c *client) { c.kill(eviction.Refused); c.w.after(3*second, c.revive) },
	} {
		for _, beats := range []bool{beating, connected} {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, 17, 3)
				drained := w.add("orders", 1, beats, w.nodes[0])
				drain := catalog.Drain{Stamp: w.nodes[1].registry.Stamp()}
				for _, n := range w.nodes {
					n.registry.SetDrain(drained[0].service, drained[0].instance.Addr, &drain)
				}
				w.always("drained", drained, gone)
				for range 2 {
					w.nodes[0].dropConnections(eviction.Closed)
					w.run(20 * second)
				}
				w.invariants = nil
				end(drained[0])
				w.run(second)
				require.True(t, w.everywhere(drained, gone), "the dying process is not listed")
				w.timeTo(12*second, drained, (*node).healthy)
			})
		}
	}
}
