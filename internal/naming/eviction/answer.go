package eviction

import "github.com/rollcall-registry/rollcall/internal/base/message"

// Answer is what a port said to a probe, or what that comes to beside a control.
type Answer string

// The answers that a probe gives.
const (
	Unknown Answer = "" // It was not probed, or the fault was this node's.
	// Responded means that the server closed its end when we closed ours, so it runs.
	Responded Answer = "responded"
	// Accepted means only that a kernel took the connection.
	Accepted Answer = "accepted"
	// Intercepted means that something accepts on every port of the host.
	Intercepted Answer = "intercepted"
	Refused     Answer = "refused"
	NoAnswer    Answer = "no-answer"
)

// The answers that only a comparison gives.
const (
	// Frozen is Accepted from a server that would respond if it ran.
	Frozen Answer = "frozen"
	// Inconclusive is Refused or NoAnswer where a running server may give that too.
	Inconclusive Answer = "inconclusive"
)

// Worded implements message.Source. The English is the stable word.
func (a Answer) Worded() message.Message {
	return message.Message{Text: string(a), Code: "answer." + string(a)}
}

// Open reports whether a probe got a connection.
func (a Answer) Open() bool { return a == Responded || a == Accepted || a == Intercepted }

// Shut reports whether a probe was made and got no connection.
func (a Answer) Shut() bool { return a == Refused || a == NoAnswer }

// Dead reports whether an answer that has been compared shows that nothing serves.
func (a Answer) Dead() bool { return a.Shut() || a == Frozen }

// Against compares an answer with a control, which is what a running instance
// gave. Without a control an answer is taken at its word.
func (a Answer) Against(control Answer) Answer {
	switch {
	case a == Accepted && control == Responded:
		return Frozen
	case a.Shut() && control.Shut():
		return Inconclusive
	default:
		return a
	}
}

// reach orders the answers of running instances by how far the probe got.
func (a Answer) reach() int {
	switch a {
	case Responded:
		return 4
	case Accepted:
		return 3
	case Intercepted:
		return 2
	case Unknown:
		return 0
	default:
		return 1
	}
}

// Stronger returns the control under which a probe proves more.
func Stronger(a, b Answer) Answer {
	if a.reach() >= b.reach() {
		return a
	}
	return b
}

// Weaker returns the control under which a probe proves less. Unknown is no control.
func Weaker(a, b Answer) Answer {
	if b == Unknown || a != Unknown && a.reach() <= b.reach() {
		return a
	}
	return b
}
