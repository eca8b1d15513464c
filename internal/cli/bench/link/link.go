// Package link is the benchmark's client for Nacos's gRPC protocol. It writes
// HTTP/2 frames itself, one system call to a request, and has one goroutine to a
// connection. It stands beside nacosclient/rpc because thousands of whole gRPC
// channels would take more of the machine than the server that they are to measure.
package link

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/h2"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// healthPeriod is the silence after which an SDK shows that it is alive.
const healthPeriod = 5 * time.Second

// Options configure a connection.
type Options struct {
	Dialer   net.Dialer
	TLS      *tls.Config
	ClientIP string            // The address that the client declares.
	Module   string            // "naming" or "config".
	Headers  map[string]string // Sent with every call.
	// GreetTimeout bounds the time to connect and pass the server check. The
	// context of Dial bounds the whole handshake.
	GreetTimeout time.Duration
	// OnPush gets each push, whose ack is on its way. It must neither block nor keep the body.
	OnPush func(c *Conn, push *wire.Payload)
}

// Dial connects to a gRPC address and goes through an SDK's handshake.
func Dial(ctx context.Context, address string, opts Options) (*Conn, error) {
	dial := opts.Dialer.DialContext
	if opts.TLS != nil {
		config := opts.TLS.Clone()
		config.NextProtos = []string{"h2"}
		dial = (&tls.Dialer{NetDialer: &opts.Dialer, Config: config}).DialContext
	}
	greeting, cancel := context.WithTimeout(ctx, opts.GreetTimeout)
	defer cancel()
	socket, err := dial(greeting, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := open(h2.Direct(socket), address, opts)
	if err = c.within(greeting, c.greet); err == nil {
		err = c.within(ctx, func() error { return c.setUp(ctx) })
	}
	if err != nil {
		Close(c)
		return nil, fmt.Errorf("connect to %s: %w", address, err)
	}
	return c, nil
}

// within runs step, and ends the connection if ctx ends first.
func (c *Conn) within(ctx context.Context, step func() error) error {
	stop := context.AfterFunc(ctx, func() { c.fail(ctx.Err()) })
	err := step()
	if !stop() {
		return cmp.Or(err, ctx.Err())
	}
	return err
}

func (c *Conn) greet() error {
	answer, err := c.Call(wire.TypeServerCheck, []byte("{}"))
	c.FixedReply = bytes.Contains(answer, []byte(`"fixedReply":true`))
	return err
}

func (c *Conn) setUp(ctx context.Context) error {
	c.openPushes(wire.MustMarshal(wire.ConnectionSetupRequest{
		ClientVersion: "Nacos-Go-Client:v2.2.7",
		Labels:        wire.StringMap{"source": "sdk", "module": c.opts.Module, "AppName": "rollcall-bench"},
	}))
	// The setup has no answer, and a call may overtake it.
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		_, err := c.Call(wire.TypeHealthCheck, []byte("{}"))
		if wire.ErrorCode(err) != wire.CodeUnregistered {
			return err
		}
		clock.Sleep(ctx, pause)
	}
}

// Call sends a request and returns the JSON of a successful answer.
func (c *Conn) Call(kind string, body []byte) (answer []byte, err error) {
	done := make(chan struct{})
	c.Go(kind, body, func(a []byte, e error) {
		answer, err = bytes.Clone(a), e
		close(done)
	})
	<-done
	return answer, err
}

// Tend must be called every second or so. It sends an SDK's health check when one
// is due, and ends the connection if a call has waited for longer than patience.
// That spares each call a timer.
func (c *Conn) Tend(patience time.Duration) {
	c.mu.Lock()
	now, stuck := time.Now(), false
	for _, call := range c.calls {
		stuck = stuck || now.Sub(call.sent) > patience
	}
	due := c.err == nil && now.Sub(c.lastCall) >= healthPeriod
	c.mu.Unlock()
	if stuck {
		c.fail(fmt.Errorf("no answer within %v", patience))
	} else if due {
		c.Go(wire.TypeHealthCheck, []byte("{}"), func([]byte, error) {})
	}
}

// outcome returns nil if an answer reports success.
func outcome(answer []byte) error {
	if bytes.Contains(answer, []byte(`"resultCode":200`)) {
		return nil
	}
	return wire.Outcome("", answer)
}
