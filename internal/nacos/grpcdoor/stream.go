package grpcdoor

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall-registry/rollcall/internal/liveness"
	"github.com/rollcall-registry/rollcall/internal/nacos/wire"
)

// maxSetupBytes bounds what a client may say of itself, since that is kept.
const maxSetupBytes = 64 << 10

var errEnded = errors.New("the connection has ended")

// serveStream runs a client's stream, whose life is the client's.
func (d *Door) serveStream(_ any, stream grpc.ServerStream) error {
	c := connOf(stream.Context())
	if !c.streaming.CompareAndSwap(false, true) {
		return status.Error(codes.FailedPrecondition, "a connection has only one stream")
	}
	// Returning is the only way to end a stream, so the reading is done elsewhere.
	go func() {
		defer c.end(closed)
		defer d.survive("stream", nil)
		c.read(stream)
	}()
	<-c.done
	// Always an error: after a clean end the Python SDK does not reconnect.
	return status.Error(codes.Unavailable, c.cause.advice)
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

func (c *conn) read(stream grpc.ServerStream) {
	var p wire.Payload
	for stream.RecvMsg(&p) == nil {
		if p.Type != wire.TypeConnectionSetup {
			c.readAck(&p)
		} else if err := c.readSetup(stream, &p); err != nil {
			c.end(cause{liveness.Closed, err.Error()})
			return
		}
	}
}

func (c *conn) readSetup(stream grpc.ServerStream, p *wire.Payload) error {
	if len(p.Body)+len(p.ClientIP) > maxSetupBytes {
		return fmt.Errorf("the connection setup is over the limit of %d bytes", maxSetupBytes)
	}
	var setup wire.ConnectionSetupRequest
	if err := wire.Unmarshal(p.Body, &setup); err != nil {
		return fmt.Errorf("unreadable connection setup: %w", err)
	}
	// No push may overtake the ack.
	c.sending <- struct{}{}
	defer func() { <-c.sending }()
	if err := c.open(stream, p.ClientIP, setup); err != nil || setup.AbilityTable == nil {
		return err
	}
	ack := wire.SetupAckRequest{Push: wire.Push{Module: "internal"}, AbilityTable: abilities()}
	return stream.SendMsg(&wire.Payload{Type: wire.TypeSetupAck, Body: wire.MustMarshal(ack)})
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
	return c.stream.SendMsg(&p)
}

// probe asks a quiet client to speak. Its answer counts like any sign of life.
func (c *conn) probe() {
	ctx, cancel := context.WithTimeout(context.Background(), answerLimit)
	defer cancel()
	_ = c.push(ctx, wire.TypeClientDetection, func(id string) wire.Payload {
		return wire.Payload{Body: wire.MustMarshal(wire.Push{RequestID: id, Module: "internal"})}
	})
}
