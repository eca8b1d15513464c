package ephemeral

import (
	"container/list"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// controlsPerTick and maxControls bound the probes of healthy instances: to 100
	// a second for each node, and to a small part of those under way.
	controlsPerTick = 10
	maxControls     = 64
)

// controlAfter is the wait before each probe of a healthy address. Many register
// before they listen, so one that does not respond is tried again soon. The last
// wait repeats, which notices a new firewall.
var controlAfter = [...]time.Duration{0, 2 * time.Second, 8 * time.Second, 30 * time.Second, 2 * time.Minute, 15 * time.Minute}

const lastRound = len(controlAfter) - 1

// A controlProbe is the job of keeping the control of one address. However many
// services it has, there is one, which writes to the latest of our claims there.
type controlProbe struct {
	entry *entry
	// place is its element in the queue of round, or nil while it is under way.
	place *list.Element
	round int
	// at is when it is due, or when it began, on the Ran clock.
	at time.Duration
	// answer waits for the session's next sign of life.
	answer eviction.Answer
}

// controls has the controlProbes of our own addresses. All in one queue wait equally
// long, so each is in the order in which they fall due.
type controls struct {
	queues   [len(controlAfter)]list.List
	underWay []*controlProbe
}

func (a *address) controlAnswer() eviction.Answer {
	if a.control == nil {
		return eviction.Unknown
	}
	return a.control.Answer
}

// schedule sees to it that the address of a claim that we just wrote gets a control.
func (cs *controls) schedule(e *entry, now time.Duration) {
	if c := e.endpoint.controlProbe; c != nil {
		old := c.entry
		c.entry = e
		if old.session != nil { // The same process has another service, or an update.
			return
		}
		cs.cancel(e)
	}
	e.endpoint.controlProbe = &controlProbe{entry: e}
	if e.endpoint.controlAnswer() == eviction.Responded { // Most likely it has only reconnected.
		cs.queue(e.endpoint.controlProbe, lastRound, now)
	} else {
		cs.queue(e.endpoint.controlProbe, 0, now)
	}
}

func (cs *controls) queue(c *controlProbe, round int, now time.Duration) {
	c.round = min(round, lastRound)
	c.at, c.place = now+controlAfter[c.round], cs.queues[c.round].PushBack(c)
}

// cancel ends the controlProbe that writes to e, if there is one.
func (cs *controls) cancel(e *entry) {
	if c := e.endpoint.controlProbe; c != nil && c.entry == e {
		if c.place != nil {
			cs.queues[c.round].Remove(c.place)
		}
		e.endpoint.controlProbe = nil
	}
}

func (c *controlProbe) cancelled() bool { return c.entry.endpoint.controlProbe != c }

// takeControls begins the controlProbes that are due, new addresses first, and ends
// those that have their answer.
func (r *Registry) takeControls() {
	cs := &r.controls
	room := min(controlsPerTick, maxControls-len(cs.underWay))
	for round := range cs.queues {
		for queue := &cs.queues[round]; room > 0 && queue.Len() > 0; room-- {
			c, _ := queue.Front().Value.(*controlProbe)
			if c.at > r.now.Ran {
				break
			}
			queue.Remove(c.place)
			c.place, c.at = nil, r.now.Ran
			cs.underWay = append(cs.underWay, c)
		}
	}
	cs.underWay = slices.DeleteFunc(cs.underWay, func(c *controlProbe) bool { return c.cancelled() || r.finishControl(c) })
}

func (r *Registry) finishControl(c *controlProbe) bool {
	e := c.entry
	answer := r.answerSince(e.endpoint.addr, c.at)
	next := c.round + 1
	switch {
	case e.session == nil || e.inDoubt():
	case answer == eviction.Unknown:
		r.sample(e.endpoint.addr)
		return false
	case answer == eviction.Responded || answer == eviction.Intercepted:
		c.answer, next = eviction.Unknown, lastRound
		r.setControl(e, answer)
	case answer != e.endpoint.controlAnswer():
		// It may have died or frozen just now. Only if it is heard again is this how
		// it answers while it runs.
		if !slices.Contains(e.session.unconfirmed, c) {
			e.session.unconfirmed = append(e.session.unconfirmed, c)
		}
		c.answer = answer
		if c.round == lastRound {
			next = 1
		}
	}
	r.controls.queue(c, next, r.now.Ran)
	return true
}

func (r *Registry) confirmControls(s *Session) {
	for _, c := range s.unconfirmed {
		if !c.cancelled() && c.answer != eviction.Unknown {
			r.setControl(c.entry, c.answer)
		}
	}
	s.unconfirmed = nil
}

// setControl writes only what is news, so that a steady cluster replicates nothing.
func (r *Registry) setControl(e *entry, answer eviction.Answer) {
	if e.Control == nil || e.Control.Answer != answer || e.endpoint.controlAnswer() != answer {
		r.amend(e, func(c *Claim) { c.Control = &Control{Answer: answer, At: r.Stamp()} })
	}
}
