package node

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/api"
	"github.com/rollcall-registry/rollcall/internal/server/console"
	"github.com/rollcall-registry/rollcall/internal/server/limit"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/httpapi"
)

const (
	// maxHeaderBytes is Nacos's: the Java SDK 1.x sends metadata in the query.
	maxHeaderBytes = 512 << 10
	// answerTimeout is above the longest long poll. Streams and waits that may
	// take longer move the deadline themselves.
	answerTimeout = 5 * time.Minute
	// finishTime is what a stopping node gives requests to finish by
	// themselves, and then once more to answer that they were cut short.
	finishTime = time.Second
)

// wireHTTP mounts all that the HTTP port serves.
func (n *Node) wireHTTP() error {
	prefix, proxies := n.settings.contextPath(), n.settings.TrustedProxies
	n.mountNacos()
	n.mux.Handle(api.Prefix+"/", onDemand(func() http.Handler { return api.New(n.ops, proxies) }))
	n.mux.Handle(prefix+"/", onDemand(func() http.Handler { return console.New(n.ops, prefix, proxies) }))
	if prefix != "" {
		n.mux.Handle("GET /{$}", http.RedirectHandler(prefix+"/", http.StatusFound))
	}
	n.mountMetrics()
	// Go's profiles, without the command line, since a webhook's URL may hold a secret.
	for name, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		n.mux.Handle("GET /debug/pprof/"+name, n.guard(ops.Admin, "", handler))
	}
	n.serveHTTP()
	return nil
}

// onDemand builds a handler at its first request. The API's schemas and the console's
// templates take megabytes, which a node that only SDKs talk to is spared.
func onDemand(build func() http.Handler) http.Handler {
	handler := sync.OnceValue(build)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) })
}

func (n *Node) mountNacos() {
	prefix := n.settings.contextPath()
	options := httpapi.Options{
		Ops: n.ops, Gate: n.domain.Gate, HasData: n.hasData, Ready: n.Ready, Unready: n.cluster.Unready, ContextPath: prefix,
		TrustedProxies: n.settings.TrustedProxies, Address: n.httpListener.Addr().(*net.TCPAddr).AddrPort(),
		Logger: n.log, Metrics: n.metrics,
	}
	if n.settings.PublicServerList {
		options.PublicMembers = n.cluster.Presences
	}
	server := httpapi.New(options)
	n.onStop(server.Close)
	for _, root := range httpapi.Roots() {
		n.mux.Handle(prefix+root, server)
	}
}

func (n *Node) mountMetrics() {
	n.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(n.metrics).NewGauge(prometheus.GaugeOpts{
		Name: "rollcall_build_info", Help: "Always 1; the label is the version.",
		ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	metric.Flag(n.metrics, "rollcall_ready", "1 while the node has its data and is not stopping.", n.Ready)
	handler := promhttp.HandlerFor(n.metrics, promhttp.HandlerOpts{})
	if !n.settings.PublicMetrics { // Any user may see them, since they name no service or config.
		handler = n.guard(ops.Filtered, " (or start the node with --public-metrics)", handler)
	}
	n.mux.Handle("GET /metrics", handler)
	n.mux.Handle("GET "+n.settings.contextPath()+"/actuator/prometheus", handler) // Where scrape configs for Nacos look.
}

func (n *Node) serveHTTP() {
	requests, cutShort := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: headAsGet(n.guardOpenMode(limit.Bodies(n.mux, int64(n.settings.MaxUploadMemory), n.refusals))),
		// ReadTimeout does not bound the answer: net/http lifts it once the body is read.
		ReadHeaderTimeout: n.settings.HeaderTimeout, ReadTimeout: n.settings.BodyTimeout, IdleTimeout: n.settings.IdleTimeout,
		WriteTimeout: answerTimeout, MaxHeaderBytes: maxHeaderBytes,
		BaseContext: func(net.Listener) context.Context { return requests },
		ErrorLog:    slog.NewLogLogger(n.log.Handler(), slog.LevelWarn),
	}
	limit.Connections(server, n.settings.MaxConnections, n.refusals)
	listener := n.httpListener
	if secure := n.tlsFor("http/1.1"); secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	n.serve(func(ctx context.Context) error {
		defer cutShort()
		served := make(chan error, 1)
		go func() { served <- server.Serve(listener) }()
		select {
		case err := <-served:
			return errors.Join(err, server.Close())
		case <-ctx.Done():
		}
		defer time.AfterFunc(finishTime, cutShort).Stop()
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*finishTime)
		defer cancel()
		return errors.Join(server.Shutdown(patience), server.Close())
	})
}

// headAsGet keeps every protocol from telling the two apart. The server goes by the
// request that it read, and so still leaves out the body.
func headAsGet(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			r = r.Clone(r.Context())
			r.Method = http.MethodGet
		}
		next.ServeHTTP(w, r)
	})
}

// wireGRPC comes after wireHTTP, so that a stopping node still answers
// HTTP, and says there that it is not ready, while it sheds its connections.
func (n *Node) wireGRPC() error {
	n.sdks = grpcapi.New(grpcapi.Options{
		Ops: n.ops, Gate: n.domain.Gate, Clock: n.clock, Ready: n.Ready, TLS: n.tlsFor("h2"), MaxConnections: n.settings.MaxConnections,
		UploadMemory: int(n.settings.MaxUploadMemory), Alone: func() bool { return len(n.cluster.Net().Members()) == 1 },
		KnowsToken: n.domain.Users.KnowsToken, Logger: n.log, Metrics: n.metrics,
	})
	n.domain.SDKs = n.sdks
	n.serve(func(ctx context.Context) error { return n.sdks.Serve(ctx, n.grpcListener) })
	n.whileStopping(func() {
		if len(n.cluster.Net().Members()) > 1 { // A lone node's clients have nowhere to go.
			n.sdks.Drain(context.Background(), n.settings.ShedTime)
		}
	})
	n.domain.Fleet = inspect.NewFleet(n.domain.Inspector, n.sdks, n.cluster.Net())
	n.background(n.domain.Fleet.Run)
	return nil
}

// A mux remembers what is mounted on it, so that a test can hold every protocol,
// also a later one, to the rule that nothing answers a stranger.
type mux struct {
	http.ServeMux
	patterns []string
}

func (m *mux) Handle(pattern string, handler http.Handler) {
	m.patterns = append(m.patterns, pattern)
	m.ServeMux.Handle(pattern, handler)
}

// Mounts lists the patterns, as for http.ServeMux, that the HTTP port serves.
func (n *Node) Mounts() []string { return slices.Clone(n.mux.patterns) }
