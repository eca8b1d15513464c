package ephemeral_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const tick = ephemeral.TickEvery

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A world is a cluster of real rolls with simulated links, clocks, ports and
// clients, stepped one tick at a time.
type world struct {
	t       testing.TB
	rng     *rand.Rand
	now     time.Duration
	nodes   []*node
	clients []*client
	// cut[a][b] drops what node a sends to node b.
	cut      [5][5]bool
	maxDelay time.Duration
	// firewall drops what clients send, and filter is in the way of the probes.
	firewall bool
	filter   filter
	// enlisted counts the clients that there have been, and probes their probes.
	enlisted, probes int
	// repaired is when the registry was last unsound.
	repaired   time.Duration
	longest    [standings]time.Duration
	agenda     map[time.Duration][]func()
	events     []timeline.Event
	invariants []func()
}

type node struct {
	w        *world
	index    int
	registry *ephemeral.Registry // Nil while it is down.
	catalog  *catalog.Catalog
	journal  *ephemeral.News
	pulls    []pull

	started, paused, skew time.Duration
	frozen, ready         bool
	// backlog is what reached its sockets while it was frozen.
	backlog []func()
	conns   []*conn
}

// A pull is one long poll from a node to a peer.
type pull struct {
	busy, synced      bool
	cursors           []distro.Cursor
	arrives, deadline time.Duration
	news              *ephemeral.News
}

func newWorld(t testing.TB, seed uint64, nodes int) *world {
	w := &world{t: t, rng: rand.New(rand.NewPCG(seed, 0)), agenda: map[time.Duration][]func(){}}
	for i := range nodes {
		w.nodes = append(w.nodes, &node{w: w, index: i})
		w.nodes[i].start()
	}
	w.run(2 * time.Second)
	return w
}

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.rng.Int64N(int64(d/tick)+1)) * tick
}

func (w *world) after(d time.Duration, f func()) {
	at := w.now + max(d, tick)
	w.agenda[at] = append(w.agenda[at], f)
}

func (w *world) run(d time.Duration) {
	for end := w.now + d; w.now < end; {
		w.now += tick
		for _, n := range w.nodes {
			n.advance()
		}
		for _, f := range w.agenda[w.now] {
			f()
		}
		delete(w.agenda, w.now)
		for _, c := range w.clients {
			c.step()
		}
		for _, n := range w.nodes {
			n.step()
		}
		for _, check := range w.invariants {
			check()
		}
	}
}

// until runs the world until done, and returns how long that took.
func (w *world) until(limit time.Duration, what string, done func() bool) time.Duration {
	w.t.Helper()
	start := w.now
	for !done() {
		if w.now-start > limit {
			w.fail("%s: not within %v", what, limit)
		}
		w.run(tick)
	}
	return w.now - start
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	for _, e := range w.events[max(0, len(w.events)-60):] {
		w.t.Logf("%v %s %s %s %s %s %s", e.Time.Sub(epoch), e.Node, e.Kind, e.Service, e.Instance, e.Cause, e.Text)
	}
	w.t.Fatalf("at %v: %s", w.now, fmt.Sprintf(format, args...))
}

func (w *world) note(where, what string) {
	w.events = append(w.events, timeline.Event{Time: epoch.Add(w.now), Node: where, Kind: timeline.Kind("SIM " + what)})
}

func (n *node) id() peer.ID   { return peer.ID(fmt.Sprint("n", n.index+1)) }
func (n *node) running() bool { return n.registry != nil && !n.frozen }
func (n *node) serving() bool { return n.running() && n.ready }

func (n *node) start() {
	if n.registry != nil {
		return
	}
	n.w.note(string(n.id()), "start")
	n.catalog = catalog.NewCatalog()
	n.registry = ephemeral.New(distro.Origin{Node: n.id(), Boot: n.w.rng.Uint64()}, n.catalog, timeline.RecorderFunc(func(e timeline.Event) {
		e.Time, e.Node = epoch.Add(n.w.now), string(n.id())
		n.w.events = append(n.w.events, e)
	}))
	n.started, n.paused, n.pulls = n.w.now, 0, make([]pull, 5)
	n.registry.Advance(n.instant())
	if n.journal != nil {
		saved := *n.journal
		saved.Updates = slices.Clone(saved.Updates)
		n.registry.Restore(saved)
	}
}

func (n *node) instant() clock.Instant {
	elapsed := n.w.now - n.started
	return clock.Instant{Wall: epoch.Add(n.w.now + n.skew), Elapsed: elapsed, Ran: elapsed - n.paused}
}

func (n *node) advance() {
	switch {
	case n.frozen:
		n.paused += tick
	case n.registry != nil:
		n.registry.Advance(n.instant())
	}
}

// crash kills the node after lag, which is how far its journal is then behind.
func (n *node) crash(lag time.Duration) {
	doomed := n.registry
	if doomed == nil {
		return
	}
	saved := n.registry.News(nil)
	n.w.after(lag, func() {
		if n.registry != doomed {
			return
		}
		n.w.note(string(n.id()), "crash")
		for _, c := range n.conns {
			c.broken = true
		}
		n.journal, n.registry, n.conns, n.backlog, n.ready, n.frozen = &saved, nil, nil, nil, false, false
	})
}

