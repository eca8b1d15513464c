package healthcheck

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	checks, changes  *prometheus.CounterVec
	targets, overdue prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) metrics {
	with := promauto.With(registerer)
	return metrics{
		checks: with.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_health_checks_total", Help: "Checks of persistent instances by this node, by type and outcome.",
		}, []string{"type", "outcome"}),
		changes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_health_changes_total", Help: "Persistent instances that this node's checks made healthy or unhealthy.",
		}, []string{"to"}),
		targets: with.NewGauge(prometheus.GaugeOpts{
			Name: "rollcall_health_checked_instances", Help: "Persistent instances that this node checks.",
		}),
		overdue: with.NewGauge(prometheus.GaugeOpts{
			Name: "rollcall_health_overdue_checks", Help: "Checks that are due and wait for others to end.",
		}),
	}
}
