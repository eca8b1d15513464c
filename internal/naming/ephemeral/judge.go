package ephemeral

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// linger is how long a superseded claim stays. Tables travel separately, so a
// third node could otherwise see the old claim go before the new one arrives.
const linger = distro.LostAfter

// A loss is the judge's memory of one troubled entry. Times are on the Ran clock.
type loss struct {
	// since is when a connection's loss began, and noticed when we found out.
	since, noticed time.Duration
	stamp          clock.Stamp
	wasCommon      bool
	excused        time.Duration
	// announced is set once the hold is on the timeline.
	announced bool
	// ours says whether this node is the judge, as of epoch.
	ours  bool
	epoch int
	why   string
	// probe is what the port's answer last came to, and surveyed whether the rest
	// of the service had a part in that.
	probe    eviction.Answer
	surveyed bool
	sample   eviction.Sample
	// singled is an answer that it has given since a live sibling responded instead.
	singled eviction.Answer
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

// judge decides about our own troubled claims and our share of the orphans. All
// verdicts are reached before any is carried out, so their order does not matter.
func (r *Roll) judge() {
	if present := r.replica.Present(); !slices.Equal(present, r.judges) {
		r.judges = present
		r.epoch++
	}
	var decisions timeslice.List[decision]
	var moot []*entry
	frozen, surveys := r.Frozen(), surveys{Roll: r}
	for e := range r.troubled {
		switch {
		case !r.judgesOver(e):
		case r.isMoot(e):
			moot = append(moot, e)
		case !e.superseded:
			facts := r.facts(e, frozen, &surveys)
			verdict := eviction.Judge(facts)
			if facts.Frozen && !frozen && verdict.Action == eviction.Hold {
				verdict.Why = "health checks are switched off"
			}
			r.note(e, facts, verdict)
			if !e.conformsTo(verdict) {
				decisions.Add(decision{e, e.Claim, e.loss, r.silentSince(e), facts, verdict})
			}
		}
		r.Spend(2)
	}
	for _, e := range moot {
		if _, troubled := r.troubled[e]; troubled && r.isMoot(e) {
			r.retire(e)
		}
		r.Spend(distro.ChangeWork)
	}
	for d := range decisions.All {
		if r.stands(d) && r.Frozen() == frozen {
			r.carryOut(d.entry, d.facts, d.verdict)
		}
		r.Spend(distro.ChangeWork)
	}
}

// stands reports whether the entry is as it was judged. An earlier verdict's
// tombstone may have settled it since, or its client may have come back.
func (r *Roll) stands(d decision) bool {
	e := d.entry
	_, troubled := r.troubled[e]
	return troubled && e.loss == d.loss && e.Claim == d.claim && !e.superseded && r.silentSince(e) == d.since
}

// judgesOver reports whether this node is responsible for a troubled entry.
func (r *Roll) judgesOver(e *entry) bool {
	if e.loss == nil {
		e.loss = &loss{noticed: r.now.Ran, stamp: r.Stamp().Add(r.silentSince(e) - r.now.Ran)}
	}
	if e.loss.epoch != r.epoch {
		e.loss.epoch = r.epoch
		e.loss.ours = e.origin == r.self || distro.Rendezvous(r.judges, e.site.addr.String()) == r.self.Node
	}
	return e.loss.ours && (r.warm || e.origin == r.self)
}

// isMoot reports whether a troubled entry can go without a verdict.
func (r *Roll) isMoot(e *entry) bool {
	if e.buried && (e.held() || e.deregistered()) {
		return true
	}
	return e.superseded && r.now.Ran-e.unrivalled >= linger
}

func (r *Roll) retire(e *entry) {
	if e.loss != nil && e.loss.announced && !e.buried {
		r.report(timeline.HoldEnded, e, e.cause(), "it has a new session")
	}
	if e.origin == r.self {
		r.drop(e)
	} else {
		r.bury(e.site.key, Tombstone{Addr: e.site.addr, Covers: e.Vouched})
	}
}

// silentSince is when the loss of an entry began.
func (r *Roll) silentSince(e *entry) time.Duration {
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

func (r *Roll) facts(e *entry, frozen bool, surveys *surveys) eviction.Loss {
	census := r.census(e.site.service)
	e.loss.wasCommon = e.loss.wasCommon || census.Common()
	facts := eviction.Loss{
		Cause: e.cause(), For: r.now.Ran - r.silentSince(e), Replay: eviction.ReplayTime(e.Publisher.Agent),
		Overdue: e.Overdue, Census: census, WasCommon: e.loss.wasCommon, Excused: e.loss.excused,
	}
	if last := e.site.removal; last != nil && last.at > r.silentSince(e) {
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
	if a := e.site.address; a.newest > e.loss.stamp && a.newestBy.Session != e.Publisher.Session {
		facts.Reused = r.now.Ran - a.newestAt
	}
	return facts
}

// note does the part of a verdict that no other verdict depends on.
func (r *Roll) note(e *entry, facts eviction.Loss, v eviction.Verdict) {
	e.loss.why = v.Why
	if v.Probe {
		r.wantProbe(e.site.addr, e.loss.noticed)
	}
	if v.Excuse {
		e.loss.excused = facts.For
	}
}

// conformsTo reports whether a verdict leaves all as it is. In an outage that
// goes for nearly every entry at every tick.
func (e *entry) conformsTo(v eviction.Verdict) bool {
	return v.Action == eviction.Keep || v.Action == eviction.Hold && e.held() && e.loss.announced && !e.Silent
}

func (r *Roll) carryOut(e *entry, facts eviction.Loss, v eviction.Verdict) {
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
		r.remove(e, facts, v)
	}
}

func (r *Roll) hold(e *entry, facts eviction.Loss, v eviction.Verdict) {
	// Waiting for the first probe is not yet worth an entry on the timeline.
	if !e.loss.announced && (facts.Probe != eviction.Unknown || facts.Frozen) {
		e.loss.announced = true
		r.report(timeline.Held, e, facts.Cause, evidence(facts, v))
	}
	// Whoever fell silent first looked lone, until the others were overdue too.
	absolved := e.Silent && !e.orphan && v.Excuse && facts.Probe != eviction.Unknown && !facts.Probe.Dead()
	if absolved {
		r.report(timeline.Healthy, e, facts.Cause, evidence(facts, v))
	}
	if !e.held() || absolved {
		r.amend(e, func(c *Claim) { c.Hold, c.HeldSince, c.Silent = facts.Cause, e.loss.stamp, c.Silent && !absolved })
	}
}

func (r *Roll) remove(e *entry, facts eviction.Loss, v eviction.Verdict) {
	if !e.buried {
		r.report(timeline.Removed, e, facts.Cause, evidence(facts, v))
	}
	t := Tombstone{Addr: e.site.addr, Covers: e.Vouched}
	// One missing answer is too little to end a drain: see watchDrain.
	if facts.Probe == eviction.Refused {
		t.Gone = r.Stamp()
	}
	if e.origin == r.self {
		r.drop(e)
	}
	r.bury(e.site.key, t)
}

func evidence(facts eviction.Loss, v eviction.Verdict) string {
	text := fmt.Sprintf("%s (after %v; %d of the service's %d addresses in doubt",
		v.Why, facts.For.Round(TickEvery), facts.Census.ServiceLost, facts.Census.Service)
	if facts.Probe != eviction.Unknown {
		text += "; probe: " + string(facts.Probe)
	}
	return text + ")"
}
