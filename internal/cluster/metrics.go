package cluster

import "github.com/prometheus/client_golang/prometheus"

func newTrafficCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_peer_bytes_total", Help: "Bytes in this node's calls to other nodes and in their answers.",
	}, []string{"method"})
}

func (c *Cluster) registerMetrics() {
	gauge := func(name, help string, value func() float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	flag := func(name, help string, set func() bool) prometheus.Collector {
		return gauge(name, help, func() float64 {
			if set() {
				return 1
			}
			return 0
		})
	}
	c.options.Metrics.MustRegister(
		c.net.traffic,
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "rollcall_store_unverified_reads_total", Help: "Reads of this node's own copy while it was out of touch with the leader.",
		}, func() float64 { return float64(c.store.UnverifiedReads()) }),
		gauge("rollcall_cluster_members", "Nodes in the cluster.", func() float64 { return float64(len(c.net.Members())) }),
		gauge("rollcall_cluster_members_reachable", "Nodes that answer this one, itself included.",
			func() float64 { return float64(1 + len(c.links.reachable())) }),
		flag("rollcall_cluster_has_leader", "1 while this node knows of a leader.", func() bool { return c.store.Leader() != "" }),
		flag("rollcall_cluster_is_leader", "1 while this node leads.", c.store.Leading),
		gauge("rollcall_raft_term", "The Raft term, which rises with each election.", func() float64 { return float64(c.store.Status().Term) }),
		gauge("rollcall_raft_applied_index", "The last log entry that this node has applied.",
			func() float64 { return float64(c.store.Status().Applied.Index) }),
		flag("rollcall_store_refusing_writes", "1 while this node's disk is full or failing.", func() bool { return c.store.Status().Refusal != "" }),
	)
}
