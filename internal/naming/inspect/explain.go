package inspect

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/parallel"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/diagnosis"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	// maxEvents bounds each read of the timeline.
	maxEvents = 10_000
	// shownEvents is how much of the timeline an explanation repeats.
	shownEvents = 30
	// maxProbes bounds the lost addresses that one explanation probes.
	maxProbes = 32
	// maxNearMatches bounds the suggestions for a name without instances.
	maxNearMatches = 10
)

// Explanation is the present state of a service or an address, its recent
// past, and what caused it.
type Explanation struct {
	// Known is false if neither the registry nor the timeline has the target.
	Known    bool                `json:"known"`
	Services []ServiceReport     `json:"services"`
	Timeline timeline.Page       `json:"timeline"`
	Findings []diagnosis.Finding `json:"findings"`
	// NearMatches are offered for a service without instances.
	NearMatches []catalog.ServiceKey `json:"nearMatches,omitempty"`
	// Unprobed counts the missing addresses that were too many to ask what they answer now.
	Unprobed    int       `json:"unprobed,omitempty"`
	FrozenUntil time.Time `json:"frozenUntil,omitzero"`
}

// Explain looks back over period, and names only the services and the events that
// are allowed and visible. It needs no quorum.
func (x *Inspector) Explain(ctx context.Context, target naming.Target, period time.Duration, allowed naming.Allowed, visible func(timeline.Event) bool) (Explanation, error) {
	switch {
	case target.Service == "" && target.Address == "":
		return Explanation{}, fault.New(fault.Invalid, "explain.name-target")
	case period <= 0:
		return Explanation{}, fault.New(fault.Invalid, "explain.bad-period")
	case target.Service != "":
		target.Namespace, target.Group = target.Key().Namespace, target.Key().Group
	}
	since := time.Now().Add(-period)
	about := timeline.Filter{Namespace: target.Namespace, Group: target.Group, Service: target.Service, Address: target.Address}
	explanation := Explanation{FrozenUntil: x.Registry.Instances.FrozenUntil()}
	// A node that is down delays each question by seconds, so all are asked at once.
	var facts diagnosis.Facts
	var page timeline.Page
	var wg sync.WaitGroup
	wg.Go(func() { explanation.Services = x.reports(ctx, allowed, target) })
	wg.Go(func() { page = x.Timeline.Read(ctx, about, maxEvents, visible) })
	wg.Go(func() { facts.NodeEvents = x.recent(ctx, timeline.Filter{Since: since, Kinds: diagnosis.NodeKinds}) })
	losses := timeline.Filter{Since: since, Kinds: diagnosis.LossKinds, Except: naming.AskedFor()}
	wg.Go(func() { facts.Losses = x.recent(ctx, losses) })
	if beside := losses; target.Service != "" && target.Address != "" {
		beside.Namespace, beside.Group, beside.Service = target.Namespace, target.Group, target.Service
		wg.Go(func() { facts.Siblings = x.recent(ctx, beside) })
	}
	wg.Go(func() { facts.Nodes, facts.Addresses = x.nodes(ctx, target) })
	wg.Wait()

	explanation.Known = len(page.Events) > 0 || slices.ContainsFunc(explanation.Services, func(s ServiceReport) bool { return s.Exists })
	facts.Events = slices.DeleteFunc(page.Events, func(e timeline.Event) bool { return e.Time.Before(since) })
	missing := diagnosis.Missing(facts.Events)
	facts.Ports, explanation.Unprobed = x.probe(ctx, missing), max(0, len(missing)-maxProbes)
	explanation.Findings = diagnosis.Diagnose(facts)
	for i, finding := range explanation.Findings {
		explanation.Findings[i].Evidence = slices.DeleteFunc(finding.Evidence, func(e timeline.Event) bool { return !visible(e) })
	}
	older := max(0, len(facts.Events)-shownEvents)
	explanation.Timeline = timeline.Page{Events: facts.Events[older:], More: older > 0, Unreachable: page.Unreachable}
	if target.Service != "" && len(explanation.Services[0].Instances) == 0 {
		explanation.NearMatches = x.nearMatches(allowed, target.Key())
	}
	return explanation, nil
}

// reports describes the target's services with only the target's instances.
func (x *Inspector) reports(ctx context.Context, allowed naming.Allowed, target naming.Target) []ServiceReport {
	keys := slices.DeleteFunc(target.ServicesIn(x.Registry), func(key catalog.ServiceKey) bool {
		return target.Service == "" && !allowed(key)
	})
	reports := parallel.Map(keys, func(key catalog.ServiceKey) ServiceReport {
		report := x.Report(ctx, key)
		report.Instances = slices.DeleteFunc(report.Instances, func(i InstanceReport) bool { return !target.HasAddr(i.Addr) })
		return report
	})
	return slices.DeleteFunc(reports, func(r ServiceReport) bool { return target.Service == "" && len(r.Instances) == 0 })
}

// recent ignores the caller's rights: a diagnosis counts others' losses, but
// never names them.
func (x *Inspector) recent(ctx context.Context, filter timeline.Filter) []timeline.Event {
	return x.Timeline.Read(ctx, filter, maxEvents, func(timeline.Event) bool { return true }).Events
}

func (x *Inspector) nodes(ctx context.Context, target naming.Target) (nodes []diagnosis.Node, addresses int) {
	for _, reply := range x.Registry.Inspect(ctx, naming.Question{Service: target.Key()}) {
		nodes = append(nodes, diagnosis.Node{Member: reply.Member, Answers: reply.Err == nil, Hears: reply.Answer.Linked})
		addresses = max(addresses, reply.Answer.Counts.Addresses)
	}
	return nodes, addresses
}

// probe asks ports that were registered, and no others, whether they are open.
func (x *Inspector) probe(ctx context.Context, addresses []string) map[string]eviction.Answer {
	addresses = addresses[:min(len(addresses), maxProbes)]
	answers := parallel.Map(addresses, func(address string) eviction.Answer {
		ip, portText, _ := net.SplitHostPort(address)
		port, err := strconv.Atoi(portText)
		if err != nil {
			return eviction.Unknown
		}
		return x.Registry.Instances.Probe(ctx, catalog.Addr{IP: ip, Port: port})
	})
	ports := map[string]eviction.Answer{}
	for i, address := range addresses {
		ports[address] = answers[i]
	}
	return ports
}

// nearMatches returns the services that key may have been meant as, best first.
func (x *Inspector) nearMatches(allowed naming.Allowed, key catalog.ServiceKey) []catalog.ServiceKey {
	wanted, distances := strings.ToLower(key.Name), map[catalog.ServiceKey]int{}
	var matches []catalog.ServiceKey
	for _, s := range x.Registry.Instances.Services("") {
		if s.Key == key || !allowed(s.Key) {
			continue
		}
		name := strings.ToLower(s.Key.Name)
		distance := levenshtein.ComputeDistance(wanted, name)
		if distance <= min(2, len(wanted)/3) || len(wanted) > 3 && strings.Contains(name, wanted) {
			matches, distances[s.Key] = append(matches, s.Key), distance
		}
	}
	slices.SortStableFunc(matches, func(a, b catalog.ServiceKey) int { return cmp.Compare(distances[a], distances[b]) })
	return matches[:min(len(matches), maxNearMatches)]
}
