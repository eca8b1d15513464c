package grpcapi

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"google.golang.org/grpc/codes"

	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/h2"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// maxSetupBytes bounds what a client may say of itself, since that is kept.
const maxSetupBytes = 64 << 10

// Opened takes the client's stream, whose life is the client's.
func (c *conn) Opened(stream *h2.Stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.stream != nil:
		c.markShared()
		stream.Fail(codes.FailedPrecondition, errShared.message)
	case c.state() == ended:
		stream.Fail(codes.Unavailable, shed.advice)
	default:
		c.stream = stream
	}
}

// Ended implements h2.Handler.
func (c *conn) Ended(stream *h2.Stream) {
	if stream == c.stream {
		c.end(closed)
	}
}

// survive, when deferred, keeps a panic from ending the node.
func (s *Server) survive(what string, then func()) {
	if r := recover(); r != nil {
		s.opts.Logger.Error("panic in the gRPC server", "in", what, "panic", r, "stack", string(debug.Stack()))
		if then != nil {
			then()
		}
	}
}

// Received takes the setup or an ack.
func (c *conn) Received(_ *h2.Stream, message []byte) {
	messageType, body, err := wire.Peek(message)
	if err == nil && string(messageType) == wire.TypeConnectionSetup {
		err = c.readSetup(message)
	} else if err == nil {
		c.readAck(body)
	}
	if err != nil {
		c.end(cause{eviction.Closed, shorten(err.Error())})
	}
}

func (c *conn) readSetup(message []byte) error {
	var p wire.Payload
	if err := p.Decode(message); err != nil {
		return err
	}
	if len(p.Body)+len(p.ClientIP) > maxSetupBytes {
		return fmt.Errorf("the connection setup is over the limit of %d bytes", maxSetupBytes)
	}
	var setup wire.ConnectionSetupRequest
	if err := wire.Unmarshal(p.Body, &setup); err != nil {
		return fmt.Errorf("unreadable connection setup: %w", err)
	}
	c.noteSender(p.ClientIP)
	if c.shared {
		return errShared
	}
	return c.open(p.ClientIP, setup)
}

// The protocol knows a client only by its TCP connection. A proxy that speaks
// HTTP/2 can put several clients on one, whose instances would then replace each
// other and live as long as the first client's stream.

const proxyAdvice = "forward the gRPC port as plain TCP"

var errShared = protocolError{wire.CodeFailed, "several clients share this connection, so a proxy mixes them: " + proxyAdvice}

// noteSender takes the address that a message gives as its sender's.
func (c *conn) noteSender(declaredIP string) {
	declaredIP = shorten(declaredIP)
	c.declared = cmp.Or(c.declared, declaredIP)
	if declaredIP != "" && declaredIP != c.declared {
		c.markShared()
	}
}

// markShared has all further calls refused, since none can be told to be the first
// client's. Its stream goes on, so what it was told is registered stays so. Were
// the socket closed, each client in turn would be served and drop the one before.
func (c *conn) markShared() {
	if !c.shared {
		c.shared = true
		c.server.sharedLog.Do(func() { c.server.opts.Logger.Warn(errShared.message, "from", c.client.Remote) })
	}
}

// noteStray tells of a call on a connection that no client has set up.
func (c *conn) noteStray() {
	c.server.strayLog.Do(func() {
		c.server.opts.Logger.Info("refused a call on a connection that was not set up; an SDK does that once after losing its own, "+
			"but if it goes on, a proxy spreads each client's calls: "+proxyAdvice, "from", c.client.Remote)
	})
}
