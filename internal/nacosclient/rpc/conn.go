// Package rpc is one connection of Nacos's gRPC protocol, to a Nacos or a Rollcall.
// It neither caches, retries nor logs in. It links none of the server, so that the
// public package client can be built on it.
package rpc

import (
	"context"
	"crypto/tls"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// maxMessage fits the largest config, however JSON escapes it.
const maxMessage = 64 << 20

// A Conn is safe for concurrent calls. One goroutine may Receive and Ack.
type Conn struct {
	// ClientIP is the address that the client declares, and Headers go with every
	// Call. Neither may change while a call is under way.
	ClientIP string
	Headers  map[string]string

	channel *grpc.ClientConn
	stream  grpc.ClientStream
}

// Open returns a connection that dials with its first call. Like the SDKs it uses
// no proxy. config is nil for a server without TLS.
func Open(address string, config *tls.Config, more ...grpc.DialOption) (*Conn, error) {
	transport := insecure.NewCredentials()
	if config != nil {
		transport = credentials.NewTLS(config)
	}
	channel, err := grpc.NewClient("passthrough:///"+address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(transport), grpc.WithNoProxy(), grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(wire.Codec{}), grpc.MaxCallRecvMsgSize(maxMessage)),
	}, more...)...)
	return &Conn{channel: channel}, err
}

// Close drops the socket, with its stream and its calls.
func (c *Conn) Close() {
	_ = c.channel.Close() // It fails only if it was closed before.
}

// Server is what a server says of itself in the first call.
type Server struct {
	wire.ServerCheckResponse
	// Rollcall is false for a Nacos.
	Rollcall bool `json:"-"`
}

// Check begins the handshake.
func (c *Conn) Check(ctx context.Context) (server Server, err error) {
	var header metadata.MD
	err = c.Call(ctx, wire.TypeServerCheck, struct{}{}, &server, grpc.Header(&header))
	server.Rollcall = len(header.Get(wire.RollcallHeader)) > 0
	return server, err
}

// SetUp opens the stream of pushes, which lasts as long as life.
func (c *Conn) SetUp(life context.Context, setup wire.ConnectionSetupRequest) (err error) {
	c.stream, err = c.channel.NewStream(life, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, wire.StreamPath)
	if err != nil {
		return err
	}
	return c.send(wire.TypeConnectionSetup, setup)
}

// AwaitSetup ends the handshake. The setup has no answer, but once a call passes
// the server has read it. It makes that many tries, or with 0 as many as ctx allows.
func (c *Conn) AwaitSetup(ctx context.Context, tries int) error {
	for try := 1; ; try++ {
		err := c.HealthCheck(ctx)
		if wire.ErrorCode(err) != wire.CodeUnregistered || try == tries || !clock.Sleep(ctx, 20*time.Millisecond) {
			return err
		}
	}
}

// HealthCheck shows the server that the client is alive.
func (c *Conn) HealthCheck(ctx context.Context) error {
	return c.Call(ctx, wire.TypeHealthCheck, struct{}{}, nil)
}

// Receive waits for the next push.
func (c *Conn) Receive() (*wire.Payload, error) {
	push := new(wire.Payload)
	return push, c.stream.RecvMsg(push)
}

// Serve hands each push to handle, until that or the stream fails.
func (c *Conn) Serve(handle func(*wire.Payload) error) error {
	for {
		push, err := c.Receive()
		if err == nil {
			err = handle(push)
		}
		if err != nil {
			return err
		}
	}
}

// Ack answers a push of some type.
func (c *Conn) Ack(pushType string, ack wire.Response) error {
	return c.send(wire.ResponseType(pushType), ack)
}

func (c *Conn) send(kind string, message any) error {
	return c.stream.SendMsg(&wire.Payload{Type: kind, ClientIP: c.ClientIP, Body: wire.MustMarshal(message)})
}

// WithToken returns the connection for calls that carry a token, unless that is empty.
func (c *Conn) WithToken(token string) *Conn {
	if token == "" {
		return c
	}
	return &Conn{ClientIP: c.ClientIP, Headers: map[string]string{"accessToken": token}, channel: c.channel}
}

// Raw sends body as it is and returns the answer, whether success or failure. Its
// errors are gRPC's.
func (c *Conn) Raw(ctx context.Context, kind string, body []byte, options ...grpc.CallOption) (*wire.Payload, error) {
	answer := new(wire.Payload)
	return answer, c.channel.Invoke(ctx, wire.UnaryPath, &wire.Payload{Type: kind, Headers: c.Headers, ClientIP: c.ClientIP, Body: body}, answer, options...)
}

// Call sends request as JSON and, unless reply is nil, decodes the answer into it.
// A failure that the server reports is a *wire.RefusalError.
func (c *Conn) Call(ctx context.Context, kind string, request, reply any, options ...grpc.CallOption) error {
	body, err := wire.Marshal(request)
	if err != nil {
		return err
	}
	answer, err := c.Raw(ctx, kind, body, options...)
	if err == nil {
		err = wire.Outcome(answer.Type, answer.Body)
	}
	if err != nil || reply == nil {
		return err
	}
	return wire.Unmarshal(answer.Body, reply)
}
