package cluster

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

var labs atomic.Int32

// A lab is a switch with one network namespace for each node. The test is on
// the switch too, and no fault cuts it off from a node.
type lab struct {
	t      testing.TB
	number int32
	hosts  int
}

func newLab(t testing.TB) *lab {
	l := &lab{t: t, number: labs.Add(1)}
	l.do("ip link add name %s type bridge", l.bridge())
	l.do("ip addr add %s/24 dev %s", l.ip(1), l.bridge())
	l.do("ip link set %s up", l.bridge())
	return l
}

func (l *lab) bridge() string { return fmt.Sprintf("lab%d", l.number) }
func (l *lab) ip(host int) string {
	return fmt.Sprintf("10.%d.%d.%d", l.number/256, l.number%256, host)
}

func (l *lab) do(format string, args ...any) {
	l.t.Helper()
	require.NoError(l.t, harness.Exec(strings.Fields(fmt.Sprintf(format, args...))...))
}

func (l *lab) on(n *harness.Node, format string, args ...any) {
	l.t.Helper()
	l.do(strings.Join(n.Wrapper, " ")+" "+format, args...)
}

// host is the harness.Option that gives a node a namespace on the switch.
func (l *lab) host(n *harness.Node) {
	l.hosts++
	name := fmt.Sprintf("%sh%d", l.bridge(), l.hosts)
	n.IP, n.Wrapper = l.ip(1+l.hosts), []string{"ip", "netns", "exec", name}
	n.Args = append(n.Args, "--auth", "off")
	l.do("ip netns add %s", name)
	l.do("ip link add name %s type veth peer name eth0 netns %s", name, name)
	l.do("ip link set %s master %s up", name, l.bridge())
	l.on(n, "ip addr add %s/24 dev eth0", n.IP)
	l.on(n, "ip link set eth0 up")
	l.on(n, "ip link set lo up")
	l.on(n, "nft add table ip faults ; add chain ip faults in { type filter hook input priority 0 ; }")
}

// drop loses every packet from one node to another, which stalls the
// connections that either of them makes.
func (l *lab) drop(from, to *harness.Node) {
	l.on(to, "nft add rule ip faults in ip saddr %s drop", from.IP)
}

// bar stalls only the connections that from makes, as a firewall would.
func (l *lab) bar(from, to *harness.Node) {
	l.on(to, "nft add rule ip faults in ip saddr %s tcp dport %d drop", from.IP, harness.PeerPort)
}

func (l *lab) isolate(n *harness.Node, all harness.Cluster) {
	for _, other := range except(all, n) {
		l.drop(n, other)
		l.drop(other, n)
	}
}

func (l *lab) heal(nodes ...*harness.Node) {
	for _, n := range nodes {
		l.on(n, "nft flush chain ip faults in")
	}
}

// throttle limits what a node sends, to a rate such as 2mbit.
func (l *lab) throttle(n *harness.Node, rate string) {
	l.on(n, "tc qdisc replace dev eth0 root tbf rate %s burst 16kb latency 200ms", rate)
}

// provider opens a port that the nodes in the lab can probe.
func (l *lab) provider() *harness.Provider {
	listener, err := new(net.ListenConfig).Listen(l.t.Context(), "tcp", l.ip(1)+":0")
	require.NoError(l.t, err)
	l.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	port := listener.Addr().(*net.TCPAddr).Port
	return &harness.Provider{IP: l.ip(1), Port: port, Addr: net.JoinHostPort(l.ip(1), strconv.Itoa(port))}
}

func except(all harness.Cluster, n *harness.Node) harness.Cluster {
	return slices.DeleteFunc(slices.Clone(all), func(other *harness.Node) bool { return other == n })
}
