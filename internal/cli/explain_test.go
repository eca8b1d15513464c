package cli_test

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func TestExplainBlamesARestartAndSuggestsNames(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	address, _ := provide(t, n)
	n.Restart()
	shows(t, n, "explain orders", "Diagnosis: node-restarted")
	shows(t, n, "explain 127.0.0.1", address, "held after")

	r := against(t, n, "explain", "orders", "--namespace", "dev")
	require.Equal(t, 1, r.code)
	require.Regexp(t, `public +DEFAULT_GROUP +orders`, r.out)
	require.Contains(t, r.err, "no record of orders")
}

func TestExplainRemembersAPartitionThatHasHealed(t *testing.T) {
	t.Parallel()
	var wires switchboard
	shifted := func(address string, by uint16) netip.AddrPort {
		a := netip.MustParseAddrPort(address)
		return netip.AddrPortFrom(a.Addr(), a.Port()+by)
	}
	viaWire := func(address string) string { return fmt.Sprint(address, "/", shifted(address, 1).Port()) }
	nodes := nodetest.Cluster(t, 2, func(s *node.Settings) {
		s.Peers = []string{viaWire(s.Peers[0]), viaWire(s.Peers[1])}
		s.Advertise, s.PeerListen = viaWire(s.Listen), shifted(s.Listen, 2).String()
		wires.forward(t, shifted(s.Listen, 1).String(), s.PeerListen)
	})
	provide(t, nodes[0])
	seen := func(kind string) (counts [2]int) {
		for i, n := range nodes {
			for _, e := range decode[timeline.Page](t, n, "timeline", "--kind", kind).Events {
				if e.Node == n.HTTPAddress() {
					counts[i]++
				}
			}
		}
		return counts
	}
	allBack := func() bool { return seen("peer-lost") == seen("peer-back") }
	wires.set(false)
	eventually(t, func() bool {
		lost, back := seen("peer-lost"), seen("peer-back")
		return lost[0] > back[0] && lost[1] > back[1]
	})
	shows(t, nodes[0], "explain orders", "Diagnosis: node-unreachable")
	wires.set(true)
	eventually(t, allBack)
	shows(t, nodes[0], "explain orders", "the network between the nodes failed")
}

// A switchboard forwards connections, and can drop them all.
type switchboard struct {
	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func (b *switchboard) forward(t *testing.T, from, to string) {
	listener, err := net.Listen("tcp", from)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			b.connect(in, to)
		}
	}()
}

func (b *switchboard) connect(in net.Conn, to string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.down {
		in.Close()
		return
	}
	out, err := net.Dial("tcp", to)
	if err != nil {
		in.Close()
		return
	}
	b.conns = append(b.conns, in)
	pipe := func(dst, src net.Conn) { _, _ = io.Copy(dst, src); dst.Close() }
	go pipe(in, out)
	go pipe(out, in)
}

func (b *switchboard) set(up bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.down = !up
	for _, conn := range b.conns {
		conn.Close()
	}
}
