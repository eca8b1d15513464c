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

// Sample counts the probes of some of a service's addresses, heard or not.
type Sample struct{ Asked, Responded int }

// reached reports whether probes reach half of the service.
func (s Sample) reached() bool { return s.Responded > 0 && 2*s.Responded >= s.Asked }

// Weigh returns what a port's answer says about a lost instance, given a control.
// A registry that may be cut off itself draws no conclusion from a shut port,
// since a firewall that keeps the clients out may keep its probes in.
func (l Loss) Weigh(answer, control Answer) Answer {
	answer = answer.Against(control)
	// A connection that the other side closed is evidence of its own.
	if l.Cause == Closed || l.Newcomers || l.Sample.reached() || !l.Census.Common() {
		return answer
	}
	if answer == NoAnswer && (l.Census.HearsFew() || l.Isolated) || answer == Refused && l.rejected() {
		return Inconclusive
	}
	return answer
}

// rejected reports whether a refusal is likelier to come from a new firewall than
// from the end of a process. That would have closed its connection, and would not
// have come with the end of most others, in several services.
func (l Loss) rejected() bool {
	c := l.Census
	widespread := c.Outage() && c.ClusterLost > c.ServiceLost
	return c.NoneLive() && (l.Cause == Mute || l.Isolated || l.Cause == Silence && widespread)
}
