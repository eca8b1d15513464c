package node

import (
	"net/http"

	"github.com/rollcall-registry/rollcall/internal/base/metric"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rollcall-registry/rollcall/internal/base/version"
)

func (n *Node) wireMetrics() error {
	n.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(n.metrics).NewGauge(prometheus.GaugeOpts{
		Name: "rollcall_build_info", Help: "Always 1; the label is the version.",
		ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	metric.Flag(n.metrics, "rollcall_ready", "1 while the node has its data and is not stopping.", n.Ready)
	n.mux.Handle("GET /metrics", n.metricsHandler())
	return nil
}

func (n *Node) metricsHandler() http.Handler {
	return n.guardMetrics(promhttp.HandlerFor(n.metrics, promhttp.HandlerOpts{}))
}
