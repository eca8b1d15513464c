package config

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	reads                  prometheus.Counter
	writes, reports, moves *prometheus.CounterVec
}

func (s *Store) registerMetrics(registry prometheus.Registerer) {
	with := promauto.With(registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "rollcall_configs", Help: "Configs that exist."}, func() float64 {
		s.mu.RLock()
		defer s.mu.RUnlock()
		return float64(len(s.configs))
	})
	s.metrics = metrics{
		reads: with.NewCounter(prometheus.CounterOpts{
			Name: "rollcall_config_reads_total", Help: "Reads of a config by applications on this node.",
		}),
		writes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_config_writes_total", Help: "Versions of configs written through this node.",
		}, []string{"op"}),
		reports: with.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_config_reports_total", Help: "Applications' reports taken by this node.",
		}, []string{"outcome"}),
		moves: with.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_config_rollout_moves_total", Help: "Moves of rollouts made through this node, by the phase they led to.",
		}, []string{"phase"}),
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
