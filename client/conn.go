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
	"google.golang.org/grpc/status"

	"github.com/rollcall-registry/rollcall/internal/nacosclient/rpc"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const (
	agent      = "Rollcall-Go-Client:v1"
	grpcOffset = 1000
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
	*rpc.Conn
	server server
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
	var dialled atomic.Bool
	conn.Conn, err = rpc.Open(to.grpc, c.opts.TLS, grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		again := dialled.Swap(true)
		if again {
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
		return nil, publicError(err)
	}
	return conn, nil
}

func (c *Client) handshake(ctx, life context.Context, conn *conn) error {
	server, err := conn.Check(ctx)
	if err != nil {
		return err
	}
	conn.rollcall, conn.ClientIP = server.Rollcall, c.link.localIP()
	// Nacos lets only a connection of the naming module register, and any listen.
	labels := wire.StringMap{"source": "sdk", "module": "naming"}
	if c.opts.App != "" {
		labels["AppName"] = c.opts.App
	}
	for name, value := range c.opts.Labels {
		labels["app_"+name] = value
	}
	if err := conn.SetUp(life, wire.ConnectionSetupRequest{ClientVersion: agent, Tenant: c.opts.Namespace, Labels: labels}); err != nil {
		return err
	}
	conn.lastAnswer.Store(time.Now().UnixNano())
	return conn.AwaitSetup(ctx, 0)
}

func (c *conn) close() {
	c.end()
	c.Close()
}

// call makes one unary call, and decodes a successful answer into reply unless that is nil.
func (c *conn) call(ctx context.Context, token, kind string, request, reply any) error {
	if err := c.WithToken(token).Call(ctx, kind, request, reply); err != nil {
		return publicError(err)
	}
	c.lastAnswer.Store(time.Now().UnixNano())
	return nil
}

// publicError gives the error of a call as one that this package documents.
func publicError(err error) error {
	if _, lost := status.FromError(err); lost {
		return unavailable(err)
	}
	switch refusal, refused := errors.AsType[*wire.RefusalError](err); {
	case !refused:
		return err
	case refusal.Type == wire.ResponseType(wire.TypeConfigQuery) && refusal.ErrorCode == wire.CodeNoSuchConfig:
		return ErrNotFound
	case refusal.ErrorCode == wire.CodeNotReady:
		return unavailable(&ServerError{Code: refusal.ErrorCode, Message: refusal.Message})
	default:
		return &ServerError{Code: refusal.ErrorCode, Message: refusal.Message}
	}
}
