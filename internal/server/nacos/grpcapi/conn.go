package grpcapi

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/h2"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// A state only ever moves forward.
type state int32

const (
	opening state = iota + 1 // The socket is open, but no setup has come.
	live
	ended
)

// A cause is why a connection ended. advice is what the client is told.
type cause struct {
	eviction.Cause
	advice string
}

var (
	closed = cause{eviction.Closed, "the stream has ended"}
	shed   = cause{eviction.Shed, "this node is stopping or has too many clients; connect to another"}
	mute   = cause{eviction.Mute, "the client stopped answering"}
)

// A conn is one socket and, once it is set up, one client.
type conn struct {
	server *Server
	socket net.Conn
	link   *h2.Conn

	phase   atomic.Int32
	heard   atomic.Bool // There was a sign of life since the last sweep.
	probing atomic.Bool
	judged  verdict // Only the sweep uses it.

	// Only the goroutine that reads uses these. declared is the first address that a
	// message gave as its sender's: an SDK finds its own once.
	declared string
	shared   bool // There were signs of more than one client.

	// open writes these, but for client.ConnID and client.Remote, and then closes ready.
	ready   chan struct{}
	client  auth.Client
	session *naming.Session
	// introduced replaces client once a call has said more of it.
	introduced atomic.Pointer[auth.Client]

	// end writes cause and then closes done.
	done  chan struct{}
	cause cause

	mu       sync.Mutex
	stream   *h2.Stream // It is set once, before the setup.
	cleanups []func()
	fuzzy    *fuzzy.Session
	pushes   uint64
	acks     map[uint64]awaited // By request id.
}

// A verdict is since when, on the running clock, a conn has been silent in a state.
type verdict struct {
	state  state
	since  time.Duration
	probed bool
}

func newConn(s *Server, socket net.Conn) *conn {
	remote, _ := netip.ParseAddrPort(socket.RemoteAddr().String()) // Only TCP has an address to keep.
	remote = netip.AddrPortFrom(remote.Addr().Unmap(), remote.Port())
	c := &conn{
		server: s, socket: socket,
		ready: make(chan struct{}), done: make(chan struct{}),
	}
	// The id has Nacos's form. One client address can reach two of ours in the
	// same millisecond, so the time is made to rise.
	s.lastMillis = max(s.lastMillis+1, time.Now().UnixMilli())
	c.client = auth.Client{ConnID: fmt.Sprintf("%d_%s_%d", s.lastMillis, remote.Addr(), remote.Port()), Remote: remote}
	c.phase.Store(int32(opening))
	socket = h2.Direct(socket)
	if s.opts.TLS != nil {
		socket = tls.Server(socket, s.opts.TLS)
	}
	c.link = h2.NewConn(socket, c.abort, c, &s.transport)
	return c
}

// abort closes the socket, which ends the connection.
func (c *conn) abort() {
	_ = c.socket.Close() // Another may have been first.
}

func (c *conn) state() state { return state(c.phase.Load()) }

// open makes the connection a client. A repeated setup changes nothing.
func (c *conn) open(declaredIP string, setup wire.ConnectionSetupRequest) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state() != opening {
		return nil
	}
	s := c.server
	clients := s.clients.Add(1)
	if clients > int64(s.opts.MaxConnections) {
		s.clients.Add(-1)
		return s.refuseFull()
	}
	c.client.IP = cmp.Or(shorten(declaredIP), c.client.Remote.Addr().String())
	c.client.App, c.client.Agent, c.client.Labels = shorten(setup.Labels["AppName"]), shorten(setup.ClientVersion), userLabels(setup.Labels)
	c.session = s.opts.Ops.OpenSession(c.client, sink[naming.List]{c, always[naming.List](wire.TypeNotifySubscriber), listPush})
	c.cleanups = []func(){
		func() { c.session.Close(c.cause.Cause) },
		s.opts.Ops.ConnectConfigs(c.client.ConnID, sink[listen.Watch]{c, always[listen.Watch](wire.TypeConfigChangeNotify), configPush}),
	}
	if setup.AbilityTable != nil { // No push may overtake the ack.
		ack := wire.SetupAckRequest{Push: wire.Push{Module: "internal"}, AbilityTable: abilities}
		c.stream.Post((&wire.Payload{Type: wire.TypeSetupAck, Body: wire.MustMarshal(ack)}).Encode())
	}
	c.phase.Store(int32(live))
	close(c.ready)
	return nil
}

// userLabels returns the labels that the application set. The SDK's own differ
// between the connections of one process, so they are no part of its identity.
func userLabels(all map[string]string) map[string]string {
	var labels map[string]string
	for name, value := range all {
		if name, ok := strings.CutPrefix(name, "app_"); ok {
			if labels == nil {
				labels = map[string]string{}
			}
			labels[name] = value
		}
	}
	return labels
}

// hear notes a sign of life. The registry, which takes its lock for that, is told
// only of the first after each sweep.
func (c *conn) hear() {
	if c.state() != live {
		return
	}
	already := c.heard.Swap(true)
	if !already {
		c.session.Heard()
	}
}

// end ends the client's stream and sessions. The first cause counts.
func (c *conn) end(why cause) {
	c.mu.Lock()
	was := state(c.phase.Swap(int32(ended)))
	cleanups, stream, acks := c.cleanups, c.stream, c.acks
	c.cleanups, c.acks = nil, nil
	c.mu.Unlock()
	if was == ended {
		return
	}
	c.cause = why
	defer close(c.done)
	if stream != nil {
		// Always an error: after a clean end the Python SDK does not reconnect.
		defer stream.Fail(codes.Unavailable, why.advice)
	}
	if was != live {
		return
	}
	s := c.server
	s.clients.Add(-1)
	s.metrics.closed.WithLabelValues(string(why.Cause)).Inc()
	for _, cleanup := range cleanups {
		cleanup()
	}
	for _, a := range acks {
		c.finish(a, errEnded)
	}
	s.opts.Logger.Debug("Client connection "+c.client.ConnID+" disconnect", "cause", why.Cause)
}
