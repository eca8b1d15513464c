// Package liveness decides what the loss of a session means. A lost session is
// only a guess that its instance died, so the guard weighs the evidence: what
// the registered port answers, and how many others were lost at the same time.
package liveness

import (
	"strings"
	"time"
)

const (
	// HoldLimit is the longest that any loss is held, unless eviction is frozen.
	HoldLimit = 15 * time.Minute
	// displacedHold is the time a client gets to find another node: to notice a
	// mute connection, walk the server list and replay its registrations.
	displacedHold = 45 * time.Second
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
	// Probe is the latest answer of the port since the loss began.
	Probe  Answer
	Census Census
	// WasCommon is true if the loss has been common at any time.
	WasCommon bool
	// Excused is the value of For at the last Verdict with Excuse set, or 0.
	Excused time.Duration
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
	// Excuse is set while there is a reason to hold beyond the usual time.
	Excuse bool
	// Why is the evidence, in words.
	Why string
}

// Judge decides about one loss.
func Judge(l Loss) Verdict {
	switch {
	case l.Cause == Silence && l.For < min(l.Unhealthy, l.Remove):
		return Verdict{Action: Keep}
	case l.Frozen:
		return Verdict{Action: Hold, Excuse: true, Why: "eviction is frozen"}
	case l.Inherited >= HoldLimit:
		return remove("the hold reached its limit")
	case l.Reused >= l.Replay:
		return remove("a new session has the address and did not register this service")
	case l.Cause == Silence || l.Cause == Mute:
		return judgeSilence(l)
	case l.Probe == Refused:
		return remove("its port refuses")
	case l.Cause == Closed:
		return judgeClosed(l)
	case l.For < max(displacedHold, l.Remove):
		return hold("it may be moving to another node")
	default:
		return judgeSilence(l)
	}
}

func judgeClosed(l Loss) Verdict {
	switch {
	case l.Probe == NoAnswer && !l.WasCommon:
		return remove("its port does not answer")
	case l.For < l.Replay:
		return hold("it may be reconnecting")
	case l.Census.Outage() && l.Probe == Accepted && l.For < HoldLimit:
		return excuse("most of the cluster's clients are cut off, and its port accepts")
	case l.Census.Outage() && l.Probe == Unknown && l.For < HoldLimit:
		return hold("most of the cluster's clients are cut off, and its port is yet to be probed")
	case l.recovering():
		return hold("the other clients are returning")
	default:
		return remove("it did not register again")
	}
}

func judgeSilence(l Loss) Verdict {
	common := l.Census.Common()
	switch {
	case l.For >= max(HoldLimit, l.Remove):
		return remove("the hold reached its limit")
	case l.Probe == Refused && (common || l.recovering()):
		return remove("its port refuses")
	case common && l.Probe == Unknown:
		return hold("many are silent at once")
	case common && l.Probe == Accepted:
		return excuse("many are silent at once, and its port accepts")
	case common && l.Census.FewLive():
		return excuse("many are silent at once, and under a third of the service is live")
	case l.recovering():
		return hold("the other clients are returning")
	case l.For >= l.Remove:
		return remove("it stayed silent")
	default:
		return Verdict{Action: MarkUnhealthy, Probe: common, Why: "it is silent"}
	}
}

func (l Loss) recovering() bool {
	return l.Excused > 0 && l.For < min(l.Excused+max(recovery, l.Replay), HoldLimit)
}

func remove(why string) Verdict { return Verdict{Action: Remove, Why: why} }
func hold(why string) Verdict   { return Verdict{Action: Hold, Probe: true, Why: why} }
func excuse(why string) Verdict { return Verdict{Action: Hold, Probe: true, Excuse: true, Why: why} }
