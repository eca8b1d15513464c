package ephemeral_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

var seeds = flag.Uint64("seeds", 300, "how many seeds the simulation runs")

// A fault is one kind of episode. It schedules trouble, and returns its length.
type fault struct {
	name string
	// keeps is what the promises say of instances that run throughout.
	keeps keeping
	cause func(w *world) time.Duration
}

type keeping int

const (
	keepsNothing keeping = iota // Too much at once: only converge and no-ghost hold.
	keepsService                // No service of three or more is emptied.
	keepsEach                   // No instance is ever missing.
)

var faults = []fault{
	{"crashes", keepsEach, func(w *world) time.Duration {
		for range 1 + w.rng.IntN(5) {
			w.sometime(15*time.Second, w.bounce)
		}
		return 25 * time.Second
	}},
	{"full restart", keepsEach, func(w *world) time.Duration {
		for _, n := range w.nodes {
			n.crash(w.upTo(900 * time.Millisecond))
			w.after(time.Second+w.upTo(20*time.Second), n.start)
		}
		return 30 * time.Second
	}},
	{"pause", keepsEach, func(w *world) time.Duration {
		d := time.Second + w.upTo(70*time.Second)
		w.anyNode().freeze(d)
		return d
	}},
	{"balancer reset", keepsEach, func(w *world) time.Duration {
		for _, n := range w.nodes {
			w.sometime(2*time.Second, func() { n.dropConnections(eviction.Closed) })
		}
		return 15 * time.Second
	}},
	{"one bad link", keepsEach, func(w *world) time.Duration {
		order := w.rng.Perm(len(w.nodes))
		w.cut[order[0]][order[1]], w.cut[order[1]][order[0]] = true, w.rng.IntN(2) == 0
		return w.upTo(70 * time.Second)
	}},
	{"firewall", keepsService, func(w *world) time.Duration {
		w.firewall = true
		if w.filter == open {
			w.filter = []filter{open, dropping, rejecting}[w.rng.IntN(3)]
		}
		return w.upTo(90 * time.Second)
	}},
	{"partition", keepsService, func(w *world) time.Duration {
		w.isolate(w.anyNode(), true)
		return w.upTo(80 * time.Second)
	}},
	{"mass death", keepsEach, (*world).massDeath},
	{"churn", keepsEach, (*world).churn},
	{"death in a crash", keepsEach, func(w *world) time.Duration {
		w.sometime(40*time.Second, w.bounce)
		return w.massDeath()
	}},
	{"chaos", keepsNothing, func(w *world) time.Duration {
		for range 12 {
			w.sometime(50*time.Second, []func(){
				w.bounce,
				func() { w.anyNode().freeze(w.upTo(10 * time.Second)) },
				func() { w.isolate(w.anyNode(), w.rng.IntN(2) == 0) },
				func() { w.cut[w.anyNode().index][w.anyNode().index] = true },
				func() { w.anyNode().skew = w.upTo(10*time.Second) - 5*time.Second },
			}[w.rng.IntN(5)])
		}
		return 60 * time.Second
	}},
}

func (w *world) anyNode() *node                      { return w.nodes[w.rng.IntN(len(w.nodes))] }
func (w *world) sometime(in time.Duration, f func()) { w.after(w.upTo(in), f) }

func (w *world) bounce() {
	n := w.anyNode()
	if w.rng.IntN(3) == 0 {
		n.stop()
	} else {
		n.crash(w.upTo(900 * time.Millisecond))
	}
	w.after(time.Second+w.upTo(8*time.Second), n.start)
}

// TestSimulation checks converge, no-ghost, no-false-empty, no-mass-eviction,
// no-dead-beside-live and that every hold ends. With -v it ends by printing how long
// dead addresses were listed. Repeat one seed with -run 'Simulation/seed=N$' -seeds N.
func TestSimulation(t *testing.T) {
	var record longest
	t.Cleanup(func() { t.Log(&record) })
	all := []uint64{3779, 7967, 9875} // A warming node once retired a claim before its successor had spread.
	for seed := uint64(1); seed <= *seeds; seed++ {
		all = append(all, seed)
	}
	for _, seed := range slices.Compact(slices.Sorted(slices.Values(all))) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			if flag.Lookup("test.failfast").Value.String() != "true" { // That stops no test that waits for its turn.
				t.Parallel()
			}
			w := newWorld(t, seed, []int{3, 3, 3, 5}[seed%4])
			// Five seeds in eight have nothing in the way of their probes.
			w.filter = []filter{open, dropping, open, rejecting, open, sidecar, open, open}[seed/4%8]
			for i, size := range []int{1, 4, 7} {
				for range size {
					w.enlist(fmt.Sprint("service", i), w.rng.IntN(2) == 0, nil)
				}
			}
			w.settle()
			for range 3 {
				w.episode(faults[w.rng.IntN(len(faults))])
			}
			record.add(seed, w.longest)
		})
	}
}

