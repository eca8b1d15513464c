// Package xds serves Envoy, proxyless gRPC and istiod with the aggregated
// discovery service, in its state-of-the-world and its delta form.
package xds

import (
	"context"
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	ads "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/net/netutil"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"

	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

const (
	// maxRequest fits the names of 100,000 clusters.
	maxRequest = 16 << 20
	// maxStreams is per connection. A client needs one.
	maxStreams = 8
)

// Options are what a Server is built from.
type Options struct {
	Model model.Exposed
	// Ready reports whether the node has its data. An empty answer before then
	// would delete services across the mesh.
	Ready func() bool
	TLS   *tls.Config
	// ProxyListen is where an Envoy that asks for all listeners is told to listen.
	ProxyListen netip.AddrPort
	// IstioNamespace is the one that ServiceEntries are put in.
	IstioNamespace string

	MaxConnections int
	// MaxNames bounds the resources of one type that a stream may name.
	MaxNames int
	Logger   *slog.Logger
	Metrics  prometheus.Registerer
}

// Server answers xDS streams.
type Server struct {
	ads.UnimplementedAggregatedDiscoveryServiceServer
	opts    Options
	streams prometheus.Gauge
	sent    prometheus.Counter
	nacks   prometheus.Counter
}

// New returns a server that does nothing until Serve.
func New(opts Options) *Server {
	promauto.With(opts.Metrics).NewCounterFunc(prometheus.CounterOpts{Name: "rollcall_mesh_rebuilds_total", Help: "Times that a service was mapped for the mesh."},
		func() float64 { return float64(opts.Model.Rebuilds()) })
	return &Server{
		opts:    opts,
		streams: metric.Gauge(opts.Metrics, "rollcall_xds_streams", "Open xDS streams."),
		sent:    metric.Counter(opts.Metrics, "rollcall_xds_responses_total", "xDS responses sent."),
		nacks:   metric.Counter(opts.Metrics, "rollcall_xds_rejections_total", "xDS responses that a client rejected."),
	}
}

// Serve answers on listener until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxRequest), grpc.MaxConcurrentStreams(maxStreams), grpc.ConnectionTimeout(10 * time.Second), grpc.WaitForHandlers(true),
		// istiod pings after 30 quiet seconds, which gRPC punishes by default.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingTimeout, MaxConnectionIdle: 2 * time.Minute}),
	}
	if s.opts.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.opts.TLS)))
	}
	server := grpc.NewServer(options...)
	ads.RegisterAggregatedDiscoveryServiceServer(server, s)

	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wg.Go(func() {
		s.opts.Model.Follow(ctx)
		server.Stop()
	})
	return server.Serve(hearingListener{netutil.LimitListener(listener, s.opts.MaxConnections)})
}

// StreamAggregatedResources serves a state-of-the-world client.
func (s *Server) StreamAggregatedResources(wire ads.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	receive := func() (request, error) {
		r, err := wire.Recv()
		return request{
			node: r.GetNode(), typeURL: r.GetTypeUrl(), nonce: r.GetResponseNonce(),
			rejected: r.GetErrorDetail() != nil, why: r.GetErrorDetail().GetMessage(), subscribe: r.GetResourceNames(),
		}, err
	}
	send := func(w *watch, changed []*resource, _ []string) error {
		if w.kind.complete {
			changed = nil
			for _, name := range slices.Sorted(maps.Keys(w.sent)) {
				if r := w.sent[name].resource; r != nil {
					changed = append(changed, r)
				}
			}
		}
		response := &ads.DiscoveryResponse{TypeUrl: w.typeURL, Nonce: w.nonce, VersionInfo: versionOf(changed)}
		for _, r := range changed {
			response.Resources = append(response.Resources, r.body)
		}
		return wire.Send(response)
	}
	return s.serve(wire.Context(), false, receive, send)
}

// DeltaAggregatedResources serves an incremental client.
func (s *Server) DeltaAggregatedResources(wire ads.AggregatedDiscoveryService_DeltaAggregatedResourcesServer) error {
	receive := func() (request, error) {
		r, err := wire.Recv()
		return request{
			node: r.GetNode(), typeURL: r.GetTypeUrl(), nonce: r.GetResponseNonce(),
			rejected: r.GetErrorDetail() != nil, why: r.GetErrorDetail().GetMessage(),
			subscribe: r.GetResourceNamesSubscribe(), unsubscribe: r.GetResourceNamesUnsubscribe(), has: r.GetInitialResourceVersions(),
		}, err
	}
	send := func(w *watch, changed []*resource, removed []string) error {
		response := &ads.DeltaDiscoveryResponse{TypeUrl: w.typeURL, Nonce: w.nonce, RemovedResources: removed}
		for _, r := range changed {
			response.Resources = append(response.Resources, &ads.Resource{Name: r.name, Version: r.version, Resource: r.body})
		}
		return wire.Send(response)
	}
	return s.serve(wire.Context(), true, receive, send)
}

// A quiet client is pinged, and dropped if it does not answer.
const pingAfter, pingTimeout = 20 * time.Second, 10 * time.Second

// A hearingListener notes when each connection was last heard. gRPC ends a stream
// alike for a client that left and for one that is cut off, which keeps its endpoints.
type hearingListener struct{ net.Listener }

func (l hearingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &hearingConn{Conn: conn, remote: &hearingAddr{Addr: conn.RemoteAddr(), opened: time.Now()}}, nil
}

type hearingConn struct {
	net.Conn
	remote *hearingAddr
}

// A hearingAddr carries the time, since its address is all that a stream sees of a connection.
type hearingAddr struct {
	net.Addr
	opened     time.Time
	heardAfter atomic.Int64
}

func (c *hearingConn) RemoteAddr() net.Addr { return c.remote }

func (c *hearingConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if n > 0 {
		c.remote.heardAfter.Store(int64(time.Since(c.remote.opened)))
	}
	return n, err
}

// lossOf says how the stream of ctx has ended, and how long it was quiet.
func lossOf(ctx context.Context) (cause eviction.Cause, quiet time.Duration) {
	if p, ok := peer.FromContext(ctx); ok {
		if remote, ok := p.Addr.(*hearingAddr); ok {
			quiet = time.Since(remote.opened) - time.Duration(remote.heardAfter.Load())
		}
	}
	if quiet > pingAfter+pingTimeout/2 {
		return eviction.Mute, quiet
	}
	return eviction.Closed, quiet
}
