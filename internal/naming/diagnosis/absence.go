package diagnosis

import (
	"slices"

	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// An absence is one time that the registry stopped hearing from an instance.
// Its Event is the first sign of that.
type absence struct {
	timeline.Event
	events []timeline.Event
	// port is the latest answer to a probe during the absence.
	port                    eviction.Answer
	held, removed, returned bool
}

// instance is an address of one service.
type instance struct{ namespace, group, service, address string }

func instanceOf(e timeline.Event) instance {
	return instance{e.Namespace, e.Group, e.Service, e.Instance}
}

func serviceOf(e timeline.Event) instance {
	return instance{namespace: e.Namespace, group: e.Group, service: e.Service}
}

func isLoss(e timeline.Event) bool {
	switch eviction.Cause(e.Cause) {
	case eviction.Closed, eviction.Shed, eviction.NodeLost, eviction.Mute, eviction.Silence:
		return slices.Contains(LossKinds, e.Kind)
	default:
		return false
	}
}

// absencesIn groups events into absences, in the order in which they began.
func absencesIn(events []timeline.Event) []*absence {
	var all []*absence
	open := map[instance]*absence{}
	for _, e := range events {
		id := instanceOf(e)
		a := open[id]
		switch {
		case isLoss(e):
			if a == nil || a.removed {
				a = &absence{Event: e}
				all, open[id] = append(all, a), a
			}
			a.held, a.removed = a.held || e.Kind == timeline.Held, e.Kind == timeline.Removed
			if e.Probe != "" {
				a.port = eviction.Answer(e.Probe)
			}
		case a == nil:
			continue
		case e.Kind == timeline.Registered || e.Kind == timeline.Healthy || e.Kind == timeline.HoldEnded:
			a.returned = true
			delete(open, id)
		case e.Kind == timeline.Removed: // It was deregistered or released.
			delete(open, id)
		default:
			continue
		}
		a.events = append(a.events, e)
	}
	return all
}

// Missing returns the addresses that were lost and have not returned, the
// latest first. What their ports answer now belongs in Facts.Ports.
func Missing(events []timeline.Event) []string {
	var addresses []string
	seen := map[string]bool{}
	for _, a := range slices.Backward(absencesIn(events)) {
		if !a.returned && !seen[a.Instance] {
			addresses, seen[a.Instance] = append(addresses, a.Instance), true
		}
	}
	return addresses
}
