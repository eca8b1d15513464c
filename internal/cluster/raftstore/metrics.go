package raftstore

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// writeMetrics count the writes that were asked of this node.
type writeMetrics struct {
	seconds  prometheus.Histogram
	failures prometheus.Counter
}

func newWriteMetrics() writeMetrics {
	return writeMetrics{
		seconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "rollcall_store_write_seconds", Help: "Time from a durable write's proposal to its outcome on this node.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
		}),
		failures: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "rollcall_store_write_failures_total", Help: "Durable writes that failed for want of a quorum or of a working disk.",
		}),
	}
}

// RegisterMetrics exports the figures of the log and the disk. The store must have started.
func (s *Store) RegisterMetrics(r prometheus.Registerer) {
	r.MustRegister(s.writes.seconds, s.writes.failures)
	gauge := func(name, help string, labels prometheus.Labels, value func() float64) {
		promauto.With(r).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, value)
	}
	gauge("rollcall_raft_term", "The Raft term, which rises with each election.", nil,
		func() float64 { return float64(s.raft.CurrentTerm()) })
	gauge("rollcall_raft_applied_index", "The last log entry that this node has applied.", nil,
		func() float64 { return float64(s.state.position().Index) })
	gauge("rollcall_store_free_bytes", "Free space on the disk of the data directory.", nil, func() float64 {
		free, _, _ := diskSpace(s.path) // A disk that cannot be measured also refuses writes.
		return float64(free)
	})
	for _, name := range []string{stateFile, logFile} {
		gauge("rollcall_store_file_bytes", "Space that each database file takes on the disk.", prometheus.Labels{"file": name},
			func() float64 { return float64(s.fileSize(name)) })
	}
	gauge("rollcall_store_damaged", "1 while this node is out of service because its files are damaged.", nil, func() float64 {
		if s.Damage() != nil || s.StartedOver() != "" {
			return 1
		}
		return 0
	})
	gauge("rollcall_store_last_damage_timestamp_seconds", "When this node last found or repaired damage to its files; 0 if not since its start.", nil, func() float64 {
		if last := s.LastIncident(); last != nil {
			return float64(last.Time.Unix())
		}
		return 0
	})
	gauge("rollcall_store_last_scrub_timestamp_seconds", "When this node last read its files whole and found them sound.", nil,
		func() float64 { return float64(s.scrubs.passed.Load().Unix()) })
	promauto.With(r).NewCounterFunc(prometheus.CounterOpts{
		Name: "rollcall_store_unverified_reads_total", Help: "Reads of this node's own copy while it was out of touch with the leader.",
	}, func() float64 { return float64(s.UnverifiedReads()) })
}
