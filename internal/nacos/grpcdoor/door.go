// Package grpcdoor serves the gRPC protocol of Nacos 2.x and 3.x clients.
//
// A client is one TCP connection. It carries a stream, on which the server
// pushes and the client acknowledges, and any number of unary calls.
package grpcdoor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/rollcall-registry/rollcall/internal/clock"
	"github.com/rollcall-registry/rollcall/internal/nacos"
	"github.com/rollcall-registry/rollcall/internal/nacos/wire"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// DefaultMaxConnections is the default of Options.MaxConnections.
const DefaultMaxConnections = 100_000

const (
	// escapedSize is the most bytes that JSON spends on one byte of content: \u0000.
	escapedSize = 6
	// envelopeSize is room for everything in a message but the content.
	envelopeSize = 1 << 20
	// The windows are fixed, which spares each call the pings that probe for better
	// ones. That of a call is the most that it can bring before it is read; grpc-go
	// widens it to the message's size from then on.
	connWindow = 1 << 20
	callWindow = 64 << 10
	// maxReads bounds the messages that one connection has half received.
	maxReads = 4
	// maxCalls bounds the calls that one connection has under way; more wait in the client.
	maxCalls = 1024
)

// Options configure a Door.
type Options struct {
	Ops *ops.Ops
	// Clock must be running. Silence is measured on it, so that a pause of this
	// node counts against no client.
	Clock *clock.Running
	// Ready reports whether the node has its data. Until then connections are refused.
	Ready func() bool
	// TLS, if set, is demanded of every client.
	TLS *tls.Config
	// MaxConnections bounds the open connections. Zero means DefaultMaxConnections.
	MaxConnections int

	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// A Door is the gRPC server that SDKs connect to.
type Door struct {
	opts     Options
	server   *grpc.Server
	routes   map[string]route
	metrics  metrics
	refusals *nacos.RefusalLog
	clients  atomic.Int64 // The connections that are set up.

	mu       sync.Mutex
	conns    map[*conn]struct{} // Every open socket, whether set up or not.
	draining bool
	// lastMillis is the time in the latest connection id.
	lastMillis int64
}

// New returns a Door that is not serving yet.
func New(opts Options) *Door {
	opts.MaxConnections = cmp.Or(opts.MaxConnections, DefaultMaxConnections)
	d := &Door{opts: opts, conns: map[*conn]struct{}{}, metrics: newMetrics(opts.Metrics), refusals: nacos.NewRefusalLog(opts.Logger)}
	d.routes = d.metrics.instrument(Routes())

	transport := insecure.NewCredentials()
	if opts.TLS != nil {
		transport = credentials.NewTLS(opts.TLS)
	}
	// There are no stream workers: each client's stream would keep one for good.
	d.server = grpc.NewServer(
		grpc.Creds(admission{TransportCredentials: transport, door: d}),
		grpc.ForceServerCodecV2(wire.Codec{}),
		grpc.MaxRecvMsgSize(escapedSize*opts.Ops.Configs.Limits().ContentBytes+envelopeSize),
		grpc.MaxConcurrentStreams(maxCalls),
		grpc.MaxHeaderListSize(64<<10),
		grpc.StaticStreamWindowSize(callWindow),
		grpc.StaticConnWindowSize(connWindow),
		grpc.WaitForHandlers(true),
		// The Go and Python SDKs ping every minute, which the default policy punishes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	d.server.RegisterService(&grpc.ServiceDesc{
		ServiceName: wire.UnaryService,
		Methods:     []grpc.MethodDesc{{MethodName: wire.UnaryMethod, Handler: d.serveUnary}},
	}, nil)
	d.server.RegisterService(&grpc.ServiceDesc{
		ServiceName: wire.StreamService,
		Streams:     []grpc.StreamDesc{{StreamName: wire.StreamMethod, Handler: d.serveStream, ServerStreams: true, ClientStreams: true}},
	}, nil)
	return d
}

// Serve serves clients on l until ctx ends. It then sheds those that remain,
// closes l and waits for the calls under way.
func (d *Door) Serve(ctx context.Context, l net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() {
		clock.Every(ctx, sweepPeriod, d.sweep)
		d.Drain(ctx, 0)
		d.server.Stop()
	})
	err := d.server.Serve(l)
	cancel()
	keeper.Wait()
	if errors.Is(err, grpc.ErrServerStopped) {
		return nil
	}
	return err
}
