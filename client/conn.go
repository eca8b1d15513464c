package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const (
	agent      = "Rollcall-Go-Client:v1"
	grpcOffset = 1000
	// maxMessage fits the largest config, however JSON escapes it.
	maxMessage = 64 << 20
)

type server struct{ http, grpc string }

func parseServers(addresses []string) ([]server, error) {
	if len(addresses) == 0 {
		return nil, errors.New("Options.Servers is empty")
	}
	servers := make([]server, len(addresses))
	for i, address := range addresses {
		host, text, errSplit := net.SplitHostPort(address)
		port, errPort := strconv.Atoi(text)
		if errSplit != nil || errPort != nil {
			return nil, fmt.Errorf("Options.Servers has %q, which is not HOST:PORT", address)
		}
		servers[i] = server{http: address, grpc: net.JoinHostPort(host, strconv.Itoa(port+grpcOffset))}
	}
	return servers, nil
}

// ServerError is a server's answer that a call failed.
type ServerError struct {
	// Code is a Nacos error code or an HTTP status.
	Code    int
	Message string
}

func (e *ServerError) Error() string {
	return fmt.Sprintf("the server answered %d: %s", e.Code, e.Message)
}

// Is makes the error match ErrRefused or ErrUnavailable where its code says so.
func (e *ServerError) Is(target error) bool {
	switch e.Code {
	case 401, wire.CodeForbidden:
		return target == ErrRefused
	case wire.CodeUnregistered, wire.CodeOverLimit, 429:
		return target == ErrUnavailable
	default:
		return false
	}
}

// A conn is one TCP connection. The server knows the client by it, so it never
// redials by itself.
type conn struct {
	server server
	ip     string
	grpc   *grpc.ClientConn
	stream grpc.ClientStream
	// rollcall is false if the server is Nacos.
	rollcall bool
	// ended is closed with the stream. lastAnswer is in Unix nanoseconds.
	ended      <-chan struct{}
	end        context.CancelFunc
	lastAnswer atomic.Int64
}

func (c *Client) dial(to server) (_ *conn, err error) {
	ctx, cancel := context.WithTimeout(c.life, c.opts.Timeout)
	defer cancel()
	life, end := context.WithCancel(c.life)
	conn := &conn{server: to, ended: life.Done(), end: end}
	transport := insecure.NewCredentials()
	if c.opts.TLS != nil {
		transport = credentials.NewTLS(c.opts.TLS)
	}
	var dialled atomic.Bool
	conn.grpc, err = grpc.NewClient("passthrough:///"+to.grpc,
		grpc.WithTransportCredentials(transport), grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(wire.Codec{}), grpc.MaxCallRecvMsgSize(maxMessage)),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			if dialled.Swap(true) {
				return nil, net.ErrClosed
			}
			socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err == nil {
				c.link.learnIP(socket.LocalAddr())
			}
			return socket, err
		}))
	if err != nil {
		end()
		return nil, err
	}
	if err := c.handshake(ctx, life, conn); err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}

func (c *Client) handshake(ctx, life context.Context, conn *conn) (err error) {
	var header metadata.MD
	if err := conn.call(ctx, "", wire.TypeServerCheck, struct{}{}, nil, grpc.Header(&header)); err != nil {
		return err
	}
	conn.rollcall = len(header.Get(wire.RollcallHeader)) > 0
	conn.ip = c.link.localIP()
	path := "/" + wire.StreamService + "/" + wire.StreamMethod
	if conn.stream, err = conn.grpc.NewStream(life, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, path); err != nil {
		return err
	}
	// Nacos lets only a connection of the naming module register, and any listen.
	labels := wire.StringMap{"source": "sdk", "module": "naming"}
	if c.opts.App != "" {
		labels["AppName"] = c.opts.App
	}
	for name, value := range c.opts.Labels {
		labels["app_"+name] = value
	}
	setup := wire.ConnectionSetupRequest{ClientVersion: agent, Tenant: c.opts.Namespace, Labels: labels}
	if err := conn.send(wire.TypeConnectionSetup, setup); err != nil {
		return err
	}
	// The setup has no answer. Once a call passes, the server has read it.
	for {
		err := conn.call(ctx, "", wire.TypeHealthCheck, struct{}{}, nil)
		if failure, ok := errors.AsType[*ServerError](err); !ok || failure.Code != wire.CodeUnregistered || !clock.Sleep(ctx, 20*time.Millisecond) {
			return err
		}
	}
}

func (c *conn) close() {
	c.end()
	_ = c.grpc.Close() // It fails only if it was closed before.
}

func (c *conn) send(kind string, message any) error {
	return c.stream.SendMsg(&wire.Payload{Type: kind, ClientIP: c.ip, Body: wire.MustMarshal(message)})
}

// call makes one unary call, and decodes a successful answer into reply unless that is nil.
func (c *conn) call(ctx context.Context, token, kind string, request, reply any, options ...grpc.CallOption) error {
	body, err := wire.Marshal(request)
	if err != nil {
		return err
	}
	out, in := wire.Payload{Type: kind, ClientIP: c.ip, Body: body}, wire.Payload{}
	if token != "" {
		out.Headers = map[string]string{"accessToken": token}
	}
	if err := c.grpc.Invoke(ctx, "/"+wire.UnaryService+"/"+wire.UnaryMethod, &out, &in, options...); err != nil {
		return unavailable(err)
	}
	var result wire.Response
	if err := wire.Unmarshal(in.Body, &result); err != nil {
		return fmt.Errorf("decode %s: %w", in.Type, err)
	}
	switch failure := (&ServerError{Code: result.ErrorCode, Message: result.Message}); {
	case result.ResultCode == wire.CodeOK:
	case kind == wire.TypeConfigQuery && in.Type != wire.TypeErrorResponse && failure.Code == wire.CodeNoSuchConfig:
		return ErrNotFound
	case failure.Code == wire.CodeNotReady:
		return unavailable(failure)
	default:
		return failure
	}
	c.lastAnswer.Store(time.Now().UnixNano())
	if reply == nil {
		return nil
	}
	return wire.Unmarshal(in.Body, reply)
}
