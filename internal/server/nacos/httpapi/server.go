// Package httpapi serves versions 1, 2 and 3 of Nacos's HTTP API, and the UDP
// pushes that 1.x clients ask for through it.
package httpapi

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
)

const (
	// escapedSize is the most bytes that a form spends on one byte of content: %00.
	escapedSize = 3
	// envelopeSize is room for everything in a request but the content.
	envelopeSize = 2 << 20
)

// Options configure a Server.
type Options struct {
	Ops *ops.Ops
	// Gate is the one that Ops uses. The server asks it only about requests that
	// reach no operation.
	Gate auth.Gate
	// HasData reports whether the node can answer, and Ready whether load
	// balancers should use it. A stopping node has data but is not ready.
	HasData, Ready func() bool
	// Unready says why a node has no data to answer with, if that is not because it is starting.
	Unready func() error
	// ContextPath comes before every path: "/nacos", or "" for none.
	ContextPath string
	// TrustedProxies are those whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// PublicMembers, if set, gives the server list that anyone may fetch.
	PublicMembers func() []cluster.Presence
	// Address is where the HTTP server listens. UDP pushes leave from its IP.
	Address netip.AddrPort

	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// A Server is the http.Handler of Nacos's API.
type Server struct {
	opts     Options
	mux      *http.ServeMux
	requests *prometheus.HistogramVec
	failures *prometheus.CounterVec
	refusals *nacos.RefusalLog
	udp      *pusher
}

// New returns a Server, which must be closed.
func New(opts Options) *Server {
	s := &Server{
		opts: opts, mux: http.NewServeMux(), udp: newPusher(opts.Address.Addr()), refusals: nacos.NewRefusalLog(opts.Logger),
		requests: promauto.With(opts.Metrics).NewHistogramVec(prometheus.HistogramOpts{
			Name: "rollcall_http_request_seconds", Help: "Time taken by requests to the Nacos HTTP API, by route.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 9),
		}, []string{"route"}),
		failures: metric.CounterVec(opts.Metrics, "rollcall_http_request_failures_total",
			"Requests to the Nacos HTTP API that failed, by route and status.", "route", "status"),
	}
	endpoints := map[string]*endpoint{}
	for _, route := range Routes() {
		name := route.Method + " " + route.Path
		if endpoints[name] == nil {
			endpoints[name] = &endpoint{server: s, name: name}
			pattern := route.Method + " " + opts.ContextPath + route.Path
			s.mux.Handle(pattern, endpoints[name])
			if root, subtree := strings.CutSuffix(pattern, "/"); subtree {
				s.mux.Handle(root, endpoints[name]) // Else the mux redirects to the slash that ServeHTTP removes.
			}
		}
		endpoints[name].routes = append(endpoints[name].routes, route)
	}
	s.mux.Handle("/", &endpoint{server: s, name: "unknown"})
	return s
}

// ServeHTTP serves a request whose path begins with the context path. Like
// Nacos it overlooks doubled and trailing slashes; rights are checked behind
// the routing, so the spelling of a path cannot get around them.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if clean := path.Clean("/" + r.URL.Path); clean != r.URL.Path {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = clean, ""
	}
	s.mux.ServeHTTP(w, r)
}

// Close stops the UDP pushes.
func (s *Server) Close() error { return s.udp.close() }

// maxBody is room for the largest config, however it is escaped, or for an import.
func (s *Server) maxBody() int64 {
	limits := s.opts.Ops.ConfigLimits()
	return int64(max(escapedSize*limits.ContentBytes, limits.BatchBytes) + envelopeSize)
}

// An endpoint is the routes that share a method and a path.
type endpoint struct {
	server *Server
	name   string
	routes []Route
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	s, start := e.server, time.Now()
	r := &request{Request: hr, server: s, ops: s.opts.Ops, header: w.Header()}
	r.dialect = dialectOf(r.path())
	answer := e.answer(w, r)
	answer.write(w)
	s.requests.WithLabelValues(e.name).Observe(time.Since(start).Seconds())
	if answer.status >= http.StatusBadRequest {
		s.failures.WithLabelValues(e.name, strconv.Itoa(answer.status)).Inc()
	}
}

func (e *endpoint) answer(w http.ResponseWriter, r *request) (answer reply) {
	opts := &e.server.opts
	defer func() {
		if p := recover(); p != nil {
			opts.Logger.Error("panic in the Nacos HTTP API", "route", e.name, "panic", p, "stack", string(debug.Stack()))
			answer = r.failure(fault.Errorf(fault.Internal, "internal error; see the server's log"))
		}
	}()
	if len(e.routes) == 0 {
		return r.noSuchAPI()
	}
	if err := r.read(w, e.server.maxBody()); err != nil {
		return r.failure(err)
	}
	r.caller = httpcaller.Of(r.Request, r.params, opts.TrustedProxies)
	route := e.choose(r)
	if route.Access != ops.Public && !opts.HasData() {
		return r.failure(cmp.Or[error](opts.Unready(), errStarting))
	}
	value, err := route.handle(r)
	if err == nil {
		return r.dialect.success(value)
	}
	if r.err != nil && route.Access != ops.Public {
		// The request reached no operation, and a stranger is owed no more than a 403.
		err = cmp.Or(r.identify(), err)
	}
	e.server.refusals.Note(r.caller.Client, e.name, err)
	if fault.KindOf(err) == fault.Internal && r.Context().Err() == nil {
		opts.Logger.Error("an HTTP request failed", "route", e.name, "error", err)
	}
	return r.failure(err)
}

// choose returns the route whose When matches, or else the first one.
func (e *endpoint) choose(r *request) Route {
	for _, route := range e.routes {
		if name, value, ok := strings.Cut(route.When, "="); ok && r.params[name] == value {
			return route
		}
	}
	return e.routes[0]
}

// identify refuses a caller who could use no operation at all.
func (r *request) identify() error {
	_, err := r.server.opts.Gate.Identify(r.Context(), r.caller)
	return err
}

// identifyAdmin is identify for a route that takes an administrator.
func (r *request) identifyAdmin() error {
	who, err := r.server.opts.Gate.Identify(r.Context(), r.caller)
	if err != nil {
		return err
	}
	return who.RequireAdmin()
}
