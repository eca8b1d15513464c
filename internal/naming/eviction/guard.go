// Package eviction decides what the loss of a session means. A lost session is
// only a guess that its instance died, so the guard weighs the evidence: what
// the registered port answers, how that compares with a running instance, and how
// many others were lost at the same time.
package eviction

import (
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

const (
	// HoldLimit is the longest that any loss is held, unless eviction is frozen.
	HoldLimit = 15 * time.Minute
	// displacedHold is the time a client gets to find another node: to notice a
	// mute connection, walk the server list and replay its registrations.
	displacedHold = 45 * time.Second
	// displacedDead takes its place for an instance that a probe shows to be dead.
	// With the time for which that may have been silent before, it stays within 35 s.
	displacedDead = 20 * time.Second
	// overdueDead is the same for one that was overdue when it lost its node.
	overdueDead = 5 * time.Second
	// recovery is how long a hold outlasts its reason. When a firewall opens
	// again, the first clients to return make the loss of the rest look lone.
	recovery = 15 * time.Second
)

// Cause is how a session was lost.
type Cause string

// The causes of a loss.
const (
	Closed   Cause = "connection-closed" // The client, or something between, closed the connection.
	Shed     Cause = "shed"              // The node closed it, to stop or to rebalance.
	NodeLost Cause = "node-lost"         // The node that had the session went away or restarted.
	Mute     Cause = "connection-mute"   // The node closed it after it stopped answering.
	Silence  Cause = "silence"           // The beats stopped.
)

// Worded implements message.Source. The English is the stable word.
func (c Cause) Worded() message.Message {
	return message.Message{Text: string(c), Code: "loss." + string(c)}
}

// ReplayTime is how long an SDK may take to register again on a new connection.
// Python's redo timer ticks every 30 s, Java's every 3 s.
func ReplayTime(agent string) time.Duration {
	if strings.Contains(agent, "Python") {
		return 35 * time.Second
	}
	return 10 * time.Second
}

// Loss is all that is known about one instance whose session is in doubt.
type Loss struct {
	Cause Cause
	// For is the running time since the connection closed, or since the last
	// contact with the client or its node.
	For time.Duration
	// Inherited is the age of a hold that began on a node which is now lost.
	Inherited time.Duration
	// Unhealthy and Remove are the schedule of an instance that beats, or 0.
	Unhealthy, Remove time.Duration
	// Replay is the client's ReplayTime.
	Replay time.Duration
	// Overdue is true if its session was overdue when its node last spoke of it.
	Overdue bool
	// Probe is what the port's latest answer comes to: see Weigh.
	Probe  Answer
	Census Census
	// Newcomers is true if an instance that came in its place is heard.
	Newcomers bool
	Sample    Sample
	// Isolated is true if its node is lost, and this one is not with a majority.
	Isolated bool
	// WasCommon is true if the loss has been common at any time.
	WasCommon bool
	// BeforeRemoval is the Census before a sibling last went in a common loss, if one has since this loss began.
	BeforeRemoval Census
	// Extended is the value of For at the last Verdict with Extend set, or 0.
	Extended time.Duration
	// Reused is how long ago a new session last registered the same address for
	// another service, or 0.
	Reused time.Duration
	Frozen bool
}

// Action is what to do with an instance.
type Action int

// The actions.
const (
	Keep Action = iota
	MarkUnhealthy
	Hold
	Remove
)

// Verdict is the guard's decision.
type Verdict struct {
	Action Action
	// Probe asks for the port to be probed.
	Probe bool
	// Extend is set while there is a reason to hold beyond the usual time.
	Extend bool
	// Why is the message code of the reason, whose one argument is the length of the loss.
	Why string
}

// NoHeartbeat is the reason when there is no other evidence.
const NoHeartbeat = "guard.no-heartbeat"

// Judge decides about one loss.
func Judge(l Loss) Verdict {
	switch {
	case l.Cause == Silence && l.For < min(l.Unhealthy, l.Remove):
		return Verdict{Action: Keep, Probe: true}
	case l.Frozen:
		return Verdict{Action: Hold, Extend: true, Why: "guard.frozen"}
	case l.Inherited >= HoldLimit:
		return remove("guard.hold-limit")
	case l.Reused >= l.Replay:
		return remove("guard.address-reused")
	case l.Cause == Silence || l.Cause == Mute:
		return judgeSilence(l)
	case l.Probe == Refused:
		return remove("guard.port-refuses")
	case l.Cause == Closed:
		return judgeClosed(l)
	case l.Probe.Dead() && l.besideLive() && l.For >= l.deadAfter():
		return remove(whyDead(l.Probe))
	case l.For < max(displacedHold, l.Remove):
		return hold("guard.moving")
	default:
		return judgeSilence(l)
	}
}

func judgeClosed(l Loss) Verdict {
	outage := l.Census.Outage() && l.For < HoldLimit
	switch {
	case l.Probe == NoAnswer && !l.WasCommon:
		return remove("guard.port-no-answer")
	case l.Probe == Intercepted && !l.WasCommon:
		return remove("guard.sidecar")
	case l.For < l.Replay:
		return hold("guard.reconnecting")
	case outage && l.Probe == Unknown:
		return hold("guard.outage")
	case outage && l.Probe == Responded:
		return holdLonger("guard.outage-responds")
	case outage && l.mayRun():
		return holdLonger("guard.outage-may-run")
	case l.recovering():
		return hold("guard.others-returning")
	default:
		return remove("guard.not-registered-again")
	}
}

func judgeSilence(l Loss) Verdict {
	// The removal of its dead siblings must not make those that run look lone.
	leftOver := l.WasCommon && l.Census.NoneLive() || l.Census.thinned(l.BeforeRemoval)
	common := l.Census.Common() || leftOver && l.Probe == Responded
	switch {
	case l.For >= max(HoldLimit, l.Remove):
		return remove("guard.hold-limit")
	case l.Probe == Refused && l.WasCommon && l.Census.NoneLive() && l.For < l.Unhealthy+overdueDead:
		// By then the connections are overdue too, if a firewall has cut off all.
		return hold("guard.many")
	case l.Probe == Refused && (l.WasCommon || l.recovering()):
		return remove("guard.port-refuses")
	case common && l.Probe == Unknown:
		// In an outage so large that probes take long, it gets the same time to return as the rest.
		return Verdict{Action: Hold, Probe: true, Extend: l.For > displacedHold+recovery, Why: "guard.many"}
	case common && l.Probe == Responded:
		return holdLonger("guard.many-responds")
	case common && l.mayRun():
		return holdLonger("guard.many-may-run")
	case common && !l.besideLive():
		return holdLonger("guard.many-none-live")
	case l.recovering():
		return hold("guard.others-returning")
	case l.For < l.Remove:
		return Verdict{Action: MarkUnhealthy, Probe: true, Why: NoHeartbeat}
	case l.Probe.Dead():
		return remove(whyDead(l.Probe))
	default:
		return remove(NoHeartbeat)
	}
}

func whyDead(probe Answer) string {
	switch probe {
	case Frozen:
		return "guard.process-frozen"
	case Refused:
		return "guard.port-refuses"
	default:
		return "guard.port-no-answer"
	}
}

// mayRun reports whether probes tell nothing, and no newcomer has shown that an
// instance that runs would be heard.
func (l Loss) mayRun() bool { return !l.Probe.Dead() && !l.Newcomers }

func (l Loss) besideLive() bool { return !l.Census.NoneLive() || l.Sample.Responded > 0 }

// deadAfter is when a displaced instance may go on the evidence of a probe. One
// with a longer schedule than Nacos's gets that much longer.
func (l Loss) deadAfter() time.Duration {
	const usualRemove = 30 * time.Second
	if l.Overdue {
		return overdueDead + max(0, l.Remove-usualRemove)
	}
	return displacedDead + max(0, l.Remove-usualRemove)
}

func (l Loss) recovering() bool {
	wait := max(recovery, l.Replay)
	if l.Probe.Dead() {
		wait = recovery
	}
	return l.Extended > 0 && l.For < min(l.Extended+wait, HoldLimit)
}

func remove(why string) Verdict { return Verdict{Action: Remove, Why: why} }
func hold(why string) Verdict   { return Verdict{Action: Hold, Probe: true, Why: why} }
func holdLonger(why string) Verdict {
	return Verdict{Action: Hold, Probe: true, Extend: true, Why: why}
}
