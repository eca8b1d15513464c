package grpcapi

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rollcall-registry/rollcall/internal/base/metric"
)

type metrics struct {
	connections prometheus.Gauge
	closed      *prometheus.CounterVec
	refused     *prometheus.CounterVec
	requests    *prometheus.HistogramVec
	failures    *prometheus.CounterVec
	pushes      *prometheus.CounterVec
	overBudget  prometheus.Counter
}

func newMetrics(r prometheus.Registerer) metrics {
	return metrics{
		connections: metric.Gauge(r, "rollcall_grpc_connections", "SDK connections that are set up."),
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

func (m metrics) pushed(messageType string, acked bool) {
	result := "failed"
	if acked {
		result = "acked"
	}
	m.pushes.WithLabelValues(messageType, result).Inc()
}

// A route is a Route with its timer looked up beforehand.
type route struct {
	Route
	timer prometheus.Observer
}

func (m metrics) instrument(routes []Route) map[string]route {
	byType := make(map[string]route, len(routes))
	for _, r := range routes {
		byType[r.Type] = route{Route: r, timer: m.requests.WithLabelValues(r.Type)}
	}
	return byType
}
