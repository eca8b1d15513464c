package ephemeral

import (
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// linger is how long a superseded claim stays. Tables travel separately, so a
// third node could otherwise see the old claim go before the new one arrives.
const linger = distro.LostAfter

// A loss is the judge's memory of one suspect entry. Times are on the Ran clock.
type loss struct {
	// since is when a connection's loss began, and noticed when we found out.
	since, noticed time.Duration
	stamp          clock.Stamp
	wasCommon      bool
	extended       time.Duration
	// announced is set once the hold is on the timeline.
	announced bool
	// ours says whether this node is the judge, as of epoch.
	ours  bool
	epoch int
	// why is the code of the latest verdict's reason.
	why string
	// probe is what the port's answer last came to, and surveyed whether the rest
	// of the service had a part in that.
	probe    eviction.Answer
	surveyed bool
	sample   eviction.Sample
	// unlikeSibling is an answer that it has given since a live sibling responded instead.
	unlikeSibling eviction.Answer
}

func (e *entry) cause() eviction.Cause {
	switch {
	case e.orphan:
		return eviction.NodeLost
	case e.Beats:
		return eviction.Silence
	default:
		return e.Hold
	}
}

// A decision is a verdict that is yet to be carried out, and what it was about.
type decision struct {
	entry   *entry
	claim   *Claim
	loss    *loss
	since   time.Duration
	facts   eviction.Loss
	verdict eviction.Verdict
}

// judge decides about our own suspect claims and our share of the orphans. All
// verdicts are reached before any is carried out, so their order does not matter.
func (r *Registry) judge() {
	if present := r.replica.Present(); !slices.Equal(present, r.judges) {
		r.judges = present
		r.epoch++
	}
	var decisions timeslice.List[decision]
	var obsolete []*entry
	frozen, surveys := r.Frozen(), surveys{Registry: r}
	for e := range r.suspects {
		switch {
		case !r.judgesOver(e):
		case r.isObsolete(e):
			obsolete = append(obsolete, e)
		case !e.superseded:
			facts := r.facts(e, frozen, &surveys)
			verdict := eviction.Judge(facts)
			if facts.Frozen && !frozen && verdict.Action == eviction.Hold {
				verdict.Why = "guard.checks-off"
			}
			r.note(e, facts, verdict)
			if !e.conformsTo(verdict) {
				decisions.Add(decision{e, e.Claim, e.loss, r.lostSince(e), facts, verdict})
			}
		}
		r.Spend(2)
	}
	for _, e := range obsolete {
		if _, suspect := r.suspects[e]; suspect && r.isObsolete(e) {
			r.retire(e)
		}
		r.Spend(distro.ChangeWork)
	}
	for d := range decisions.All {
		if r.stillValid(d) && r.Frozen() == frozen {
			r.carryOut(d.entry, d.facts, d.verdict)
		}
		r.Spend(distro.ChangeWork)
	}
}

// stillValid reports whether the entry is as it was judged. An earlier verdict's
// tombstone may have settled it since, or its client may have come back.
func (r *Registry) stillValid(d decision) bool {
	e := d.entry
	_, suspect := r.suspects[e]
	return suspect && e.loss == d.loss && e.Claim == d.claim && !e.superseded && r.lostSince(e) == d.since
}

// judgesOver reports whether this node is responsible for a suspect entry.
func (r *Registry) judgesOver(e *entry) bool {
	if e.loss == nil {
		e.loss = &loss{noticed: r.now.Ran, stamp: r.Stamp().Add(r.lostSince(e) - r.now.Ran)}
	}
	if e.loss.epoch != r.epoch {
		e.loss.epoch = r.epoch
		e.loss.ours = e.origin == r.self || distro.Rendezvous(r.judges, e.endpoint.addr.String()) == r.self.Node
	}
	return e.loss.ours && (r.warm || e.origin == r.self)
}

// isObsolete reports whether a suspect entry can go without a verdict.
func (r *Registry) isObsolete(e *entry) bool {
	if e.tombstoned && (e.held() || e.deregistered()) {
		return true
	}
	return e.superseded && r.now.Ran-e.supersededAfter >= linger
}

func (r *Registry) retire(e *entry) {
	if e.loss != nil && e.loss.announced && !e.tombstoned {
		r.report(timeline.HoldEnded, e, e.cause(), message.NewDetail("naming.new-session"))
	}
	if e.origin == r.self {
		r.drop(e)
	} else {
		r.writeTombstone(e.endpoint.key, Tombstone{Addr: e.endpoint.addr, Covers: e.Vouched})
	}
}

// lostSince is when the loss of an entry began.
func (r *Registry) lostSince(e *entry) time.Duration {
	switch {
	case e.orphan:
		_, heard := r.replica.Lost(e.origin)
		return heard
	case e.session != nil:
		return e.session.heard
	default:
		return e.loss.since
	}
}

func (r *Registry) facts(e *entry, frozen bool, surveys *surveys) eviction.Loss {
	census := r.census(e.endpoint.service)
	e.loss.wasCommon = e.loss.wasCommon || census.Common()
	facts := eviction.Loss{
		Cause: e.cause(), For: r.now.Ran - r.lostSince(e), Replay: eviction.ReplayTime(e.Publisher.Agent),
		Overdue: e.Overdue, Census: census, WasCommon: e.loss.wasCommon, Extended: e.loss.extended,
	}
	if last := e.endpoint.removal; last != nil && last.at > r.lostSince(e) {
		facts.BeforeRemoval = last.before
	}
	surveys.weigh(e, &facts)
	facts.Frozen = frozen || r.overlooks(facts)
	if e.Beats {
		t := r.timing(e)
		facts.Unhealthy, facts.Remove = t.Unhealthy, t.Remove
	}
	if e.orphan && e.Hold != "" {
		facts.Inherited = r.Stamp().Time().Sub(e.HeldSince.Time())
	}
	if a := e.endpoint.address; a.newest > e.loss.stamp && a.newestBy.Session != e.Publisher.Session {
		facts.Reused = r.now.Ran - a.newestAt
	}
	return facts
}

// note does the part of a verdict that no other verdict depends on.
func (r *Registry) note(e *entry, facts eviction.Loss, v eviction.Verdict) {
	e.loss.why = v.Why
	if v.Probe {
		r.wantProbe(e.endpoint.addr, e.loss.noticed)
	}
	if v.Extend {
		e.loss.extended = facts.For
	}
}

// conformsTo reports whether a verdict leaves all as it is. In an outage that
// goes for nearly every entry at every tick.
func (e *entry) conformsTo(v eviction.Verdict) bool {
	return v.Action == eviction.Keep || v.Action == eviction.Hold && e.held() && e.loss.announced && !e.Silent
}

func (r *Registry) carryOut(e *entry, facts eviction.Loss, v eviction.Verdict) {
	switch v.Action {
	case eviction.Keep:
	case eviction.MarkUnhealthy:
		if !e.Silent {
			r.report(timeline.Unhealthy, e, facts.Cause, evidence(facts, v))
		}
		if !e.Silent || e.Hold != "" {
			r.amend(e, func(c *Claim) { c.Silent, c.Hold = true, "" })
		}
	case eviction.Hold:
		r.hold(e, facts, v)
	case eviction.Remove:
		r.evict(e, facts, v)
	}
}

func (r *Registry) hold(e *entry, facts eviction.Loss, v eviction.Verdict) {
	// Waiting for the first probe is not yet worth an entry on the timeline.
	if !e.loss.announced && (facts.Probe != eviction.Unknown || facts.Frozen) {
		e.loss.announced = true
		r.report(timeline.Held, e, facts.Cause, evidence(facts, v))
	}
	// Whoever missed its heartbeats first looked like a single loss, until the others were overdue too.
	cleared := e.Silent && !e.orphan && v.Extend && facts.Probe != eviction.Unknown && !facts.Probe.Dead()
	if cleared {
		r.report(timeline.Healthy, e, facts.Cause, evidence(facts, v))
	}
	if !e.held() || cleared {
		r.amend(e, func(c *Claim) { c.Hold, c.HeldSince, c.Silent = facts.Cause, e.loss.stamp, c.Silent && !cleared })
	}
}

// evict removes an instance that was not deregistered, from the lists of all nodes.
func (r *Registry) evict(e *entry, facts eviction.Loss, v eviction.Verdict) {
	if !e.tombstoned {
		r.report(timeline.Removed, e, facts.Cause, evidence(facts, v))
	}
	t := Tombstone{Addr: e.endpoint.addr, Covers: e.Vouched}
	// One missing answer is too little to end a drain: see watchDrain.
	if facts.Probe == eviction.Refused {
		t.Gone = r.Stamp()
	}
	if e.origin == r.self {
		r.drop(e)
	}
	r.writeTombstone(e.endpoint.key, t)
}

func evidence(facts eviction.Loss, v eviction.Verdict) message.Detail {
	lostFor := facts.For.Round(TickEvery)
	parts := []message.Message{message.New("guard.in-doubt", facts.Census.ServiceLost, facts.Census.Service)}
	if v.Why != eviction.NoHeartbeat { // That reason tells the time itself.
		parts = slices.Insert(parts, 0, message.New("guard.after", lostFor))
	}
	if facts.Probe != eviction.Unknown {
		parts = append(parts, message.New("guard.probe", facts.Probe))
	}
	return message.NewDetail("guard.evidence", message.New(v.Why, lostFor), message.Join("join.semicolon", parts...))
}
