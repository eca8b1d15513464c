package grpcapi

import (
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
	if c.sharing.shared {
		return errShared
	}
	return c.open(p.ClientIP, setup)
}
