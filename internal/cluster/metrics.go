package cluster

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

func newTrafficCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_peer_bytes_total", Help: "Bytes in this node's calls to other nodes and in their answers.",
	}, []string{"method"})
}

func (c *Cluster) registerMetrics() {
	c.options.Metrics.MustRegister(c.net.traffic)
	c.store.RegisterMetrics(c.options.Metrics)
	gauge := func(name, help string, value func() float64) {
		promauto.With(c.options.Metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	flag := func(name, help string, set func() bool) {
		gauge(name, help, func() float64 {
			if set() {
				return 1
			}
			return 0
		})
	}
	gauge("rollcall_cluster_members", "Nodes in the cluster.", func() float64 { return float64(len(c.net.Members())) })
	gauge("rollcall_cluster_members_reachable", "Nodes that answer this one, itself included.",
		func() float64 { return float64(1 + len(c.links.reachable())) })
	gauge("rollcall_cluster_clock_skew_seconds", "How far this node's clock is from that of the furthest other.",
		func() float64 { return clockSkew(c.links.list()).Seconds() })
	gauge("rollcall_raft_lag_entries", "Log entries that another node has applied and this one has not.",
		func() float64 { return float64(c.links.lag()) })
	flag("rollcall_cluster_has_leader", "1 while this node knows of a leader.", func() bool { return c.store.Leader() != "" })
	flag("rollcall_cluster_is_leader", "1 while this node leads.", c.store.Leading)
	flag("rollcall_cluster_durable_data_differs", "1 if the nodes held different durable data when this one last compared them.",
		c.comparison.durableDiffers.Load)
	flag("rollcall_cluster_instances_differ", "1 if the nodes listed different instances when this one last compared them.",
		c.comparison.instancesDiffer.Load)
	flag("rollcall_store_refusing_writes", "1 while this node's disk is full or failing.", func() bool { return c.store.Status().Refusal != "" })
}
