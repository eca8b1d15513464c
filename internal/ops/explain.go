package ops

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

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/diagnosis"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	// shownEvents is how much of the timeline an explanation repeats.
	shownEvents = 30
	// maxProbes bounds the lost addresses that one explanation probes.
	maxProbes = 32
	// maxNearMatches bounds the suggestions for a name without instances.
	maxNearMatches = 10
)

// Explainer answers "why did it go?".
type Explainer struct {
	naming *Naming
	events *timeline.Merged
}

// NewExplainer returns an Explainer of the instances in registry.
func NewExplainer(registry *Naming, events *timeline.Merged) *Explainer {
	return &Explainer{naming: registry, events: events}
}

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
	FrozenUntil time.Time            `json:"frozenUntil,omitzero"`
}

// Explain looks back over period. It needs no quorum.
func (x *Explainer) Explain(ctx context.Context, caller auth.Caller, target Target, period time.Duration) (Explanation, error) {
	who, err := x.admit(ctx, caller, target, period)
	if err != nil {
		return Explanation{}, err
	}
	since := time.Now().Add(-period)
	visible := func(e timeline.Event) bool { return maySee(who, e) }
	explanation := Explanation{FrozenUntil: x.naming.service.FrozenUntil()}
	// A node that is down delays each question by seconds, so all are asked at once.
	var facts diagnosis.Facts
	var page timeline.Page
	var wg sync.WaitGroup
	wg.Go(func() { explanation.Services = x.reports(ctx, who, target) })
	wg.Go(func() { page = x.events.Read(ctx, target.filter(), MaxEvents, visible) })
	wg.Go(func() { facts.NodeEvents = x.recent(ctx, since, diagnosis.NodeKinds) })
	wg.Go(func() { facts.Losses = x.recent(ctx, since, diagnosis.LossKinds) })
	wg.Go(func() { facts.Nodes, facts.Addresses = x.nodes(ctx, target) })
	wg.Wait()

	explanation.Known = len(page.Events) > 0 || slices.ContainsFunc(explanation.Services, func(s ServiceReport) bool { return s.Exists })
	facts.Events = slices.DeleteFunc(page.Events, func(e timeline.Event) bool { return e.Time.Before(since) })
	facts.Ports = x.probe(ctx, diagnosis.Missing(facts.Events))
	explanation.Findings = diagnosis.Diagnose(facts)
	for i, finding := range explanation.Findings {
		explanation.Findings[i].Evidence = slices.DeleteFunc(finding.Evidence, func(e timeline.Event) bool { return !visible(e) })
	}
	older := max(0, len(facts.Events)-shownEvents)
	explanation.Timeline = timeline.Page{Events: facts.Events[older:], More: older > 0, Unreachable: page.Unreachable}
	if target.Service != "" && len(explanation.Services[0].Instances) == 0 {
		explanation.NearMatches = x.nearMatches(who, target.key())
	}
	return explanation, nil
}

func (x *Explainer) admit(ctx context.Context, caller auth.Caller, target Target, period time.Duration) (auth.Principal, error) {
	who, err := x.naming.identifyOperator(ctx, caller)
	if key := target.key(); err == nil && target.Service != "" {
		_, err = x.naming.admit(ctx, caller, auth.Principal.Require, auth.Read, &key)
	}
	switch {
	case err != nil:
		return nil, err
	case target.Service == "" && target.Address == "":
		return nil, fault.Errorf(fault.Invalid, "name a service or an address to explain")
	case period <= 0:
		return nil, fault.Errorf(fault.Invalid, "the period to look back over must be positive")
	}
	return who, nil
}

// reports describes the target's services with only the target's instances.
func (x *Explainer) reports(ctx context.Context, who auth.Principal, target Target) []ServiceReport {
	keys := slices.DeleteFunc(x.naming.servicesOf(target), func(key catalog.ServiceKey) bool {
		return target.Service == "" && !who.Can(auth.Read, serviceResource(key))
	})
	reports := inParallel(keys, func(key catalog.ServiceKey) ServiceReport {
		report := x.naming.report(ctx, key)
		report.Instances = slices.DeleteFunc(report.Instances, func(i InstanceReport) bool { return !target.hasAddr(i.Addr) })
		return report
	})
	return slices.DeleteFunc(reports, func(r ServiceReport) bool { return target.Service == "" && len(r.Instances) == 0 })
}

// recent ignores the caller's rights: a diagnosis counts others' losses, but
// never names them.
func (x *Explainer) recent(ctx context.Context, since time.Time, kinds []timeline.Kind) []timeline.Event {
	return x.events.Read(ctx, timeline.Filter{Since: since, Kinds: kinds}, MaxEvents, func(timeline.Event) bool { return true }).Events
}

func (x *Explainer) nodes(ctx context.Context, target Target) (nodes []diagnosis.Node, addresses int) {
	for _, reply := range x.naming.service.Inspect(ctx, naming.Question{Service: target.key()}) {
		nodes = append(nodes, diagnosis.Node{Member: reply.Member, Answers: reply.Err == nil, Hears: reply.Answer.Linked})
		addresses = max(addresses, reply.Answer.Counts.Addresses)
	}
	return nodes, addresses
}

// probe asks ports that were registered, and no others, whether they are open.
func (x *Explainer) probe(ctx context.Context, addresses []string) map[string]eviction.Answer {
	addresses = addresses[:min(len(addresses), maxProbes)]
	answers := inParallel(addresses, func(address string) eviction.Answer {
		ip, portText, _ := net.SplitHostPort(address)
		port, err := strconv.Atoi(portText)
		if err != nil {
			return eviction.Unknown
		}
		return x.naming.service.Probe(ctx, catalog.Addr{IP: ip, Port: port})
	})
	ports := map[string]eviction.Answer{}
	for i, address := range addresses {
		ports[address] = answers[i]
	}
	return ports
}

// nearMatches returns the services that key may have been meant as, best first.
func (x *Explainer) nearMatches(who auth.Principal, key catalog.ServiceKey) []catalog.ServiceKey {
	wanted, distances := strings.ToLower(key.Name), map[catalog.ServiceKey]int{}
	var matches []catalog.ServiceKey
	for _, s := range x.naming.service.Services("") {
		if s.Key == key || !who.Can(auth.Read, serviceResource(s.Key)) {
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

// inParallel maps f over items, all at once.
func inParallel[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { results[i] = f(item) })
	}
	wg.Wait()
	return results
}
