package cluster

import "github.com/rollcall-registry/rollcall/internal/base/metric"

func (c *Cluster) registerMetrics() {
	r := c.options.Metrics
	r.MustRegister(c.net.traffic)
	c.store.RegisterMetrics(r)
	metric.GaugeFunc(r, "rollcall_cluster_members", "Nodes in the cluster.", func() int { return len(c.net.Members()) })
	metric.GaugeFunc(r, "rollcall_cluster_members_reachable", "Nodes that answer this one, itself included.",
		func() int { return 1 + len(c.links.reachable()) })
	metric.GaugeFunc(r, "rollcall_cluster_clock_skew_seconds", "How far this node's clock is from that of the furthest other.",
		func() float64 { return clockSkew(c.links.list()).Seconds() })
	metric.GaugeFunc(r, "rollcall_raft_lag_entries", "Log entries that another node has applied and this one has not.", c.links.lag)
	metric.Flag(r, "rollcall_cluster_has_leader", "1 while this node knows of a leader.", func() bool { return c.store.Leader() != "" })
	metric.Flag(r, "rollcall_cluster_is_leader", "1 while this node leads.", c.store.Leading)
	metric.Flag(r, "rollcall_cluster_durable_data_differs", "1 if the nodes held different durable data when this one last compared them.",
		c.comparison.durableDiffers.Load)
	metric.Flag(r, "rollcall_cluster_instances_differ", "1 if the nodes listed different instances when this one last compared them.",
		c.comparison.instancesDiffer.Load)
	metric.Flag(r, "rollcall_store_refusing_writes", "1 while this node's disk is full or failing.", func() bool { return c.store.Status().Refusal != "" })
}
