package raftstore

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rollcall-registry/rollcall/internal/base/metric"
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
		failures: metric.Counter(nil, "rollcall_store_write_failures_total", "Durable writes that failed for want of a quorum or of a working disk."),
	}
}

// RegisterMetrics exports the figures of the log and the disk. The store must have started.
func (s *Store) RegisterMetrics(r prometheus.Registerer) {
	r.MustRegister(s.writes.seconds, s.writes.failures)
	metric.GaugeFunc(r, "rollcall_raft_term", "The Raft term, which rises with each election.", s.raft.CurrentTerm)
	metric.GaugeFunc(r, "rollcall_raft_applied_index", "The last log entry that this node has applied.",
		func() float64 { return float64(s.state.position().Index) })
	metric.GaugeFunc(r, "rollcall_store_free_bytes", "Free space on the disk of the data directory.", func() float64 {
		free, _, _ := diskSpace(s.path) // A disk that cannot be measured also refuses writes.
		return float64(free)
	})
	for _, name := range []string{stateFile, logFile} {
		promauto.With(r).NewGaugeFunc(prometheus.GaugeOpts{
			Name: "rollcall_store_file_bytes", Help: "Space that each database file takes on the disk.", ConstLabels: prometheus.Labels{"file": name},
		}, func() float64 { return float64(s.fileSize(name)) })
	}
	metric.Flag(r, "rollcall_store_damaged", "1 while this node is out of service because its files are damaged.",
		func() bool { return s.Damage() != nil || s.StartedOver() != "" })
	metric.GaugeFunc(r, "rollcall_store_last_damage_timestamp_seconds", "When this node last found or repaired damage to its files; 0 if not since its start.", func() float64 {
		if last := s.LastIncident(); last != nil {
			return float64(last.Time.Unix())
		}
		return 0
	})
	metric.GaugeFunc(r, "rollcall_store_last_scrub_timestamp_seconds", "When this node last read its files whole and found them sound.",
		func() float64 { return float64(s.scrubs.passed.Load().Unix()) })
	promauto.With(r).NewCounterFunc(prometheus.CounterOpts{
		Name: "rollcall_store_unverified_reads_total", Help: "Reads of this node's own copy while it was out of touch with the leader.",
	}, func() float64 { return float64(s.reads.unverified.Load()) })
}
