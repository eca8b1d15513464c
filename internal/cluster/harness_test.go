package cluster_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/plan"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	secret   = "a secret for tests only"
	patience = 60 * time.Second
	// ownName is a key under which each node stores something else, as a faulty one might.
	ownName = "own name"
	values  = durable.Bucket[string]("values")
)

// world runs nodes on real sockets and disks, under names that it resolves.
type world struct {
	t *testing.T

	mu      sync.Mutex
	names   map[string]string // From a host name to the address of a peer port.
	events  []timeline.Event
	clients map[string]*clients
	cuts    map[[2]string]bool
	conns   map[[2]string][]net.Conn
}

type node struct {
	*cluster.Cluster
	world   *world
	name    string
	options cluster.Options
	clients *clients
	put     func(context.Context, [2]string) (struct{}, error)
	// upgraded nodes know the command novelty.
	upgraded bool
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return &world{t: t, names: map[string]string{}, clients: map[string]*clients{}, cuts: map[[2]string]bool{}, conns: map[[2]string][]net.Conn{}}
}

// node prepares a node that knows the named peers.
func (w *world) node(name string, peers ...string) *node {
	n := &node{world: w, name: name, options: cluster.Options{
		Dir: w.t.TempDir(), Address: "0.0.0.0:8848", Secret: secret, Events: w,
		Logger: slog.New(slog.NewTextHandler(w.t.Output(), nil)).With("node", name),
	}}
	n.options.Dial = func(ctx context.Context, _, address string) (net.Conn, error) { return w.dial(ctx, name, address) }
	n.knows(peers...)
	w.t.Cleanup(n.stop)
	return n
}

// found starts a cluster of the named nodes, and waits until all are ready.
func (w *world) found(names ...string) (nodes []*node) {
	for _, name := range names {
		nodes = append(nodes, w.node(name, names...).start())
	}
	ready(nodes...)
	return nodes
}

func (w *world) dial(ctx context.Context, from, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	route := [2]string{from, host}
	w.mu.Lock()
	defer w.mu.Unlock()
	target, known := w.names[host]
	if !known {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	if w.cuts[route] {
		return nil, syscall.EHOSTUNREACH
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err == nil {
		w.conns[route] = append(w.conns[route], conn)
	}
	return conn, err
}

// cut breaks or mends the connections that one node makes to another.
func (w *world) cut(from, to *node, broken bool) {
	route := [2]string{from.name, to.name}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cuts[route] = broken; broken {
		for _, conn := range w.conns[route] {
			_ = conn.Close()
		}
	}
}

func (w *world) resolve(name string, to *node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.names[name] = to.PeerAddress()
}

func (w *world) Record(e timeline.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, e)
	w.t.Log(e.Cause, e.Text)
}

func (w *world) Flush() {}

// RecordChange counts a change once, as the merged timeline does.
func (w *world) RecordChange(c timeline.Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.ContainsFunc(w.events, func(e timeline.Event) bool { return e.ID == c.ID }) {
		w.events = append(w.events, c.Event)
	}
}

// recorded waits for n events with that cause, since an event may follow the change that it tells of.
func (w *world) recorded(cause string, n int) {
	w.t.Helper()
	w.eventually(cause+" is on the timeline", func() bool { return w.count(cause) >= n })
	require.Equal(w.t, n, w.count(cause), cause)
}

func (w *world) count(cause string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(w.events), func(e timeline.Event) bool { return e.Cause != cause }))
}

func (w *world) eventually(what string, condition func() bool) {
	w.t.Helper()
	require.Eventually(w.t, condition, patience, 20*time.Millisecond, what)
}

func (n *node) knows(peers ...string) {
	n.options.Peers = nil
	for _, name := range peers {
		n.options.Peers = append(n.options.Peers, name+":8848")
	}
}

// startUnnamed starts the node at a new address, which no name leads to yet.
func (n *node) startUnnamed() *node {
	n.options.PeerListen = fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(250), rand.N(250), 1+rand.N(250))
	n.options.Metrics = prometheus.NewRegistry()
	n.clients = n.world.newClients(n.name)
	n.options.Workload = n.clients
	c, err := cluster.Open(n.options)
	require.NoError(n.world.t, err)
	n.Cluster, n.clients.node = c, c
	n.put = durable.Command(c.Log(), "put", func(tx durable.Tx, pair [2]string) (struct{}, error) {
		if pair[0] == ownName {
			pair[1] = n.name
		}
		return struct{}{}, values.Put(tx, pair[0], pair[1])
	})
	if n.upgraded {
		c.Log().Handle(novelty, func(tx durable.Tx, _ []byte) ([]byte, error) { return nil, values.Put(tx, novelty, "applied") })
	}
	require.NoError(n.world.t, c.Start())
	return n
}

