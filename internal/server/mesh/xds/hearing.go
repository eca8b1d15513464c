package xds

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// A quiet client is pinged, and dropped if it does not answer.
const pingAfter, pingTimeout = 20 * time.Second, 10 * time.Second

// A hearingListener notes when each connection was last heard. gRPC ends a stream
// alike for a client that left and for one that is cut off, which keeps its endpoints.
type hearingListener struct{ net.Listener }

func (l hearingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &hearingConn{Conn: conn, remote: &hearingAddr{Addr: conn.RemoteAddr(), opened: time.Now()}}, nil
}

type hearingConn struct {
	net.Conn
	remote *hearingAddr
}

// A hearingAddr carries the time, since its address is all that a stream sees of a connection.
type hearingAddr struct {
	net.Addr
	opened     time.Time
	heardAfter atomic.Int64
}

func (c *hearingConn) RemoteAddr() net.Addr { return c.remote }

func (c *hearingConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if n > 0 {
		c.remote.heardAfter.Store(int64(time.Since(c.remote.opened)))
	}
	return n, err
}

// lossOf says how the stream of ctx has ended, and how long it was quiet.
func lossOf(ctx context.Context) (cause eviction.Cause, quiet time.Duration) {
	if p, ok := peer.FromContext(ctx); ok {
		if remote, ok := p.Addr.(*hearingAddr); ok {
			quiet = time.Since(remote.opened) - time.Duration(remote.heardAfter.Load())
		}
	}
	if quiet > pingAfter+pingTimeout/2 {
		return eviction.Mute, quiet
	}
	return eviction.Closed, quiet
}
