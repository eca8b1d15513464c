package diagnosis

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/liveness"
	"github.com/rollcall-registry/rollcall/internal/roll"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	// together is how far apart losses may begin and still have one cause:
	// clients beat every 5 s, and a mute connection is noticed 10 s later.
	together = 15 * time.Second
	// crowd is the fewest addresses whose loss is no coincidence.
	crowd = 3
)

var clientSummaries = map[Cause]string{
	Network: "The way between the clients and the registry failed: many were lost at the same time, and their ports did not refuse (%s). " +
		"Look at load balancers, firewalls and DNS in front of the nodes.",
	ClientFlapping: "The client at %s is flapping: it was lost and came back repeatedly while others were heard. " +
		"Look at that process's GC pauses, CPU limit and network.",
	ClientPaused: "The client at %s paused or lost its link once, and is back. The registry ran throughout.",
	BeatsStopped: "The client at %s stopped talking to the registry, but its port still accepts connections. " +
		"Look at its SDK's threads and credentials; a frozen process or a sidecar accepts too.",
	ProcessDied: "The process at %s ended without deregistering: its port refused connections.",
	HostLost:    "Nothing is heard from %s and its port does not answer: the host is down or cut off.",
	Unknown:     "%s was lost, but the evidence does not say why.",
}

// clientFindings explains the absences for which no node is to blame.
func (f *Facts) clientFindings(absences []*absence) []Finding {
	absences = slices.DeleteFunc(slices.Clone(absences), f.blamesNode)
	elsewhere := where(f.Losses, func(e timeline.Event) bool { return isLoss(e) && e.Probe != string(liveness.Refused) })
	own := where(f.Events, func(e timeline.Event) bool { return isLoss(e) && e.Probe != string(liveness.Refused) })
	causes, lone := make([]Cause, len(absences)), map[instance]int{}
	for i, a := range absences {
		crowded := lostNear(own, a.Time, crowd) || lostNear(elsewhere, a.Time, max(crowd, f.Addresses/10))
		if causes[i] = f.causeOf(a, crowded); causes[i] == ClientPaused || causes[i] == BeatsStopped {
			lone[instanceOf(a.Event)]++
		}
	}
	evidence := map[Cause][]timeline.Event{}
	for i, a := range absences {
		cause := causes[i]
		if (cause == ClientPaused || cause == BeatsStopped) && lone[instanceOf(a.Event)] > 1 {
			cause = ClientFlapping
		}
		evidence[cause] = append(evidence[cause], a.events...)
	}
	var findings []Finding
	for _, cause := range slices.Sorted(maps.Keys(evidence)) {
		findings = append(findings, finding(cause, evidence[cause], instancesOf(evidence[cause]), clientSummaries[cause]))
	}
	return findings
}

func (f *Facts) causeOf(a *absence, crowded bool) Cause {
	// A hold on a closed connection is routine. It points to the network only
	// while it lasts, or if the client came back.
	cutOff := a.returned || a.held && (!a.removed || liveness.Cause(a.Cause) != liveness.Closed)
	switch {
	case a.port == liveness.Refused:
		return ProcessDied
	case crowded && cutOff:
		return Network
	case a.returned:
		return ClientPaused
	}
	switch cmp.Or(f.Ports[a.Instance], a.port) {
	case liveness.Accepted:
		return BeatsStopped
	case liveness.Refused:
		return ProcessDied
	case liveness.NoAnswer:
		return HostLost
	default:
		return Unknown
	}
}

// lostNear reports whether enough different addresses were lost around a time.
func lostNear(losses []timeline.Event, at time.Time, enough int) bool {
	first, _ := slices.BinarySearchFunc(losses, at.Add(-together), func(e timeline.Event, t time.Time) int { return e.Time.Compare(t) })
	addresses := map[string]bool{}
	for _, e := range losses[first:] {
		if len(addresses) == enough || !near(e.Time, at, together) {
			break
		}
		addresses[e.Instance] = true
	}
	return len(addresses) == enough
}

// plainFindings are those that the events state outright.
func (f *Facts) plainFindings() []Finding {
	var findings []Finding
	add := func(cause Cause, summary string, match func(timeline.Event) bool) {
		if events := where(f.Events, match); len(events) > 0 {
			findings = append(findings, finding(cause, events, instancesOf(events), summary))
		}
	}
	left := func(e timeline.Event) bool {
		return e.Kind == timeline.Drained || e.Kind == timeline.Removed && (e.Cause == roll.CauseDeregistered || e.Cause == roll.CauseReplaced)
	}
	add(Deployment, "An ordinary deployment or scale-down: %s left in order, by deregistering or by a drain.", left)
	add(Operator, "An operator edited or released %s.", func(e timeline.Event) bool {
		return e.Instance != "" && (e.Kind == timeline.Edited || e.Kind == timeline.Removed && e.Cause == roll.CauseReleased)
	})
	add(CheckFailed, "The persistent instance at %s failed its health check or was marked unhealthy.", func(e timeline.Event) bool {
		return e.Kind == timeline.Unhealthy && !isLoss(e)
	})
	add(SubscriberLost, "A subscriber was cut off from the registry. It calls the list it had until it is back.", func(e timeline.Event) bool {
		return e.Kind == timeline.SubscriberLost
	})
	return findings
}
