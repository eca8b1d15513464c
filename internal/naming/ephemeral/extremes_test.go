package ephemeral_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

func TestPauseBeyondTheHoldLimitKeepsThePeersInstances(t *testing.T) {
	w := newWorld(t, 18, 3)
	w.always("listed", w.add("orders", 2, connected, w.nodes[1]), (*node).healthy)
	w.nodes[0].freeze(20 * time.Minute)
	w.run(21 * time.Minute)
}

func TestPauseBeyondTheTombstonesBringsNothingBack(t *testing.T) {
	eachKind(t, "orders", func(_ *testing.T, w *world, beats bool) {
		all := w.add("orders", 12, beats, w.nodes[0])
		left, staying := all[:6], all[6:]
		w.nodes[0].freeze(20 * time.Minute)
		w.run(time.Minute)
		each(left, func(c *client) { c.want(false) })
		w.run(time.Minute)
		w.always("stays gone", left, func(n *node, c *client) bool { return n == w.nodes[0] || gone(n, c) })
		w.always("listed", staying, (*node).lists)
		w.until(20*time.Minute, "thaw", w.nodes[0].running)
		w.timeTo(5*second, left, gone)
		w.settle()
	})
}

func TestALongPauseOfEveryNodeEvictsNobody(t *testing.T) {
	w := newWorld(t, 25, 3)
	w.always("listed", w.add("orders", 6, beating, nil), (*node).healthy)
	for _, n := range w.nodes {
		n.freeze(20 * time.Minute)
	}
	w.run(21 * time.Minute)
}

func TestRestartWaitsForAnInstanceThatBeatsRarely(t *testing.T) {
	w := newWorld(t, 19, 1)
	c := w.enlist("orders", beating, nil)
	c.instance.Metadata = catalog.NewMetadata(map[string]string{
		"preserved.heart.beat.interval": "60000", "preserved.heart.beat.timeout": "120000", "preserved.ip.delete.timeout": "180000",
	})
	w.run(6 * second)
	w.silenceAfterBeat(c)
	w.nodes[0].stop()
	w.run(second)
	w.nodes[0].start()
	w.run(second)
	require.InDelta(t, 179, w.timeTo(4*time.Minute, w.clients, gone).Seconds(), 1)
}

func TestOutageIsHeldWhileProbesAreStillToCome(t *testing.T) {
	w := newWorld(t, 20, 1)
	all := w.add("orders", 6, connected, nil)
	w.always("listed", all, (*node).healthy)
	for _, c := range all {
		c.port = eviction.Unknown // As when the node is out of sockets, or has a long queue of probes.
	}
	w.firewall = true
	w.nodes[0].dropConnections(eviction.Closed)
	w.run(time.Minute)

	w.invariants = nil
	for _, c := range all {
		c.vanish(eviction.NoAnswer)
	}
	w.timeTo(2*second, all, gone)
}

func TestFreezeLastsItsTimeWhateverTheClocksDo(t *testing.T) {
	for _, step := range []time.Duration{-time.Hour, time.Hour} {
		w := newWorld(t, 21, 3)
		dead := w.add("orders", 1, connected, w.nodes[0])
		w.nodes[1].registry.Freeze(time.Minute)
		w.run(second)
		dead[0].kill(eviction.Refused)
		for _, n := range w.nodes {
			n.skew = step
		}
		w.run(second)
		w.nodes[0].crash(0)
		w.run(8 * second)
		w.nodes[0].start()
		require.InDelta(t, 50, w.timeTo(2*time.Minute, dead, gone).Seconds(), 2)
	}
}

func TestFreezeOutlivesARestart(t *testing.T) {
	w := newWorld(t, 22, 1)
	n := w.nodes[0]
	n.registry.Freeze(time.Minute)
	until := n.registry.FrozenUntil()
	n.crash(0)
	w.run(20 * second)
	n.start()
	require.Equal(t, until, n.registry.FrozenUntil())
	require.Equal(t, 40*second, w.until(time.Minute, "the freeze ends", func() bool { return !n.registry.Frozen() }))
}

func TestAnAddressInTwoClustersIsHeldInBoth(t *testing.T) {
	w := newWorld(t, 23, 1)
	c, n := w.add("orders", 1, connected, nil)[0], w.nodes[0]
	twin := c.instance
	twin.Cluster = "OTHER"
	n.registry.Register(c.conn.session, ephemeral.Publisher{Session: c.conn.id}, c.service, []catalog.Instance{c.instance, twin})
	c.kill(eviction.Accepted)
	w.run(9 * second)
	require.Len(t, ephemeral.Published(n.catalog, c.service).Instances, 2)
	w.timeTo(2*second, w.clients, gone)
}

// A list's time is a stamp, and SDKs drop a list whose time has not risen.
func TestSubscriberOfAFastNodeCanMoveToAnother(t *testing.T) {
	w := newWorld(t, 24, 3)
	w.nodes[0].skew = 5 * second
	w.run(3 * second)
	last := w.nodes[0].registry.Stamp()
	w.nodes[0].crash(0)
	w.run(second)
	require.Greater(t, w.nodes[1].registry.Stamp(), last.Add(time.Millisecond))
}

// BenchmarkMassLoss registers n instances, closes every connection and ticks
// until all are gone. The time per instance should not grow with n, except on
// one address, where each change looks at every claim.
func BenchmarkMassLoss(b *testing.B) {
	for _, shape := range []struct {
		name               string
		sizes              []int
		sessions, services bool
		addresses          bool
	}{
		{name: "one-session", sizes: []int{5000, 50_000}, services: true},
		{name: "one-service", sizes: []int{2000, 20_000}, sessions: true, addresses: true},
		{name: "one-address", sizes: []int{200, 2000}, sessions: true},
	} {
		for _, size := range shape.sizes {
			b.Run(fmt.Sprint(shape.name, "/", size), func(b *testing.B) {
				for b.Loop() {
					registerAndLose(b, size, shape.sessions, shape.services, shape.addresses)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/instance")
			})
		}
	}
}

// registerAndLose gives each instance a session, service or address of its own, as told.
func registerAndLose(b *testing.B, size int, ownSession, ownService, ownAddress bool) {
	w := newWorld(b, 1, 1)
	n, key := w.nodes[0], catalog.ServiceKey{Name: "orders"}
	instance := catalog.Instance{Place: catalog.Place{Addr: catalog.Addr{IP: "127.0.0.1"}}, Enabled: true}
	var sessions []*ephemeral.Session
	for i := range size {
		if i == 0 || ownSession {
			sessions = append(sessions, n.registry.Connect())
		}
		if ownService {
			key.Name = fmt.Sprint(i)
		}
		if ownAddress {
			instance.Port = i
		}
		n.registry.Register(sessions[len(sessions)-1], ephemeral.Publisher{Session: fmt.Sprint(len(sessions))}, key, []catalog.Instance{instance})
	}
	for _, s := range sessions {
		n.registry.Disconnect(s, eviction.Closed)
	}
	w.until(time.Minute, "all leave", func() bool { return n.registry.Counts().Addresses == 0 })
}
