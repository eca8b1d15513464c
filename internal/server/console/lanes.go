package console

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// The states of an instance, as the console shows them.
const (
	serving    = "serving"
	unhealthy  = "unhealthy"
	held       = "held"
	drained    = "drained"
	disabled   = "disabled"
	weightless = "weightless"
	gone       = "gone"
)

// standing is the facts from which an instance's state follows.
type standing struct{ absent, unhealthy, held, drained, disabled, weightless bool }

func standingOf(i inspect.InstanceReport) standing {
	return standing{unhealthy: !i.Healthy, held: i.Held, drained: i.Drained, disabled: !i.Enabled, weightless: i.Weight <= 0}
}

func stateOf(i inspect.InstanceReport) string { return standingOf(i).state() }

func (s standing) state() string {
	switch {
	case s.absent:
		return gone
	case s.drained:
		return drained
	case s.disabled:
		return disabled
	case s.unhealthy:
		return unhealthy
	case s.weightless:
		return weightless
	case s.held:
		return held
	default:
		return serving
	}
}

// standingBefore guesses from an instance's first known event how it stood until then.
func standingBefore(e timeline.Event) standing {
	return standing{
		absent:    e.Kind == timeline.Registered && e.Cause != ephemeral.CauseUpdated || e.Kind == timeline.Ignored,
		unhealthy: e.Kind == timeline.Healthy, held: e.Kind == timeline.HoldEnded, drained: e.Kind == timeline.Undrained,
	}
}

func (s standing) after(e timeline.Event) standing {
	switch e.Kind {
	case timeline.Registered:
		s.absent, s.unhealthy, s.held = false, false, false
	case timeline.Removed:
		s = standing{absent: true}
	case timeline.Unhealthy, timeline.Healthy:
		s.unhealthy, s.held = e.Kind == timeline.Unhealthy, false
	case timeline.Held, timeline.HoldEnded:
		s.held = e.Kind == timeline.Held
	case timeline.Drained, timeline.Undrained:
		s.drained = e.Kind == timeline.Drained
	case timeline.Edited:
		if enabled, named := naming.EnabledBy(e); named {
			s.disabled = !enabled
		}
		if weight, named := naming.WeightBy(e); named {
			s.weightless = weight <= 0
		}
	case timeline.EditEnded:
		if enabled, named := naming.EnabledBy(e); named && !enabled {
			s.disabled = false
		}
		if _, named := naming.WeightBy(e); named {
			s.weightless = false
		}
	}
	return s
}

// A lane is the life of one address over the period shown.
type lane struct {
	Address, State string
	Spans          []span
	Marks          []mark
}

// A span is a time in one state, and a mark an event. Both are placed in per cent.
type (
	span struct {
		State    string
		X, Width float64
	}
	mark struct {
		timeline.Event
		X float64
	}
)

// lanes are a service's addresses, those that had trouble first.
type lanes struct {
	Lanes            []lane
	From, Middle, To time.Time
}

// drawLanes replays events, oldest first, for the period that ends now. A
// service that is younger than the period fills the width all the same.
func drawLanes(events []timeline.Event, instances []inspect.InstanceReport, period time.Duration, now time.Time) lanes {
	byAddress, present := map[string][]timeline.Event{}, map[string]standing{}
	for _, i := range instances {
		byAddress[i.String()], present[i.String()] = nil, standingOf(i)
	}
	for _, e := range events {
		if e.Instance != "" {
			byAddress[e.Instance] = append(byAddress[e.Instance], e)
		}
	}
	if len(events) > 0 {
		period = min(period, max(now.Sub(events[0].Time)*21/20, 10*time.Second))
	}
	drawn := lanes{From: now.Add(-period), Middle: now.Add(-period / 2), To: now}
	for address, own := range byAddress {
		last, ok := present[address]
		last.absent = !ok
		if l := drawLane(own, last, drawn.From, period); len(l.Spans) > 0 {
			l.Address = address
			drawn.Lanes = append(drawn.Lanes, l)
		}
	}
	slices.SortFunc(drawn.Lanes, func(a, b lane) int { return cmp.Or(rank(a.State)-rank(b.State), cmp.Compare(a.Address, b.Address)) })
	return drawn
}

// drawLane ends in the state that the instance has now, whatever the events say.
func drawLane(events []timeline.Event, last standing, from time.Time, period time.Duration) lane {
	l, s, x := lane{State: last.state()}, last, 0.0
	extend := func(state string, to float64) {
		if state != gone && to > x {
			l.Spans = append(l.Spans, span{State: state, X: x, Width: math.Round(100*(to-x)) / 100})
		}
		x = max(x, to)
	}
	for i, e := range events {
		if i == 0 {
			s = standingBefore(e)
		}
		if at := min(percent(e.Time.Sub(from), period), 99.7); at >= 0 { // The present keeps a sliver.
			extend(s.state(), at)
			l.Marks = append(l.Marks, mark{Event: e, X: at})
		}
		s = s.after(e)
	}
	extend(l.State, 100)
	return l
}

// rank orders states: any trouble is -1, and so comes first.
func rank(state string) int { return slices.Index([]string{serving, gone}, state) }
