package ephemeral_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// eachKind runs a test for instances that beat and for those with a connection.
func eachKind(t *testing.T, name string, test func(t *testing.T, w *world, beats bool)) {
	for _, beats := range []bool{beating, connected} {
		t.Run(fmt.Sprint(name, ",beats=", beats), func(t *testing.T) { test(t, newWorld(t, 30, 3), beats) })
	}
}

// addKnown is add, and then waits until the controls have been taken.
func (w *world) addKnown(service string, n int, beats bool) []*client {
	added := w.add(service, n, beats, nil)
	w.run(6 * second)
	return added
}

func each(clients []*client, do func(*client)) {
	for _, c := range clients {
		do(c)
	}
}

// cutOff silences a client whose server goes on running.
func (c *client) cutOff() { c.silent = true }

var silentDeaths = map[string]func(*client){
	"host lost": (*client).loseHost,
	"frozen":    (*client).freeze,
	"refusing":  func(c *client) { c.vanish(eviction.Refused) },
}

func TestTheDeadMajorityGoesWhenNewcomersRegister(t *testing.T) {
	for _, f := range []filter{open, dropping, rejecting, sidecar} {
		for name, death := range silentDeaths {
			for _, lead := range []time.Duration{0, 20 * second} {
				eachKind(t, fmt.Sprint(name, ",", f, ",lead=", lead), func(_ *testing.T, w *world, beats bool) {
					w.filter = f
					old := w.addKnown("orders", 9, beats)
					w.run(10 * second)
					fresh := []*client{old[0].replace(), old[1].replace()}
					w.run(lead)
					each(old, death)
					w.timeTo(deadLimit, old, gone)
					w.timeTo(0, fresh, (*node).healthy)
				})
			}
		}
	}
}

func TestTheDeadGoBesideNewcomersThoughNoControlWasTaken(t *testing.T) {
	for _, port := range []eviction.Answer{eviction.Responded, eviction.Accepted, eviction.Refused, eviction.NoAnswer} {
		for name, death := range silentDeaths {
			eachKind(t, fmt.Sprint(name, ",port=", port), func(_ *testing.T, w *world, beats bool) {
				start := func(n int) (started []*client) {
					for range n {
						c := w.enlist("orders", beats, nil)
						c.port, c.next, started = port, 0, append(started, c)
					}
					w.until(5*second, "registration", func() bool { return w.everywhere(started, (*node).lists) })
					return started
				}
				old := start(5)
				each(old, death)
				died := w.now
				w.always("the new", start(2), (*node).healthy)
				w.timeTo(deadLimit-(w.now-died), old, gone)
			})
		}
	}
}

func TestAllButOneDieWhileTheClusterIsHeard(t *testing.T) {
	for name, death := range silentDeaths {
		eachKind(t, name, func(_ *testing.T, w *world, beats bool) {
			w.add("billing", 12, beats, nil)
			all := w.addKnown("orders", 10, beats)
			w.always("the live one", all[:1], (*node).healthy)
			each(all[1:], death)
			w.timeTo(31*second, all[1:], gone)
		})
	}
}

func TestARegistryThatHearsFewDoubtsItself(t *testing.T) {
	eachKind(t, "cut off both ways", func(_ *testing.T, w *world, beats bool) {
		all := w.addKnown("orders", 10, beats)
		w.always("held", all, (*node).healthy)
		each(all[1:], (*client).loseHost)
		w.run(5 * time.Minute)
		each(all[1:], func(c *client) { w.sometime(5*second, c.revive) })
		w.settle()
	})
	eachKind(t, "but knows a frozen process", func(_ *testing.T, w *world, beats bool) {
		all := w.addKnown("orders", 10, beats)
		each(all[1:], (*client).freeze)
		w.timeTo(31*second, all[1:], gone)
	})
}

func TestSilentInstancesThatRunAreHeldBesideNewcomers(t *testing.T) {
	eachKind(t, "open", func(_ *testing.T, w *world, beats bool) {
		old := w.addKnown("orders", 5, beats)
		w.always("held", old, (*node).healthy)
		each(old, (*client).cutOff)
		w.add("orders", 2, beats, nil)
		w.run(5 * time.Minute)
	})
}

func TestACommonLossIsHeldWhereProbesTellNothing(t *testing.T) {
	for _, f := range []filter{dropping, rejecting, sidecar} {
		for _, raised := range []string{"before", "since"} {
			eachKind(t, fmt.Sprint(f, ",", raised), func(_ *testing.T, w *world, beats bool) {
				if raised == "before" {
					w.filter = f
				}
				w.add("billing", 12, beats, nil)
				all := w.addKnown("orders", 6, beats)
				w.always("held", all, (*node).healthy)
				w.filter = f
				each(all[2:], (*client).cutOff)
				w.run(5 * time.Minute)
			})
		}
	}
}

func TestABalancerStaysDownBehindAFirewall(t *testing.T) {
	for _, f := range []filter{dropping, rejecting, sidecar} {
		w := newWorld(t, 31, 1)
		w.filter = f
		w.always("held", w.addKnown("orders", 6, connected), (*node).healthy)
		w.firewall = true
		w.nodes[0].dropConnections(eviction.Closed)
		w.run(3 * time.Minute)
		w.firewall = false
		w.settle()
	}
}