func (n *node) start() *node {
	n.world.resolve(n.name, n.startUnnamed())
	return n
}

func (n *node) stop() {
	if n.Cluster != nil {
		require.NoError(n.world.t, n.Close())
		n.Cluster = nil
	}
}

func (n *node) wipe() *node {
	n.stop()
	n.options.Dir = n.world.t.TempDir()
	n.world.t.Cleanup(n.stop)
	return n
}

// set writes until the write is acknowledged.
func (n *node) set(key, value string) {
	n.world.t.Helper()
	n.world.eventually("a write through "+n.name, func() bool {
		_, err := n.put(n.world.t.Context(), [2]string{key, value})
		return err == nil
	})
}

func (n *node) get(key string) (value string) {
	require.NoError(n.world.t, n.Log().View(func(r durable.Reader) (err error) {
		value, _, err = values.Get(r, key)
		return err
	}))
	return value
}

func (n *node) addresses() (addresses []string) {
	for _, member := range n.Net().Members() {
		addresses = append(addresses, member.Address)
	}
	slices.Sort(addresses)
	return addresses
}

// sees waits until the node's members are the named ones.
func (n *node) sees(names ...string) {
	n.world.t.Helper()
	var want []string
	for _, name := range names {
		want = append(want, name+":8848")
	}
	n.world.eventually(fmt.Sprint(n.name, " sees ", names), func() bool { return slices.Equal(n.addresses(), want) })
}

func ready(nodes ...*node) {
	for _, n := range nodes {
		n.world.t.Helper()
		n.world.eventually(n.name+" is ready", n.IsReady)
	}
}

func leader(nodes ...*node) (found *node) {
	nodes[0].world.eventually("a leader", func() bool {
		i := slices.IndexFunc(nodes, func(n *node) bool { return n.Cluster != nil && n.Log().Leading() })
		if i >= 0 {
			found = nodes[i]
		}
		return i >= 0
	})
	return found
}

func without(nodes []*node, n *node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(other *node) bool { return other == n })
}

// clients stands for a node's SDK connections. Those that are shed go to the
// node named in next, as an SDK goes to the next in its list.
type clients struct {
	world  *world
	node   *cluster.Cluster
	next   string
	count  atomic.Int64
	digest atomic.Uint64
}

func (w *world) newClients(name string) *clients {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.clients[name] = &clients{world: w, next: name}
	return w.clients[name]
}

func (c *clients) Ready() bool            { return c.node.IsReady() }
func (c *clients) Connections() int       { return int(c.count.Load()) }
func (c *clients) InstanceDigest() uint64 { return c.digest.Load() }

func (c *clients) Shed(n int) int {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	c.count.Add(-int64(n))
	c.world.clients[c.next].count.Add(int64(n))
	return n
}

func (c *clients) fill(count int64, next string) {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	c.count.Store(count)
	c.next = next
}

// status waits until the node's status satisfies the condition.
func (n *node) status(what string, condition func(cluster.Status) bool) (status cluster.Status) {
	n.world.t.Helper()
	for began := time.Now(); time.Since(began) < patience; time.Sleep(50 * time.Millisecond) {
		if status = n.Status(n.world.t.Context()); condition(status) {
			return status
		}
	}
	n.world.t.Fatalf("waited for %s on %s, and the last status is %+v", what, n.name, status)
	return status
}

// settles waits until all is well with the given number of voters and others.
func (n *node) settles(voters, nonVoters int) cluster.Status {
	n.world.t.Helper()
	return n.status("all to be well", func(s cluster.Status) bool {
		voting := slices.DeleteFunc(slices.Clone(s.Nodes), func(n cluster.NodeStatus) bool { return n.Role == cluster.NonVoter })
		untried := slices.ContainsFunc(s.Nodes, func(n cluster.NodeStatus) bool { return len(n.Links) != len(s.Nodes)-1 })
		return len(s.Problems) == 0 && s.Durable == cluster.Agree && !untried && len(voting) == voters && len(s.Nodes) == voters+nonVoters
	})
}

// remove asks until the removal is acknowledged, or turns out to have been made.
func (n *node) remove(address string) {
	n.world.t.Helper()
	n.world.eventually("the removal of "+address, func() bool {
		_, err := n.Remove(n.world.t.Context(), address, "alice", plan.Review{})
		return err == nil || fault.KindOf(err) == fault.NotFound
	})
}

// TestMain runs more tests at once than there are cores, since they mostly wait.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}
