package ephemeral

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// sampleSize bounds the siblings that are probed for the sake of one service.
	sampleSize = 8
	// A rolling update starts new instances before it ends the old. So one that
	// came up to surge before a loss is a newcomer too, if it is a generation younger.
	surge      = time.Minute
	generation = 10 * time.Second
)

// surveys is one tick's look at the siblings of lost instances. It is taken only
// of services that lost many, or a node, so it costs about as much as judging them.
type surveys struct {
	*Registry
	of    map[*service]*survey
	stamp clock.Stamp
	// minority is true if this node hears no majority of the nodes that it knows.
	minority bool
}

type survey struct {
	*service
	// newest is the latest registration among the instances that are heard.
	newest clock.Stamp
	// liveSiblings are some of them, to be probed as controls. blocked is true if
	// others are known never to answer.
	liveSiblings []*endpoint
	blocked      bool
	// polled is what poll found, once it has asked any, and pending whether an answer is still to come.
	polled  eviction.Sample
	pending bool
}

// weigh adds to the facts of a loss what its port and its siblings show.
func (all *surveys) weigh(e *entry, facts *eviction.Loss) {
	answer, control := all.answerSince(e.endpoint.addr, e.loss.noticed), e.endpoint.controlAnswer()
	displaced := facts.Cause == eviction.NodeLost || facts.Cause == eviction.Shed
	surveyed, complete := facts.WasCommon || displaced, true
	if answer != e.loss.unlikeSibling {
		e.loss.unlikeSibling = eviction.Unknown
	}
	if surveyed && answer != eviction.Unknown && answer != eviction.Responded {
		s := all.survey(e.endpoint.service)
		facts.Isolated = e.orphan && all.minority
		// To a minority, a newcomer says nothing of clients that the other nodes may hear.
		facts.Newcomers = !facts.Isolated && s.replaced(e, all.stamp.Add(-facts.For))
		if control == eviction.Unknown || answer.Against(control).Dead() {
			control, complete = all.control(s, e, answer)
		}
		if doubtful := facts.Census.NoneLive() || facts.Census.HearsFew(); doubtful && complete && answer.Against(control).Dead() {
			facts.Sample, complete = all.poll(s)
		}
	}
	switch weighed := facts.Weigh(answer, control); {
	case !complete && e.loss.surveyed: // The last conclusion stands while the siblings are asked again.
	case !complete:
		e.loss.probe = eviction.Unknown
	case e.loss.probe == eviction.Inconclusive && weighed.Dead():
		// A firewall may have opened since it was asked, so it is asked again.
		e.loss.probe, e.loss.noticed = eviction.Unknown, all.now.Ran
	default:
		e.loss.probe, e.loss.sample, e.loss.surveyed = weighed, facts.Sample, surveyed
	}
	facts.Probe, facts.Sample = e.loss.probe, e.loss.sample
}

func (all *surveys) survey(svc *service) *survey {
	if all.of == nil {
		nodes := slices.CompactFunc(all.Cursors(), func(a, b distro.Cursor) bool { return a.Origin.Node == b.Origin.Node })
		all.of, all.stamp, all.minority = map[*service]*survey{}, all.Stamp(), 2*len(all.judges) <= len(nodes)
	}
	if all.of[svc] == nil {
		all.of[svc] = newSurvey(svc)
	}
	return all.of[svc]
}

func newSurvey(svc *service) *survey {
	s := &survey{service: svc}
	for _, at := range svc.endpoints {
		if at.counted.listed == at.counted.lost {
			continue
		}
		for _, e := range at.entries {
			if e.visible() && !e.inDoubt() {
				s.newest = max(s.newest, e.Registered)
			}
		}
		if at.controlAnswer().Shut() {
			s.blocked = true
		} else if len(s.liveSiblings) < sampleSize {
			s.liveSiblings = append(s.liveSiblings, at)
		}
	}
	return s
}

// replaced reports whether the service has a newcomer, for an entry that was lost then.
func (s *survey) replaced(e *entry, lost clock.Stamp) bool {
	return s.newest > lost || s.newest > lost.Add(-surge) && s.newest > e.Registered.Add(generation)
}

// control checks an address's own control, which may be older than a firewall,
// against what live siblings answer now. It asks two at a time until one responds.
func (all *surveys) control(s *survey, e *entry, answer eviction.Answer) (control eviction.Answer, complete bool) {
	own, best, pending := e.endpoint.controlAnswer(), eviction.Unknown, 0
	if e.loss.unlikeSibling == answer { // That stays true if the sibling dies too.
		return cmp.Or(own, eviction.Responded), true
	}
	for _, sibling := range s.liveSiblings {
		theirs := all.sample(sibling.addr)
		if theirs == eviction.Responded {
			e.loss.unlikeSibling = answer
			return cmp.Or(own, theirs), true
		}
		best = eviction.Stronger(best, theirs)
		if theirs == eviction.Unknown {
			pending++
		}
		if pending == 2 {
			break
		}
	}
	if own == eviction.Unknown && best == eviction.Unknown && s.blocked {
		best = eviction.NoAnswer
	}
	return eviction.Weaker(own, best), pending == 0
}

// poll probes addresses from all over the service.
func (all *surveys) poll(s *survey) (sample eviction.Sample, complete bool) {
	if s.polled.Asked > 0 {
		return s.polled, !s.pending
	}
	for i := 0; i < len(s.endpoints); i += (len(s.endpoints) + sampleSize - 1) / sampleSize {
		if s.endpoints[i].counted.listed == 0 {
			continue
		}
		answer := all.sample(s.endpoints[i].addr)
		s.polled.Asked++
		if answer == eviction.Responded {
			s.polled.Responded++
		}
		s.pending = s.pending || answer == eviction.Unknown
	}
	return s.polled, !s.pending
}
