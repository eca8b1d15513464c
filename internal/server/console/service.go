package console

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/diagnosis"
	"github.com/rollcall-registry/rollcall/internal/naming/edits"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	// laneEvents is how far back, in events, a service's lanes reach.
	laneEvents = 2000
	// shownNeighbours is how many callers, callees and subjects of a finding are named.
	shownNeighbours = 40
)

func (c *call) services() error {
	list, err := do(c, ops.BrowseServices, inspect.BrowseServices{
		Window: c.window("page"), Namespace: c.param("ns"), Text: c.param("q"), Troubled: c.checked("troubled"),
	})
	if err != nil {
		return err
	}
	namespaces, err := c.namespaceChoices(slices.Sorted(maps.Keys(list.ByNamespace))...)
	_, notIP := netip.ParseAddr(c.param("q"))
	_, notAddress := netip.ParseAddrPort(c.param("q"))
	return c.page(err, "services", c.t("nav.services"), view{
		"List": list, "Pager": c.pager("page", list.Total), "Namespaces": namespaces, "ByAddress": notIP == nil || notAddress == nil,
	})
}

// facts are the three facts about a service, in figures.
type facts struct {
	Registered, Serving, Subscribers, Current int
	Health, Knowledge                         []segment
}

func (c *call) factsOf(report inspect.ServiceReport) facts {
	states, knows := map[string]int{}, map[inspect.SubscriberState]int{}
	for _, instance := range report.Instances {
		states[stateOf(instance)]++
	}
	for _, s := range report.Subscribers {
		knows[s.State]++
	}
	f := facts{Registered: len(report.Instances), Serving: states[serving] + states[held], Subscribers: len(report.Subscribers), Current: knows[inspect.SubscriberCurrent]}
	for _, state := range []string{serving, held, unhealthy, weightless, drained, disabled} {
		f.Health = append(f.Health, segment{Label: c.texts[c.lang].word("state", state), Tone: tone(state), Count: states[state]})
	}
	for _, state := range subscriberStates() {
		f.Knowledge = append(f.Knowledge, segment{Label: c.texts[c.lang].word("knows", state), Tone: tone(state), Count: knows[state]})
	}
	f.Health, f.Knowledge = bar(f.Health...), bar(f.Knowledge...)
	return f
}

// subscriberStates has the worst last.
func subscriberStates() []inspect.SubscriberState {
	return []inspect.SubscriberState{inspect.SubscriberCurrent, inspect.SubscriberPolls, inspect.SubscriberPending, inspect.SubscriberLagging}
}

func (c *call) service() error {
	key := c.serviceKey()
	var calls inspect.Calls
	var edited []naming.ListedEdit
	var past timeline.Page
	err := together(
		fetch(c, &calls, ops.ShowCalls, key),
		fetch(c, &edited, ops.ListEdits, edits.Target{Target: naming.Target{Namespace: key.Namespace, Group: key.Group, Service: key.Name}}),
		fetch(c, &past, ops.ReadTimeline, ops.TimelineQuery{Namespace: key.Namespace, Group: key.Group, Service: key.Name, Limit: laneEvents}),
	)
	if err != nil {
		return err
	}
	rows := slices.Clone(calls.Instances)
	if len(rows) > pageSize { // Trouble must not hide on a later page. In a short list, rows stay where they are.
		slices.SortStableFunc(rows, func(a, b inspect.InstanceReport) int { return rank(stateOf(a)) - rank(stateOf(b)) })
	}
	if order := subscriberStates(); len(calls.Subscribers) > pageSize {
		slices.SortStableFunc(calls.Subscribers, func(a, b inspect.SubscriberReport) int {
			return slices.Index(order, b.State) - slices.Index(order, a.State)
		})
	}
	drawn := drawLanes(past.Events, calls.Instances, c.period(time.Hour), time.Now())
	return c.page(nil, "service", key.Name, view{
		"Key": key, "Report": calls.ServiceReport, "Facts": c.factsOf(calls.ServiceReport), "MayChange": c.may.Change(key),
		"Instances": pageOf(c, "page", rows), "Edits": pageOf(c, "edits", edited), "Subscribers": pageOf(c, "subscribers", calls.Subscribers),
		"Axis": drawn, "Lanes": pageOf(c, "lanes", drawn.Lanes), "Calls": calls,
		"Callers": shorten(c, "callers", calls.Callers, shownNeighbours), "Callees": shorten(c, "callees", calls.Callees, shownNeighbours),
		"Apps": shorten(c, "apps", calls.Apps, shownNeighbours), "Past": past,
	})
}

// explain is a page by itself, and a part that other pages load: it probes lost
// addresses, which may take half a second.
func (c *call) explain() error {
	target := naming.Target{Address: c.param("address")}
	if key := c.serviceKey(); key.Name != "" {
		target.Namespace, target.Group, target.Service = key.Namespace, key.Group, key.Name
	}
	explanation, err := do(c, ops.Explain, ops.Explaining{Target: target, Since: ops.Duration{Duration: c.period(time.Hour)}})
	findings := slices.DeleteFunc(explanation.Findings, func(f diagnosis.Finding) bool {
		return f.Cause == diagnosis.Unknown && len(f.Evidence) == 0 // It says that nothing is wrong.
	})
	slices.Reverse(explanation.Timeline.Events)
	subjects := make([]shortened[message.Message], len(findings))
	for i, finding := range findings {
		subjects[i] = shorten(c, "subjects", finding.Subjects, shownNeighbours)
		if c.checked("brief") { // The rest is with the evidence.
			subjects[i].Link = c.link("/explain", c.query, "brief", "", "more", "subjects")
		}
	}
	return c.page(err, "explain", c.t("explain.title", cmp.Or(target.Address, target.Service)), view{
		"Target": target, "Key": c.serviceKey(), "Findings": findings, "Subjects": subjects, "Explanation": explanation, "Period": c.period(time.Hour),
	})
}