// stop sheds the clients and saves the journal, as SIGTERM does.
func (n *node) stop() {
	if n.serving() {
		n.ready = false
		n.dropConnections(eviction.Shed)
		n.crash(0)
	}
}

func (n *node) dropConnections(cause eviction.Cause) {
	for _, c := range slices.Clone(n.conns) {
		c.broken = true
		n.close(c, cause)
	}
}

func (n *node) close(c *conn, cause eviction.Cause) {
	if i := slices.Index(n.conns, c); i >= 0 {
		n.conns = slices.Delete(n.conns, i, i+1)
		n.registry.Disconnect(c.session, cause)
	}
}

func (n *node) freeze(d time.Duration) {
	if !n.running() {
		return
	}
	n.w.note(string(n.id()), "freeze")
	n.frozen = true
	n.w.after(d, func() {
		if !n.frozen {
			return
		}
		n.frozen = false
		n.advance()
		for _, f := range n.backlog {
			f()
		}
		n.backlog = nil
	})
}

// receive does f now, or when the node thaws.
func (n *node) receive(f func()) {
	if n.frozen {
		n.backlog = append(n.backlog, f)
	} else if n.registry != nil {
		f()
	}
}

func (n *node) step() {
	if !n.running() {
		return
	}
	synced := 1
	for _, p := range n.w.nodes {
		if p != n {
			n.follow(p)
		}
		if n.pulls[p.index].synced {
			synced++
		}
	}
	if !n.ready && (synced == len(n.w.nodes) || n.instant().Ran >= 5*time.Second && (n.journal != nil || synced > 1)) {
		n.ready = true
		n.registry.Warm()
	}
	for _, c := range slices.Backward(n.conns) {
		if n.instant().Ran-c.heard >= 25*time.Second {
			n.close(c, eviction.Mute)
			c.closed = true
		}
	}
	for _, addr := range n.registry.Tick() {
		asker, answer, wait := n.registry, n.w.port(addr), tick
		n.w.probes++
		if answer == eviction.NoAnswer || answer == eviction.Accepted {
			wait = 500 * time.Millisecond
		}
		n.w.after(wait, func() {
			if n.registry == asker {
				n.receive(func() { asker.Probed(addr, answer) })
			}
		})
	}
	n.catalog.Publish(func(catalog.ServiceKey) {})
}

func (n *node) follow(from *node) {
	w, p := n.w, &n.pulls[from.index]
	switch {
	case !p.busy || w.now >= p.deadline:
		*p = pull{busy: true, synced: p.synced, cursors: n.registry.Cursors(), arrives: w.now + w.upTo(w.maxDelay), deadline: w.now + 3500*time.Millisecond}
		if w.cut[n.index][from.index] {
			p.arrives = p.deadline
		} else if from.registry == nil {
			p.arrives, p.deadline = w.now+2*tick, w.now+2*tick
		}
	case w.now < p.arrives:
	case p.news != nil:
		n.registry.Absorb(*p.news)
		p.busy, p.synced = false, true
	case from.running() && (w.now >= p.arrives+distro.Heartbeat-2*tick || from.registry.HasNews(p.cursors)):
		news := from.registry.News(p.cursors)
		p.news, p.arrives = &news, w.now+w.upTo(w.maxDelay)
		if w.cut[from.index][n.index] {
			p.arrives = p.deadline
		}
	}
}

func (w *world) port(addr catalog.Addr) eviction.Answer {
	for _, c := range w.clients {
		if c.instance.Addr == addr {
			return w.filter.pass(c.port)
		}
	}
	return w.filter.pass(eviction.NoAnswer)
}

func (w *world) isolate(n *node, cut bool) {
	w.note(string(n.id()), fmt.Sprint("isolated=", cut))
	for i := range w.nodes {
		w.cut[n.index][i], w.cut[i][n.index] = cut, cut
	}
}

func (n *node) lists(c *client) bool {
	return ephemeral.Published(n.catalog, c.service).Lists(c.instance.Addr)
}

func (n *node) healthy(c *client) bool {
	at := n.catalog.At(c.service, c.instance.Addr)
	return len(at) == 1 && at[0].Healthy
}

// everywhere reports whether is holds for all clients on every serving node.
func (w *world) everywhere(clients []*client, is func(*node, *client) bool) bool {
	for _, n := range w.nodes {
		for _, c := range clients {
			if n.serving() && !is(n, c) {
				return false
			}
		}
	}
	return true
}

func gone(n *node, c *client) bool { return !n.lists(c) }

// always fails the test at the first tick at which is does not hold.
func (w *world) always(what string, clients []*client, is func(*node, *client) bool) {
	w.invariants = append(w.invariants, func() {
		for _, n := range w.nodes {
			for _, c := range clients {
				if n.serving() && !is(n, c) {
					w.fail("%s: broken for %v on %s", what, c.instance.Addr, n.id())
				}
			}
		}
	})
}
