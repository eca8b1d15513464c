package config

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/metric"
)

type metrics struct {
	reads                  prometheus.Counter
	writes, reports, moves *prometheus.CounterVec
}

func (s *Store) registerMetrics(r prometheus.Registerer) {
	metric.GaugeFunc(r, "rollcall_configs", "Configs that exist.", func() int {
		s.mu.RLock()
		defer s.mu.RUnlock()
		return len(s.configs)
	})
	s.metrics = metrics{
		reads:   metric.Counter(r, "rollcall_config_reads_total", "Reads of a config by applications on this node."),
		writes:  metric.CounterVec(r, "rollcall_config_writes_total", "Versions of configs written through this node.", "op"),
		reports: metric.CounterVec(r, "rollcall_config_reports_total", "Applications' reports taken by this node.", "outcome"),
		moves:   metric.CounterVec(r, "rollcall_config_rollout_moves_total", "Moves of rollouts made through this node, by the phase they led to.", "phase"),
	}
}

// counted adds what a command did to the metrics, and passes its outcome on.
func (s *Store) counted(result Result, err error) (Result, error) {
	for _, r := range result.Rollouts {
		s.metrics.moves.WithLabelValues(string(r.Phase)).Inc()
	}
	for _, v := range result.Written {
		s.metrics.writes.WithLabelValues(string(v.Op)).Inc()
	}
	return result, err
}