func (w *world) episode(f fault) {
	w.note("", f.name)
	w.maxDelay = w.upTo(400 * time.Millisecond)
	for _, n := range w.nodes {
		n.skew = w.upTo(10*time.Second) - 5*time.Second
	}
	w.invariants = append(w.invariants, w.boundTheDead)
	filter := w.filter
	length := f.cause(w)
	if f.name == "balancer reset" && filter == sidecar {
		f.keeps = keepsNothing // The first to close looks like a lone pod that was killed.
	}
	var steady []*client
	for _, c := range w.clients {
		switch dice := w.rng.IntN(12); {
		case c.doomed:
		case c.silent:
			w.sometime(length, c.revive)
		case !c.wanted:
			w.sometime(length, func() { c.want(true) })
		case dice < 2:
			w.sometime(length, func() { c.want(false) })
			w.forbidGhost(c)
		case dice == 2:
			w.sometime(length, c.crash)
		case dice == 3 && w.rng.IntN(3) == 0:
			w.sometime(length, c.loseHost)
		case dice == 4 && w.rng.IntN(3) == 0:
			w.sometime(length, c.freeze)
		default:
			steady = append(steady, c)
		}
	}
	switch f.keeps {
	case keepsEach:
		w.always("no-false-empty", steady, (*node).lists)
	case keepsService:
		w.always("no-mass-eviction", inServicesOfThree(steady), func(n *node, c *client) bool {
			return len(ephemeral.Published(n.catalog, c.service).Instances) > 0
		})
	case keepsNothing:
	}
	w.run(length + tick)
	w.note("", "healed")
	w.cut, w.firewall, w.filter = [5][5]bool{}, false, filter
	w.settle()
	w.invariants = nil
	w.clients = slices.DeleteFunc(w.clients, func(c *client) bool { return c.replaced && c.silent })
	for _, c := range w.clients {
		c.doomed = false
	}
}

func inServicesOfThree(clients []*client) []*client {
	size := map[string]int{}
	for _, c := range clients {
		size[c.service.Name]++
	}
	return slices.DeleteFunc(slices.Clone(clients), func(c *client) bool { return size[c.service.Name] < 3 })
}

// forbidGhost fails if a node lists c again after it had c's deregistration and
// dropped c. Only a crash within a second may make a node forget that. A
// deregistration that clocks stepped in a partition date before the registration
// is outside the promise.
func (w *world) forbidGhost(c *client) {
	for _, n := range w.nodes {
		var dropped time.Duration
		w.invariants = append(w.invariants, func() {
			switch {
			case n.registry == nil && w.now-dropped <= time.Second:
				dropped = 0
			case !n.running():
			case dropped > 0 && n.lists(c):
				w.fail("no-ghost: %v is back on %s", c.instance.Addr, n.id())
			case dropped == 0 && !c.wanted && c.told && c.leftAt > c.cameAt && n.registry.Reached(c.left) && !n.lists(c):
				dropped = w.now
			}
		})
	}
}

// settle waits until every node lists exactly the clients that are alive and
// registered, holds nothing, and stays so.
func (w *world) settle() {
	truth := func(n *node, c *client) bool {
		if c.wanted && !c.silent {
			return n.healthy(c)
		}
		return !n.lists(c)
	}
	calm := time.Duration(0)
	w.until(eviction.HoldLimit+2*time.Minute, "converge, and every hold ends", func() bool {
		doubt := slices.ContainsFunc(w.nodes, func(n *node) bool { return !n.serving() || n.registry.Counts().InDoubt+n.registry.Counts().Held > 0 })
		if calm += tick; doubt || !w.everywhere(w.clients, truth) {
			calm = 0
		}
		return calm > 12*time.Second
	})
	for _, n := range w.nodes {
		if i := slices.IndexFunc(n.registry.AllClaims(), func(c ephemeral.Status) bool { return c.Hold != "" }); i >= 0 {
			w.fail("every hold ends: %s still has %+v", n.id(), n.registry.AllClaims()[i])
		}
	}
}
