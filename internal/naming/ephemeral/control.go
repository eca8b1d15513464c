package ephemeral

import (
	"container/list"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// checkupsPerTick and maxCheckups bound the probes of healthy instances: to 100
	// a second for each node, and to a small part of those under way.
	checkupsPerTick = 10
	maxCheckups     = 64
)

// checkupAfter is the wait before each probe of a healthy address. Many register
// before they listen, so one that does not respond is tried again soon. The last
// wait repeats, which notices a new firewall.
var checkupAfter = [...]time.Duration{0, 2 * time.Second, 8 * time.Second, 30 * time.Second, 2 * time.Minute, 15 * time.Minute}

const lastRound = len(checkupAfter) - 1

// A checkup is the job of keeping the control of one address. However many
// services it has, there is one, which writes to the latest of our claims there.
type checkup struct {
	entry *entry
	// place is its element in the queue of round, or nil while it is under way.
	place *list.Element
	round int
	// at is when it is due, or when it began, on the Ran clock.
	at time.Duration
	// answer waits for the session's next sign of life.
	answer eviction.Answer
}

// controls has the checkups of our own addresses. All in one queue wait equally
// long, so each is in the order in which they fall due.
type controls struct {
	queues   [len(checkupAfter)]list.List
	underWay []*checkup
}

func (a *address) controlAnswer() eviction.Answer {
	if a.control == nil {
		return eviction.Unknown
	}
	return a.control.Answer
}

// schedule sees to it that the address of a claim that we just wrote gets a control.
func (cs *controls) schedule(e *entry, now time.Duration) {
	if c := e.site.checkup; c != nil {
		old := c.entry
		c.entry = e
		if old.session != nil { // The same process has another service, or an update.
			return
		}
		cs.cancel(e)
	}
	e.site.checkup = &checkup{entry: e}
	if e.site.controlAnswer() == eviction.Responded { // Most likely it has only reconnected.
		cs.queue(e.site.checkup, lastRound, now)
	} else {
		cs.queue(e.site.checkup, 0, now)
	}
}

func (cs *controls) queue(c *checkup, round int, now time.Duration) {
	c.round = min(round, lastRound)
	c.at, c.place = now+checkupAfter[c.round], cs.queues[c.round].PushBack(c)
}

// cancel ends the checkup that writes to e, if there is one.
func (cs *controls) cancel(e *entry) {
	if c := e.site.checkup; c != nil && c.entry == e {
		if c.place != nil {
			cs.queues[c.round].Remove(c.place)
		}
		e.site.checkup = nil
	}
}

func (c *checkup) cancelled() bool { return c.entry.site.checkup != c }

// takeControls begins the checkups that are due, new addresses first, and ends
// those that have their answer.
func (r *Roll) takeControls() {
	cs := &r.controls
	room := min(checkupsPerTick, maxCheckups-len(cs.underWay))
	for round := range cs.queues {
		for queue := &cs.queues[round]; room > 0 && queue.Len() > 0; room-- {
			c, _ := queue.Front().Value.(*checkup)
			if c.at > r.now.Ran {
				break
			}
			queue.Remove(c.place)
			c.place, c.at = nil, r.now.Ran
			cs.underWay = append(cs.underWay, c)
		}
	}
	cs.underWay = slices.DeleteFunc(cs.underWay, func(c *checkup) bool { return c.cancelled() || r.finishCheckup(c) })
}

func (r *Roll) finishCheckup(c *checkup) bool {
	e := c.entry
	answer := r.answerSince(e.site.addr, c.at)
	next := c.round + 1
	switch {
	case e.session == nil || e.inDoubt():
	case answer == eviction.Unknown:
		r.sample(e.site.addr)
		return false
	case answer == eviction.Responded || answer == eviction.Intercepted:
		c.answer, next = eviction.Unknown, lastRound
		r.setControl(e, answer)
	case answer != e.site.controlAnswer():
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

func (r *Roll) confirmControls(s *Session) {
	for _, c := range s.unconfirmed {
		if !c.cancelled() && c.answer != eviction.Unknown {
			r.setControl(c.entry, c.answer)
		}
	}
	s.unconfirmed = nil
}

// setControl writes only what is news, so that a steady cluster replicates nothing.
func (r *Roll) setControl(e *entry, answer eviction.Answer) {
	if e.Control == nil || e.Control.Answer != answer || e.site.controlAnswer() != answer {
		r.amend(e, func(c *Claim) { c.Control = &Control{Answer: answer, At: r.Stamp()} })
	}
}
