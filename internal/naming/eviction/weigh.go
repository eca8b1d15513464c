package eviction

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
