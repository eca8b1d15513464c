// Package nacostest is a small client for Nacos's gRPC protocol, for tests,
// benchmarks and tools. Unlike an SDK it neither caches, retries nor reconnects,
// so a caller sees exactly what the server did. It works with any Nacos server.
package nacostest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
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
	// ID and Abilities are what the server said in the handshake.
	ID        string
	Abilities map[string]bool

	opts    Options
	channel *grpc.ClientConn
	stream  grpc.ClientStream
	life    context.Context //nolint:containedctx // It is the lifetime of the stream.
	end     context.CancelCauseFunc
	workers sync.WaitGroup
}

// An Error is a failure that the server reported.
type Error struct {
	Type string // wire.TypeErrorResponse, or the response type of a typed failure.
	wire.Response
}

func (e *Error) Error() string { return fmt.Sprintf("%s %d: %s", e.Type, e.ErrorCode, e.Message) }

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
	opts.ClientIP = cmp.Or(opts.ClientIP, "127.0.0.1")
	opts.Agent = cmp.Or(opts.Agent, "Nacos-Go-Client:v2.2.7")
	transport := insecure.NewCredentials()
	if opts.TLS != nil {
		transport = credentials.NewTLS(opts.TLS)
	}
	dialOptions := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(1 << 20),
		grpc.WithStaticConnWindowSize(1 << 20),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(wire.Codec{}), grpc.MaxCallRecvMsgSize(128<<20)),
	}
	if opts.Dial != nil {
		dialOptions = append(dialOptions, grpc.WithContextDialer(opts.Dial))
	}
	channel, err := grpc.NewClient("passthrough:///"+addr, dialOptions...)
	if err != nil {
		return nil, err
	}
	c := &Conn{opts: opts, channel: channel}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c, nil
}

// Share returns a further client on the same TCP connection, as a proxy makes
// one. It has not done the handshake, and ends with c.
func (c *Conn) Share(clientIP string) *Conn {
	other := &Conn{opts: c.opts, channel: c.channel}
	other.opts.ClientIP = clientIP
	other.life, other.end = context.WithCancelCause(c.life)
	return other
}

// Setup does the handshake on a connection from Open.
func (c *Conn) Setup(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { c.end(ctx.Err()) })()
	var check wire.ServerCheckResponse
	if err := c.Call(ctx, wire.TypeServerCheck, struct{}{}, &check); err != nil {
		return err
	}
	c.ID = check.ConnectionID
	var err error
	c.stream, err = c.channel.NewStream(c.life, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true},
		"/"+wire.StreamService+"/"+wire.StreamMethod)
	if err != nil {
		return err
	}
	labels := wire.StringMap{"source": "sdk", "module": "naming"}
	maps.Copy(labels, c.opts.Labels)
	setup := wire.ConnectionSetupRequest{ClientVersion: c.opts.Agent, Labels: labels}
	if check.SupportAbilityNegotiation {
		setup.AbilityTable = map[string]bool{}
	}
	if err := c.send(wire.TypeConnectionSetup, setup); err != nil {
		return err
	}
	if err := c.awaitSetup(ctx, check.SupportAbilityNegotiation); err != nil {
		return err
	}
	c.workers.Go(c.readPushes)
	if !c.opts.NoHealthChecks {
		c.workers.Go(func() { clock.Every(c.life, healthPeriod, func() { _ = c.HealthCheck(c.life) }) })
	}
	return nil
}

// awaitSetup waits for the SetupAckRequest or, as SDKs do with a server that sends none, a moment.
func (c *Conn) awaitSetup(ctx context.Context, negotiated bool) error {
	if !negotiated {
		clock.Sleep(ctx, 100*time.Millisecond)
		return ctx.Err()
	}
	var p wire.Payload
	if err := c.stream.RecvMsg(&p); err != nil {
		return err
	}
	var ack wire.SetupAckRequest
	err := wire.Unmarshal(p.Body, &ack)
	c.Abilities = ack.AbilityTable
	return err
}

func (c *Conn) send(messageType string, message any) error {
	body, err := wire.Marshal(message)
	if err != nil {
		return err
	}
	return c.stream.SendMsg(&wire.Payload{Type: messageType, ClientIP: c.opts.ClientIP, Body: body})
}

func (c *Conn) readPushes() {
	for {
		var p wire.Payload
		err := c.stream.RecvMsg(&p)
		if err == nil {
			err = c.handlePush(&p)
		}
		if err != nil {
			c.end(err)
			return
		}
	}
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
	ack := wire.OK()
	ack.RequestID = requestID(p.Body)
	if c.opts.SloppyAcks {
		ack.Success = false
		return c.send("ConfigChangeNotifyResponse", ack)
	}
	return c.send(strings.TrimSuffix(p.Type, "Request")+"Response", ack)
}

// requestID reads a push no further than its id, so that a benchmark with large
// lists measures the server and not this client.
func requestID(body []byte) string {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		if decoder.StackDepth() == 1 && token.String() == "requestId" {
			id, _ := decoder.ReadToken() // A push that ends here gets an ack that matches nothing.
			return id.String()
		}
	}
	return ""
}

// Raw sends body as it is and returns the answer, whether success or failure.
func (c *Conn) Raw(ctx context.Context, requestType string, body []byte) (*wire.Payload, error) {
	request := &wire.Payload{Type: requestType, Headers: c.opts.Headers, ClientIP: c.opts.ClientIP, Body: body}
	answer := new(wire.Payload)
	return answer, c.channel.Invoke(ctx, "/"+wire.UnaryService+"/"+wire.UnaryMethod, request, answer)
}

// Call sends request as JSON and, unless response is nil, decodes the answer
// into it. A failure that the server reports is an *Error.
func (c *Conn) Call(ctx context.Context, requestType string, request, response any) error {
	body, err := wire.Marshal(request)
	if err != nil {
		return err
	}
	answer, err := c.Raw(ctx, requestType, body)
	if err != nil {
		return err
	}
	var envelope wire.Response
	if err := wire.Unmarshal(answer.Body, &envelope); err != nil {
		return err
	}
	if envelope.ResultCode != wire.CodeOK {
		return &Error{Type: answer.Type, Response: envelope}
	}
	if response == nil {
		return nil
	}
	return wire.Unmarshal(answer.Body, response)
}

// Done is closed when the stream has ended.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err says why the stream ended.
func (c *Conn) Err() error { return context.Cause(c.life) }

// Close drops the connection without deregistering anything, as a dying
// process does. It waits for a push callback that is running.
func (c *Conn) Close() {
	c.end(net.ErrClosed)
	_ = c.channel.Close() // Closing twice is harmless.
	c.workers.Wait()
}
