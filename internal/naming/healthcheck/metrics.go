package healthcheck

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/metric"
)

type metrics struct {
	checks, changes  *prometheus.CounterVec
	targets, overdue prometheus.Gauge
}

func newMetrics(r prometheus.Registerer) metrics {
	return metrics{
		checks:  metric.CounterVec(r, "rollcall_health_checks_total", "Checks of persistent instances by this node, by type and outcome.", "type", "outcome"),
		changes: metric.CounterVec(r, "rollcall_health_changes_total", "Persistent instances that this node's checks made healthy or unhealthy.", "to"),
		targets: metric.Gauge(r, "rollcall_health_checked_instances", "Persistent instances that this node checks."),
		overdue: metric.Gauge(r, "rollcall_health_overdue_checks", "Checks that are due and wait for others to end."),
	}
}
