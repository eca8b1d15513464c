package raftstore

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
)

const counters = durable.Bucket[int]("counters")

// group is a set of stores on real disks, with links in memory.
type group struct {
	tb      testing.TB
	network *peertest.Network
	nodes   []*node
}

type node struct {
	*Store
	group *group
	dir   string
	keys  seal.Keys
	// prepare runs before each start.
	prepare func(*Store)
	// tap sees each call that the node makes, and may fail it.
	tap   atomic.Pointer[func(method string) error]
	loads atomic.Int32
	// add raises a counter and returns its new value.
	add func(context.Context, string) (int, error)
}

// newGroup founds a group, and waits until it takes writes.
func newGroup(tb testing.TB, size int, prepare func(*Store)) *group {
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
	}
	g := &group{tb: tb, network: peertest.NewNetwork()}
	var ids []peer.ID
	for range size {
		ids = append(ids, g.newNode(prepare).ID())
	}
	require.NoError(tb, g.nodes[0].Found(ids...))
	for _, n := range g.nodes {
		n.sync()
		require.NoError(tb, n.MarkComplete())
	}
	return g
}

func (g *group) newNode(prepare func(*Store)) *node {
	n := &node{group: g, dir: g.tb.TempDir(), prepare: prepare}
	g.tb.Cleanup(n.stop)
	g.nodes = append(g.nodes, n)
	n.start()
	return n
}

func (g *group) eventually(what string, condition func() bool) {
	g.tb.Helper()
	require.Eventually(g.tb, condition, time.Minute, 5*time.Millisecond, what)
}

// roles returns the node that leads and the others.
func (g *group) roles() (leader *node, followers []*node) {
	g.eventually("a leader", func() bool {
		i := slices.IndexFunc(g.nodes, func(n *node) bool { return n.Store != nil && n.Leading() && n.Sync(context.Background()) })
		if i >= 0 {
			leader, followers = g.nodes[i], slices.Delete(slices.Clone(g.nodes), i, i+1)
		}
		return i >= 0
	})
	return leader, followers
}

func (g *group) connect(n *node, up bool) {
	for _, other := range g.nodes {
		if other != n {
			g.network.SetLink(n.ID(), other.ID(), up)
		}
	}
}

// requireAgreement waits until all nodes are at one position, digest included.
func (g *group) requireAgreement() {
	g.eventually("all nodes agree", func() bool {
		at := g.nodes[0].Status().Applied
		return !slices.ContainsFunc(g.nodes, func(n *node) bool { return !n.Sync(context.Background()) || n.Status().Applied != at })
	})
}

// heldNet registers handlers only when told, as the peer port opens after Start.
type heldNet struct {
	peer.Net
	node     *node
	handlers map[string]peer.Handler
}

func (h heldNet) Handle(method string, handle peer.Handler) { h.handlers[method] = handle }

func (h heldNet) Call(ctx context.Context, to peer.ID, method string, request []byte) ([]byte, error) {
	if tap := h.node.tap.Load(); tap != nil {
		if err := (*tap)(method); err != nil {
			return nil, err
		}
	}
	return h.Net.Call(ctx, to, method, request)
}

func (n *node) start() {
	s, err := Open(n.dir, n.keys, slog.New(slog.NewTextHandler(n.group.tb.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	require.NoError(n.group.tb, err)
	n.Store, s.wipePeriod = s, 20*time.Millisecond
	n.add = durable.Command(s, "add", func(tx durable.Tx, key string) (int, error) {
		count, _, err := counters.Get(tx, key)
		if err != nil {
			return 0, err
		}
		return count + 1, counters.Put(tx, key, count+1)
	})
	s.Handle("blob", func(tx durable.Tx, payload []byte) ([]byte, error) {
		tx.Put("blobs", strconv.FormatUint(tx.Index()%8, 10), payload)
		return nil, nil
	})
	s.OnLoad(func(durable.Reader) error { n.loads.Add(1); return nil })
	if n.prepare != nil {
		n.prepare(s)
	}
	net := heldNet{Net: n.group.network.Join(s.ID()), node: n, handlers: map[string]peer.Handler{}}
	require.NoError(n.group.tb, s.Start(net))
	for method, handle := range net.handlers {
		net.Net.Handle(method, handle)
	}
}

func (n *node) stop() {
	if n.Store != nil {
		n.group.network.Join(n.ID()) // A stranger with no handlers takes its place.
		require.NoError(n.group.tb, n.Close())
		n.Store = nil
	}
}

func (n *node) sync() {
	n.group.tb.Helper()
	n.group.eventually("in touch", func() bool { return n.Sync(context.Background()) })
}

// write proposes until the command is acknowledged.
func (n *node) write(kind string, payload []byte) {
	n.group.tb.Helper()
	var err error
	for began := time.Now(); time.Since(began) < time.Minute; {
		if _, err = n.Propose(context.Background(), kind, payload); err == nil {
			return
		}
	}
	require.NoError(n.group.tb, err)
}

func (n *node) count(key string) (count int) {
	require.NoError(n.group.tb, n.View(func(r durable.Reader) (err error) {
		count, _, err = counters.Get(r, key)
		return err
	}))
	return count
}

func (n *node) logLength() uint64 {
	first, err := n.log.FirstIndex()
	require.NoError(n.group.tb, err)
	return n.raft.LastIndex() - first + 1
}

func shortLog(s *Store) { s.limit = logLimit{entries: 8, bytes: 1 << 20} }
