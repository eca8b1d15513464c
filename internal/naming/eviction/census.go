package eviction

// Census counts the addresses that have instances, across the cluster. One is
// lost when every session that claims it is lost or overdue.
type Census struct {
	Service, ServiceLost int
	Cluster, ClusterLost int
}

// Common reports whether the losses are too many to be believed at once.
func (c Census) Common() bool {
	many := c.ServiceLost >= 3 || c.ClusterLost >= 3 && c.ClusterLost*10 >= c.Cluster
	return many && c.ServiceLost*2 > c.Service
}

// NoneLive reports whether no session of the service is heard.
func (c Census) NoneLive() bool { return c.ServiceLost == c.Service }

// thinned reports whether lost addresses have gone since then, and no more are heard.
func (c Census) thinned(then Census) bool {
	return c.ServiceLost < then.ServiceLost && c.Service-c.ServiceLost <= then.Service-then.ServiceLost
}

// HearsFew reports whether the registry hears under a quarter of the cluster.
// It is then likelier to be cut off itself than they are to be dead.
func (c Census) HearsFew() bool { return (c.Cluster-c.ClusterLost)*4 < c.Cluster }

// Outage reports whether the whole way to the registry looks broken, as when a
// load balancer stays down for longer than SDKs take to reconnect.
func (c Census) Outage() bool { return c.Common() && c.ClusterLost >= 5 && c.ClusterLost*2 > c.Cluster }
