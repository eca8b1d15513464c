// Package diagnosis names the likely cause of what happened to some instances.
// It is a pure function of the timeline and of a look at the present.
package diagnosis

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// Cause is what a finding blames.
type Cause string

// The causes.
const (
	ClientPaused    Cause = "client-paused"
	ClientFlapping  Cause = "client-flapping"
	BeatsStopped    Cause = "beats-stopped"
	ProcessDied     Cause = "process-died"
	ProcessFrozen   Cause = "process-frozen"
	HostLost        Cause = "host-lost"
	CheckFailed     Cause = "check-failed"
	SubscriberLost  Cause = "subscriber-lost"
	Network         Cause = "network"
	NodePaused      Cause = "node-paused"
	NodeRestarted   Cause = "node-restarted"
	NodeUnreachable Cause = "node-unreachable"
	Partition       Cause = "partition"
	Deployment      Cause = "deployment"
	Operator        Cause = "operator"
	Unknown         Cause = "unknown"
)

const (
	maxEvidence = 6
	maxNames    = 5
)

// Finding is one cause and the evidence for it.
type Finding struct {
	Cause Cause `json:"cause"`
	// Subjects are the instances or the nodes that it is about.
	Subjects []message.Message `json:"subjects,omitempty"`
	Summary  message.Message   `json:"summary"`
	// Evidence is the latest of the events that it rests on.
	Evidence []timeline.Event `json:"evidence,omitempty"`
	// Earlier counts the events that Evidence leaves out.
	Earlier int `json:"earlier,omitempty"`
	// Now is what the ports of subjects that are still missing answer at present.
	// The cause does not rest on it.
	Now []Port `json:"now,omitempty"`
}

// Port is the answer of one address to a probe.
type Port struct {
	Address string          `json:"address"`
	Probe   eviction.Answer `json:"probe"`
}

// Node is a member of the cluster at present.
type Node struct {
	peer.Member
	// Answers is false if the asking node could not reach it.
	Answers bool
	// Hears lists the nodes to which it has a working link.
	Hears []peer.ID
}

// Facts are what a diagnosis goes by. Events are oldest first.
type Facts struct {
	// Events are about the instances in question.
	Events []timeline.Event
	// NodeEvents are those of NodeKinds, and Losses those of LossKinds in any service.
	NodeEvents, Losses []timeline.Event
	// Siblings are the losses in the one service of an address, should Losses not reach back to them.
	Siblings []timeline.Event
	Nodes    []Node
	// Addresses is how many have ephemeral instances in the whole cluster.
	Addresses int
	// Ports holds what the addresses that Missing named answer now.
	Ports map[string]eviction.Answer
}

// The kinds of event that Facts need from outside the service.
var (
	NodeKinds = []timeline.Kind{timeline.NodeStarted, timeline.NodeStopped, timeline.NodePaused, timeline.PeerLost, timeline.PeerBack}
	LossKinds = []timeline.Kind{timeline.Held, timeline.Unhealthy, timeline.Removed}
)

// Diagnose returns at least one finding, the most recent first.
func Diagnose(f Facts) []Finding {
	absences := absencesIn(f.Events)
	findings := slices.Concat(f.nodeFindings(absences), f.clientFindings(absences), f.plainFindings())
	if len(findings) == 0 && len(absences) == 0 {
		return []Finding{{Cause: Unknown, Summary: message.New("diagnosis.nothing")}}
	}
	if len(findings) == 0 {
		return []Finding{{Cause: Unknown, Summary: message.New("diagnosis.unexplained"), Evidence: latestOf(f.Events), Earlier: max(0, len(f.Events)-maxEvidence)}}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return b.latest().Compare(a.latest()) })
	return findings
}

// latest is when the finding was last true. One without events is true now.
func (f Finding) latest() time.Time {
	if len(f.Evidence) == 0 {
		return time.Unix(1<<40, 0)
	}
	return f.Evidence[len(f.Evidence)-1].Time
}

// finding is about the instances or the nodes that subjectOf finds in the evidence.
func finding(cause Cause, evidence []timeline.Event, subjectOf func(timeline.Event) string) Finding {
	var subjects []message.Message
	for _, e := range evidence {
		if subject := subjectOf(e); subject != "" {
			subjects = append(subjects, message.Verbatim(subject))
		}
	}
	found := findingAbout(cause, "diagnosis."+string(cause), subjects)
	found.Evidence, found.Earlier = latestOf(evidence), max(0, len(evidence)-maxEvidence)
	return found
}

// findingIfAny is the finding that rests on the events that match, or none.
func findingIfAny(cause Cause, events []timeline.Event, subjectOf func(timeline.Event) string, match func(timeline.Event) bool) []Finding {
	if evidence := where(events, match); len(evidence) > 0 {
		return []Finding{finding(cause, evidence, subjectOf)}
	}
	return nil
}

// findingAbout names the subjects in the message of the code summary.
func findingAbout(cause Cause, summary string, subjects []message.Message) Finding {
	slices.SortFunc(subjects, func(a, b message.Message) int { return strings.Compare(a.Text, b.Text) })
	subjects = slices.CompactFunc(subjects, func(a, b message.Message) bool { return a.Text == b.Text })
	names := message.Join("join.comma", subjects[:min(len(subjects), maxNames)]...)
	if more := len(subjects) - maxNames; more > 0 {
		names = message.New("diagnosis.and-more", names, more)
	}
	return Finding{Cause: cause, Subjects: subjects, Summary: message.New(summary, names)}
}

func latestOf(evidence []timeline.Event) []timeline.Event {
	return byTime(evidence)[max(0, len(evidence)-maxEvidence):]
}

func byTime(events []timeline.Event) []timeline.Event {
	return slices.SortedStableFunc(slices.Values(events), func(a, b timeline.Event) int { return a.Time.Compare(b.Time) })
}

func where(events []timeline.Event, match func(timeline.Event) bool) []timeline.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e timeline.Event) bool { return !match(e) })
}

func addressOf(e timeline.Event) string { return e.Instance }
func nodeOf(e timeline.Event) string    { return e.Node }

func near(a, b time.Time, d time.Duration) bool { return a.Sub(b).Abs() <= d }