func TestTheDeadGoFromAmongTheCutOff(t *testing.T) {
	for name, death := range silentDeaths {
		eachKind(t, name, func(_ *testing.T, w *world, beats bool) {
			all := w.addKnown("orders", 4, beats)
			w.always("those that run", all[2:], (*node).healthy)
			w.firewall = true
			each(all[:2], death)
			w.timeTo(deadLimit, all[:2], gone)
			w.run(2 * time.Minute)
		})
	}
}

// The seeds vary which of them is missed first.
func TestTheCutOffStayHeldWhenTheirDeadSiblingsGo(t *testing.T) {
	for seed := range uint64(12) {
		for live := range 2 {
			t.Run(fmt.Sprint("seed=", seed, ",live=", live), func(t *testing.T) {
				w := newWorld(t, seed, 3)
				all := w.addKnown("orders", 5+live, seed%4 == 0)
				frozen, cutOff := all[:3], all[3:5]
				w.always("those that run", all[3:], (*node).healthy)
				each(cutOff, (*client).cutOff)
				each(frozen, (*client).freeze)
				w.timeTo(deadLimit, frozen, gone)
				w.run(time.Minute)

				w.invariants = nil
				each(cutOff, (*client).crash)
				w.timeTo(deadLimit, cutOff, gone)
			})
		}
	}
}

func TestAServerThatNeverRespondsIsNotTakenForFrozen(t *testing.T) {
	w := newWorld(t, 32, 3)
	for range 6 {
		w.enlist("orders", beating, nil).port = eviction.Accepted
	}
	w.run(15 * second)
	w.always("held", w.clients, (*node).healthy)
	each(w.clients[1:], (*client).cutOff)
	w.run(2 * time.Minute)
}

func TestAServerThatListensLateGetsItsControl(t *testing.T) {
	w := newWorld(t, 33, 3)
	for range 4 {
		w.enlist("orders", beating, nil).port = eviction.Refused
	}
	w.run(15 * second)
	each(w.clients, func(c *client) { c.port = eviction.Responded })
	w.run(time.Minute)
	each(w.clients, (*client).crash)
	w.timeTo(21*second, w.clients, gone)
}

func TestHealthyInstancesAreProbedSeldomAndSlowly(t *testing.T) {
	w := newWorld(t, 34, 1)
	n := w.nodes[0]
	const size = 1000
	for range size {
		w.enlist("orders", beating, n).next = 0
	}
	w.run(5 * second)
	require.InDelta(t, 500, w.probes, 10, "a hundred a second")
	w.run(10 * second)
	require.Equal(t, size, w.probes, "one each")

	written := n.registry.Position()
	w.run(16 * time.Minute)
	require.Equal(t, 2*size, w.probes, "and again after a quarter of an hour")
	require.Equal(t, written, n.registry.Position(), "an unchanged control is not replicated")
}

// drain drains a client on every node.
func (w *world) drain(c *client) {
	d := catalog.Drain{Stamp: w.nodes[0].registry.Stamp()}
	for _, n := range w.nodes {
		n.registry.SetDrain(c.service, c.instance.Addr, &d)
	}
	w.run(2 * second)
}

func TestADrainOutlastsAReconnectWhereProbesTellNothing(t *testing.T) {
	for _, f := range []filter{dropping, rejecting, sidecar} {
		w := newWorld(t, 35, 3)
		w.filter = f
		drained := w.addKnown("orders", 1, connected)
		w.drain(drained[0])
		w.always("drained", drained, gone)
		for range 3 {
			drained[0].kill(eviction.Responded)
			w.run(3 * second)
			drained[0].revive()
			w.run(20 * second)
			require.Len(t, w.nodes[0].registry.AllClaims(), 1)
		}
	}
}

func TestADrainOutlastsAFirewallThatIsRaisedLater(t *testing.T) {
	w := newWorld(t, 36, 3)
	drained := w.addKnown("orders", 1, connected)
	w.drain(drained[0])
	w.always("drained", drained, gone)
	w.filter = dropping
	w.run(20 * second)
	drained[0].hangUp()
	w.run(time.Minute)
	require.Len(t, w.nodes[0].registry.AllClaims(), 1)
}

func TestADrainOutlastsAFreezeOfItsProcess(t *testing.T) {
	eachKind(t, "open", func(_ *testing.T, w *world, beats bool) {
		drained := w.addKnown("orders", 1, beats)
		w.drain(drained[0])
		w.always("drained", drained, gone)
		drained[0].freeze()
		w.run(40 * second)
		drained[0].revive()
		w.run(20 * second)
	})
}

func TestADrainEndsWithItsHost(t *testing.T) {
	for _, down := range []time.Duration{8 * second, 20 * second, 50 * second} {
		eachKind(t, fmt.Sprint("down=", down), func(_ *testing.T, w *world, beats bool) {
			drained := w.addKnown("orders", 1, beats)
			w.drain(drained[0])
			drained[0].loseHost()
			w.run(down)
			w.timeTo(0, drained, gone)
			drained[0].conn = nil // The new process knows nothing of the old connection.
			drained[0].revive()
			w.timeTo(20*second, drained, (*node).healthy)
		})
	}
}
