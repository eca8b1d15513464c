package diagnosis

import (
	"maps"
	"net"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	// together is how far apart losses may begin and still have one cause:
	// clients beat every 5 s, and a mute connection is noticed 10 s later.
	together = 15 * time.Second
	// crowd is the fewest addresses whose loss is no coincidence.
	crowd = 3
)

// clientFindings explains the absences for which no node is to blame.
func (f *Facts) clientFindings(absences []*absence) []Finding {
	absences = slices.DeleteFunc(slices.Clone(absences), f.blamesNode)
	undecided := func(e timeline.Event) bool {
		return isLoss(e) && e.Probe != string(eviction.Refused) && e.Probe != string(eviction.Frozen)
	}
	// An absence is judged beside all of its service, so that it has one cause whatever was asked about.
	own, elsewhere := map[instance][]timeline.Event{}, where(f.Losses, undecided)
	for _, e := range byTime(where(slices.Concat(f.Events, f.Siblings, elsewhere), undecided)) {
		own[serviceOf(e)] = append(own[serviceOf(e)], e)
	}
	causes, lone := make([]Cause, len(absences)), map[instance]int{}
	recurs := func(i int) bool {
		return causes[i] == ClientPaused || causes[i] == BeatsStopped || causes[i] == ProcessFrozen || causes[i] == HostLost && absences[i].returned
	}
	for i, a := range absences {
		others := lostNear(own[serviceOf(a.Event)], a.Time, crowd)
		if others == nil {
			others = lostNear(elsewhere, a.Time, max(crowd, f.Addresses/10))
		}
		causes[i] = a.cause(others)
		if recurs(i) {
			lone[instanceOf(a.Event)]++
		}
	}
	evidence := map[Cause][]timeline.Event{}
	for i, a := range absences {
		cause := causes[i]
		if recurs(i) && lone[instanceOf(a.Event)] > 1 {
			cause = ClientFlapping
		}
		evidence[cause] = append(evidence[cause], a.events...)
	}
	var findings []Finding
	for _, cause := range slices.Sorted(maps.Keys(evidence)) {
		found := finding(cause, evidence[cause], addressOf)
		for _, address := range found.Subjects {
			if answer := f.Ports[address.Text]; answer != eviction.Unknown {
				found.Now = append(found.Now, Port{address.Text, answer})
			}
		}
		findings = append(findings, found)
	}
	return findings
}

// cause goes only by the absence's own events, and by the crowd of addresses that
// were lost with it, if there was one. What a port answers later changes nothing.
func (a *absence) cause(crowd []string) Cause {
	switch {
	case a.port == eviction.Refused:
		return ProcessDied
	case a.port == eviction.NoAnswer && (a.removed || !a.returned):
		return HostLost
	case a.port == eviction.Frozen && !a.returned:
		return ProcessFrozen
	case crowd != nil && a.port == eviction.Inconclusive && !a.returned && onOneHost(crowd):
		return HostLost
	case crowd != nil && a.looksCutOff():
		return Network
	case a.returned:
		return ClientPaused
	case a.port == eviction.Responded || a.port == eviction.Accepted:
		return BeatsStopped
	default:
		return Unknown
	}
}

// looksCutOff reports whether the instance came back, or was held as one that runs.
func (a *absence) looksCutOff() bool {
	switch {
	case a.port == eviction.Frozen:
		return false
	case a.returned:
		return true
	case !a.held || !a.removed:
		return a.held
	case a.events[len(a.events)-1].Time.Sub(a.Time) > eviction.HoldLimit-2*together: // It was held to the limit.
		return true
	default: // A short hold on a closed connection is routine.
		return a.port == eviction.Responded && eviction.Cause(a.Cause) != eviction.Closed
	}
}

// lostNear returns enough different addresses that were lost around a time, or nil.
func lostNear(losses []timeline.Event, at time.Time, enough int) []string {
	first, _ := slices.BinarySearchFunc(losses, at.Add(-together), func(e timeline.Event, t time.Time) int { return e.Time.Compare(t) })
	addresses := map[string]bool{}
	for _, e := range losses[first:] {
		if !near(e.Time, at, together) {
			break
		}
		addresses[e.Instance] = true
		if len(addresses) == enough {
			return slices.Collect(maps.Keys(addresses))
		}
	}
	return nil
}

func onOneHost(addresses []string) bool {
	hosts := map[string]bool{}
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address) // The registry wrote it.
		hosts[host] = true
	}
	return len(hosts) == 1
}

// plainFindings are those that the events state outright.
func (f *Facts) plainFindings() []Finding {
	lasting, undone := drainsIn(f.Events)
	return slices.Concat(
		findingIfAny(Deployment, f.Events, addressOf, func(e timeline.Event) bool {
			return lasting[momentOf(e)] || e.Kind == timeline.Removed && (e.Cause == ephemeral.CauseDeregistered || e.Cause == ephemeral.CauseReplaced)
		}),
		findingIfAny(Operator, f.Events, addressOf, func(e timeline.Event) bool {
			return e.Instance != "" && (e.Kind == timeline.Edited || undone[momentOf(e)] || e.Kind == timeline.Removed && e.Cause == ephemeral.CauseReleased)
		}),
		findingIfAny(CheckFailed, f.Events, addressOf, func(e timeline.Event) bool { return e.Kind == timeline.Unhealthy && !isLoss(e) }),
		findingIfAny(SubscriberLost, f.Events, addressOf, func(e timeline.Event) bool { return e.Kind == timeline.SubscriberLost }),
	)
}

// A moment tells one event from the others.
type moment struct {
	instance
	kind timeline.Kind
	at   int64
}

func momentOf(e timeline.Event) moment { return moment{instanceOf(e), e.Kind, e.Time.UnixNano()} }

// drainsIn finds the drains that last or whose instance left, and both ends of those after which it was put back.
func drainsIn(events []timeline.Event) (lasting, undone map[moment]bool) {
	lasting, undone = map[moment]bool{}, map[moment]bool{}
	open := map[instance][]moment{}
	for _, e := range events {
		switch id := instanceOf(e); e.Kind {
		case timeline.Drained:
			lasting[momentOf(e)], open[id] = true, append(open[id], momentOf(e))
		case timeline.Removed:
			delete(open, id)
		case timeline.Undrained:
			for _, drain := range open[id] {
				lasting[drain], undone[drain], undone[momentOf(e)] = false, true, true
			}
			delete(open, id)
		}
	}
	return lasting, undone
}
