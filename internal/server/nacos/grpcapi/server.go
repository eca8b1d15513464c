// Package grpcapi serves the gRPC protocol of Nacos 2.x and 3.x clients.
//
// A client is one TCP connection. It carries a stream, on which the server
// pushes and the client acknowledges, and any number of unary calls.
package grpcapi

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
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/h2"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const (
	defaultMaxConnections = 100_000
	// escapedSize is the most bytes that JSON spends on one byte of content: \u0000.
	escapedSize = 6
	// envelopeSize is room for everything in a message but the content.
	envelopeSize = 1 << 20
)

// Options configure a Server.
type Options struct {
	Ops *ops.Ops
	// Gate is that of Ops.
	Gate auth.Gate
	// Clock must be running. Silence is measured on it, so that a pause of this
	// node counts against no client.
	Clock *clock.Running
	// Ready reports whether the node has its data. Until then connections are refused.
	Ready func() bool
	// TLS, if set, is demanded of every client.
	TLS *tls.Config
	// MaxConnections bounds the open connections. Zero means defaultMaxConnections.
	MaxConnections int
	// UploadMemory bounds what the calls under way hold, half of it for clients
	// that have shown no right yet. Each half has room for the largest message
	// and a copy of it.
	UploadMemory int
	// Alone reports whether the node has no peers, so that reading a config waits
	// for nobody. Nil means that it may have some.
	Alone func() bool
	// KnowsToken reports whether Gate can judge a token without waiting for a
	// peer. Nil means that it knows none.
	KnowsToken func(token string) bool

	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// A Server is the gRPC server that SDKs connect to.
type Server struct {
	opts      Options
	transport h2.Options
	routes    map[string]route
	metrics   metrics
	refusals  *nacos.RefusalLog
	clients   atomic.Int64 // The connections that are set up.
	// These pace what is logged about proxies.
	sharedLog, strayLog rate.Sometimes

	mu       sync.Mutex
	conns    map[*conn]struct{} // Every open socket, whether set up or not.
	draining bool
	// lastMillis is the time in the latest connection id.
	lastMillis int64
}

// A route is a Route with its timer looked up beforehand.
type route struct {
	Route
	timer prometheus.Observer
}

// New returns a Server that is not serving yet.
func New(opts Options) *Server {
	opts.MaxConnections = cmp.Or(opts.MaxConnections, defaultMaxConnections)
	s := &Server{opts: opts, routes: map[string]route{}, conns: map[*conn]struct{}{}, metrics: newMetrics(opts.Metrics), refusals: nacos.NewRefusalLog(opts.Logger)}
	s.sharedLog.Interval, s.strayLog.Interval = time.Minute, time.Minute
	for _, r := range Routes() {
		s.routes[r.Type] = route{r, s.metrics.requests.WithLabelValues(r.Type)}
	}
	largest := escapedSize*opts.Ops.ConfigLimits().ContentBytes + envelopeSize
	s.transport = h2.Options{
		UnaryPath: wire.UnaryPath, StreamPath: wire.StreamPath,
		MaxMessage: largest, Budget: h2.NewBudget(max(opts.UploadMemory/2, 2*largest), s.metrics.overBudget.Inc),
	}
	metric.GaugeFunc(opts.Metrics, "rollcall_grpc_connections", "SDK connections that are set up.", s.Count)
	metric.GaugeFunc(opts.Metrics, "rollcall_grpc_upload_bytes", "Upload memory that the SDK calls under way hold.", s.transport.Budget.Held)
	return s
}

// Serve serves clients on l until ctx ends. It then sheds those that remain,
// closes l and waits for the calls under way.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	calls := context.WithoutCancel(ctx) // They end with their sockets, once those are shed.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	workers.Go(func() {
		clock.Every(ctx, sweepPeriod, s.sweep)
		s.Drain(ctx, 0)
		_ = l.Close() // Its owner may have been first.
		for _, c := range s.snapshot() {
			c.abort()
		}
	})
	for {
		socket, err := l.Accept()
		switch {
		case err == nil:
			if c := s.admit(socket); c != nil {
				workers.Go(func() { c.serve(calls) })
			}
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // Such as too many open files.
			s.opts.Logger.Warn("cannot accept a gRPC connection", "error", err)
			clock.Sleep(ctx, sweepPeriod)
		}
	}
}

type metrics struct {
	closed     *prometheus.CounterVec
	refused    *prometheus.CounterVec
	requests   *prometheus.HistogramVec
	failures   *prometheus.CounterVec
	pushes     *prometheus.CounterVec
	overBudget prometheus.Counter
}

func newMetrics(r prometheus.Registerer) metrics {
	return metrics{
		requests: promauto.With(r).NewHistogramVec(prometheus.HistogramOpts{
			Name: "rollcall_grpc_request_seconds", Help: "Time taken by SDK calls, by request type.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 9),
		}, []string{"type"}),
		overBudget: metric.Counter(r, "rollcall_grpc_upload_refusals_total", "Messages refused, and strangers disconnected, for want of upload memory."),
		closed:     metric.CounterVec(r, "rollcall_grpc_connections_closed_total", "SDK connections that ended, by cause.", "cause"),
		refused:    metric.CounterVec(r, "rollcall_grpc_connections_refused_total", "SDK connections that were refused, by reason.", "reason"),
		failures:   metric.CounterVec(r, "rollcall_grpc_request_failures_total", "SDK calls that failed, by request type and kind of fault.", "type", "kind"),
		pushes:     metric.CounterVec(r, "rollcall_grpc_pushes_total", "Pushes to SDKs, by type and result.", "type", "result"),
	}
}
