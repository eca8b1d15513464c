package diagnosis

import (
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// aftermath is how long after a pause a node finds the connections that its
// clients gave up on meanwhile.
const aftermath = 5 * time.Second

func (a *absence) displaced() bool {
	return eviction.Cause(a.Cause) == eviction.NodeLost || eviction.Cause(a.Cause) == eviction.Shed
}

// blamesNode reports whether the registry itself lost an instance that lives.
func (f *Facts) blamesNode(a *absence) bool {
	afterPause := slices.ContainsFunc(f.NodeEvents, func(e timeline.Event) bool {
		return e.Kind == timeline.NodePaused && e.Node == a.Node && near(e.Time, a.Time, aftermath)
	})
	died := a.port == eviction.Refused || a.port.Dead() && a.removed && !a.returned
	return !died && (a.displaced() || afterPause && a.returned)
}

// nodeFindings reports pauses and partitions even where the guard kept every
// instance, since callers may have felt them. Restarts are routine, and are
// named only if they displaced an instance.
func (f *Facts) nodeFindings(absences []*absence) []Finding {
	return slices.Concat(
		findingIfAny(NodePaused, f.NodeEvents, nodeOf, func(e timeline.Event) bool { return e.Kind == timeline.NodePaused }),
		findingIfAny(Partition, f.NodeEvents, nodeOf, f.wasPartition),
		findingIfAny(NodeRestarted, f.NodeEvents, nodeOf, func(e timeline.Event) bool { return displacedAny(e, absences) }),
		f.linkFindings(),
	)
}

// wasPartition reports whether lost is the loss of a peer that came back and
// had been running all the while.
func (f *Facts) wasPartition(lost timeline.Event) bool {
	if lost.Kind != timeline.PeerLost {
		return false
	}
	other := f.answering(peer.ID(lost.Client))
	back := slices.IndexFunc(f.NodeEvents, func(e timeline.Event) bool {
		return e.Kind == timeline.PeerBack && e.Node == lost.Node && e.Client == lost.Client && e.Time.After(lost.Time)
	})
	if other == "" || back < 0 {
		return false
	}
	// mutual outweighs doubt: a node that is down or paused notices no loss.
	var mutual, doubt bool
	for _, e := range f.NodeEvents {
		switch {
		case e.Node != lost.Node && e.Node != other, e.Kind == timeline.PeerBack:
		case e.Time.Before(lost.Time.Add(-together)) || e.Time.After(f.NodeEvents[back].Time.Add(aftermath)):
		case e.Kind == timeline.PeerLost:
			mutual = mutual || e.Node == other && f.answering(peer.ID(e.Client)) == lost.Node
		case e.Kind == timeline.NodeStopped, e.Kind == timeline.NodeStarted && e.Time.After(lost.Time):
			return false
		default:
			doubt = true
		}
	}
	return mutual || !doubt
}

// answering returns the address of a node whose events we have, or "".
func (f *Facts) answering(id peer.ID) string {
	if i := slices.IndexFunc(f.Nodes, func(n Node) bool { return n.ID == id && n.Answers }); i >= 0 {
		return f.Nodes[i].Address
	}
	return ""
}

// displacedAny reports whether e is a stop or a start around the time at which
// an instance lost its node.
func displacedAny(e timeline.Event, absences []*absence) bool {
	return (e.Kind == timeline.NodeStarted || e.Kind == timeline.NodeStopped) && slices.ContainsFunc(absences, func(a *absence) bool {
		return a.displaced() && e.Time.After(a.Time.Add(-together)) && e.Time.Before(a.Time.Add(eviction.HoldLimit))
	})
}

// linkFindings is about the present. A node that some hear and others do not
// is partitioned. One that nobody hears may as well be down.
func (f *Facts) linkFindings() []Finding {
	var cut, unreachable []message.Message
	for _, target := range f.Nodes {
		var broken []message.Message
		alive := target.Answers
		for _, n := range f.Nodes {
			switch {
			case !n.Answers || n.ID == target.ID:
			case slices.Contains(n.Hears, target.ID):
				alive = true
			default:
				broken = append(broken, message.New("diagnosis.does-not-hear", n.Address, target.Address))
			}
		}
		if alive {
			cut = append(cut, broken...)
		} else {
			unreachable = append(unreachable, message.Verbatim(target.Address))
		}
	}
	var findings []Finding
	if len(cut) > 0 {
		findings = append(findings, findingAbout(Partition, "diagnosis.partition-now", cut))
	}
	if len(unreachable) > 0 {
		findings = append(findings, findingAbout(NodeUnreachable, "diagnosis.node-unreachable", unreachable))
	}
	return findings
}
