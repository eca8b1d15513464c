package grpcdoor

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"

	"google.golang.org/grpc/codes"

	"github.com/rollcall-registry/rollcall/internal/liveness"
	"github.com/rollcall-registry/rollcall/internal/nacos/transport"
	"github.com/rollcall-registry/rollcall/internal/nacos/wire"
)

// maxSetupBytes bounds what a client may say of itself, since that is kept.
const maxSetupBytes = 64 << 10

var errEnded = errors.New("the connection has ended")

// Opened takes the client's stream, whose life is the client's.
func (c *conn) Opened(stream *transport.Stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.stream != nil:
		stream.Fail(codes.FailedPrecondition, "a connection has only one stream")
	case c.state() == ended:
		stream.Fail(codes.Unavailable, shed.advice)
	default:
		c.stream = stream
	}
}

// Ended implements transport.Handler.
func (c *conn) Ended(stream *transport.Stream) {
	if stream == c.stream {
		c.end(closed)
	}
}

// survive, when deferred, keeps a panic from ending the node.
func (d *Door) survive(what string, then func()) {
	if r := recover(); r != nil {
		d.opts.Logger.Error("panic in the gRPC door", "in", what, "panic", r, "stack", string(debug.Stack()))
		if then != nil {
			then()
		}
	}
}

// Received takes the setup or an ack.
func (c *conn) Received(_ *transport.Stream, message []byte) {
	var p wire.Payload
	err := p.Decode(message)
	if err == nil && p.Type == wire.TypeConnectionSetup {
		err = c.readSetup(&p)
	} else if err == nil {
		c.readAck(&p)
	}
	if err != nil {
		c.end(cause{liveness.Closed, shorten(err.Error())})
	}
}

func (c *conn) readSetup(p *wire.Payload) error {
	if len(p.Body)+len(p.ClientIP) > maxSetupBytes {
		return fmt.Errorf("the connection setup is over the limit of %d bytes", maxSetupBytes)
	}
	var setup wire.ConnectionSetupRequest
	if err := wire.Unmarshal(p.Body, &setup); err != nil {
		return fmt.Errorf("unreadable connection setup: %w", err)
	}
	return c.open(p.ClientIP, setup)
}

// readAck judges an ack by its id and result code alone: the Go and Python SDKs
// send wrong types, and Go says success:false in most of its acks.
func (c *conn) readAck(p *wire.Payload) {
	c.hear()
	var ack wire.Response
	if wire.Unmarshal(p.Body, &ack) != nil {
		return
	}
	c.mu.Lock()
	waiter := c.acks[ack.RequestID]
	delete(c.acks, ack.RequestID)
	c.mu.Unlock()
	if waiter != nil {
		waiter <- ack.ResultCode
	}
}

// push sends a request on the stream and waits for its ack. message is given
// the request's id, and is called only when it is its turn to be sent.
func (c *conn) push(ctx context.Context, messageType string, message func(id string) wire.Payload) error {
	err := c.exchange(ctx, messageType, message)
	result := "acked"
	if err != nil {
		result = "failed"
	}
	c.door.metrics.pushes.WithLabelValues(messageType, result).Inc()
	return err
}

func (c *conn) exchange(ctx context.Context, messageType string, message func(id string) wire.Payload) error {
	waiter := make(chan int, 1)
	c.mu.Lock()
	c.pushes++
	id := strconv.FormatUint(c.pushes, 10)
	c.acks[id] = waiter
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.acks, id)
	}()

	if err := c.send(ctx, messageType, func() wire.Payload { return message(id) }); err != nil {
		return err
	}
	select {
	case code := <-waiter:
		if code != wire.CodeOK {
			return fmt.Errorf("the client answered with result code %d", code)
		}
		return nil
	case <-c.done:
		return errEnded
	case <-ctx.Done():
		return ctx.Err()
	}
}

// send waits for its turn on the stream. If the client stops reading, flow
// control blocks one sender until the connection ends, and the others time out
// here without having built their messages.
func (c *conn) send(ctx context.Context, messageType string, message func() wire.Payload) (err error) {
	select {
	case c.sending <- struct{}{}:
	case <-c.done:
		return errEnded
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-c.sending }()
	defer c.door.survive(messageType, func() { err = errors.New("the push could not be built") })
	p := message()
	p.Type = messageType
	return c.stream.Send(p.Encode())
}

// probe asks a quiet client to speak. Its answer counts like any sign of life.
func (c *conn) probe() {
	ctx, cancel := context.WithTimeout(context.Background(), answerLimit)
	defer cancel()
	_ = c.push(ctx, wire.TypeClientDetection, func(id string) wire.Payload {
		return wire.Payload{Body: wire.MustMarshal(wire.Push{RequestID: id, Module: "internal"})}
	})
}
