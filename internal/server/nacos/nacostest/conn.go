// Package nacostest gives tests a client of Nacos's gRPC protocol. Unlike an SDK it
// neither caches nor retries, so a test sees exactly what the server did. It works
// with any Nacos server.
package nacostest

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/nacosclient/rpc"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// healthPeriod is how often an SDK shows that it is alive.
const healthPeriod = 5 * time.Second

// Options configure a connection. The zero value is a client without credentials.
type Options struct {
	Namespace string            // Of the typed calls, spelt as it is to be sent.
	Group     string            // Of the typed calls. The default is DEFAULT_GROUP.
	Headers   map[string]string // Sent with every call, such as "accessToken".
	Labels    map[string]string
	ClientIP  string // The address that the client declares. The default is 127.0.0.1.
	Agent     string
	TLS       *tls.Config
	// Dial replaces the TCP dialer.
	Dial func(ctx context.Context, addr string) (net.Conn, error)

	// OnPush is called for each push, in order, before it is acknowledged. While
	// it blocks the stream is not read. If it returns false no ack is sent.
	OnPush func(*wire.Payload) bool
	// OnService and OnConfig are called likewise with the two common pushes.
	OnService func(wire.ServiceInfo)
	OnConfig  func(wire.Config)
	// SloppyAcks makes every ack one of the Go SDK's: of the wrong type, and with success false.
	SloppyAcks bool
	// NoHealthChecks keeps the client from speaking when it has nothing to say.
	NoHealthChecks bool
}

// A Conn is one connection. It is safe for concurrent use.
type Conn struct {
	*rpc.Conn
	// ID and Abilities are what the server said in the handshake.
	ID        string
	Abilities map[string]bool

	opts    Options
	life    context.Context //nolint:containedctx // It is the lifetime of the stream.
	end     context.CancelCauseFunc
	workers sync.WaitGroup
}

// Dial connects to a server's gRPC address and completes the handshake.
func Dial(ctx context.Context, addr string, opts Options) (*Conn, error) {
	c, err := Open(addr, opts)
	if err != nil {
		return nil, err
	}
	if err := c.Setup(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("connect to %s: %w", addr, err)
	}
	return c, nil
}

// Open returns a connection that has not done the handshake.
func Open(addr string, opts Options) (*Conn, error) {
	opts.Group = cmp.Or(opts.Group, "DEFAULT_GROUP")
	tuning := []grpc.DialOption{
		grpc.WithStaticStreamWindowSize(1 << 20), grpc.WithStaticConnWindowSize(1 << 20), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(128 << 20)),
	}
	if opts.Dial != nil {
		tuning = append(tuning, grpc.WithContextDialer(opts.Dial))
	}
	conn, err := rpc.Open(addr, opts.TLS, tuning...)
	conn.ClientIP, conn.Headers = cmp.Or(opts.ClientIP, "127.0.0.1"), opts.Headers
	c := &Conn{Conn: conn, opts: opts}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c, err
}

// Share returns a further client on the same TCP connection, as a proxy makes
// one. It has not done the handshake, and ends with c.
func (c *Conn) Share(clientIP string) *Conn {
	other := &Conn{Conn: new(*c.Conn), opts: c.opts}
	other.ClientIP = clientIP
	other.life, other.end = context.WithCancelCause(c.life)
	return other
}

// Setup does the handshake on a connection from Open.
func (c *Conn) Setup(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { c.end(ctx.Err()) })()
	server, err := c.Check(ctx)
	if err != nil {
		return err
	}
	c.ID = server.ConnectionID
	labels := wire.StringMap{"source": "sdk", "module": "naming"}
	maps.Copy(labels, c.opts.Labels)
	setup := wire.ConnectionSetupRequest{ClientVersion: cmp.Or(c.opts.Agent, "Nacos-Go-Client:v2.2.7"), Labels: labels}
	await := func() error { return c.AwaitSetup(ctx, 0) }
	if server.SupportAbilityNegotiation {
		setup.AbilityTable, await = map[string]bool{}, c.readAbilities
	}
	if err := c.SetUp(c.life, setup); err != nil {
		return err
	}
	if err := await(); err != nil {
		return err
	}
	c.workers.Go(func() { c.end(c.Serve(c.handlePush)) })
	if !c.opts.NoHealthChecks {
		c.workers.Go(func() { clock.Every(c.life, healthPeriod, func() { _ = c.HealthCheck(c.life) }) })
	}
	return nil
}

func (c *Conn) readAbilities() error {
	push, err := c.Receive()
	if err != nil {
		return err
	}
	var ack wire.SetupAckRequest
	err = wire.Unmarshal(push.Body, &ack)
	c.Abilities = ack.AbilityTable
	return err
}

func (c *Conn) handlePush(p *wire.Payload) error {
	if c.opts.OnPush != nil && !c.opts.OnPush(p) {
		return nil
	}
	switch {
	case p.Type == wire.TypeNotifySubscriber && c.opts.OnService != nil:
		var push wire.ServiceInfoMessage
		if err := wire.Unmarshal(p.Body, &push); err != nil {
			return err
		}
		c.opts.OnService(push.ServiceInfo)
	case p.Type == wire.TypeConfigChangeNotify && c.opts.OnConfig != nil:
		var push wire.Config
		if err := wire.Unmarshal(p.Body, &push); err != nil {
			return err
		}
		c.opts.OnConfig(push)
	}
	id, _ := wire.Member(p.Body, `"requestId":"`) // Decoding large lists would have a benchmark measure this client.
	ack := wire.OK()
	ack.RequestID = string(id)
	if c.opts.SloppyAcks {
		ack.Success = false
		return c.Ack(wire.TypeConfigChangeNotify, ack)
	}
	return c.Ack(p.Type, ack)
}

// Done is closed when the stream has ended.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err says why the stream ended.
func (c *Conn) Err() error { return context.Cause(c.life) }

// Close drops the connection without deregistering anything, as a dying
// process does. It waits for a push callback that is running.
func (c *Conn) Close() {
	c.end(net.ErrClosed)
	c.Conn.Close()
	c.workers.Wait()
}
