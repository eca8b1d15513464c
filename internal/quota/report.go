package quota

import (
	"context"
	"maps"
	"slices"
)

// nearlyFull is the share of a limit from which it deserves attention.
const nearlyFull = 0.9

// Status is what one namespace holds, and may hold.
type Status struct {
	Namespace string  `json:"namespace"`
	Used      Amounts `json:"used"`
	Limits    Amounts `json:"limits"`
	Own       Amounts `json:"own" doc:"The limits that were set for this namespace. For a 0 the default is in force."`
}

// Share returns how much of its limit a resource takes. It is above 1 for one that is over.
func (s Status) Share(r Resource) float64 { return float64(s.Used.Of(r)) / float64(s.Limits.Of(r)) }

// Full reports whether not even the least that can be asked for has room: one more, or a version of one byte.
func (s Status) Full(r Resource) bool {
	least := Amounts{Configs: 1, Bytes: VersionBytes + 1, Services: 1, Instances: 1}
	return s.Used.Of(r)+least.Of(r) > s.Limits.Of(r)
}

// Tight returns the resources that are full or nearly so.
func (s Status) Tight() []Resource {
	return slices.DeleteFunc(Resources(), func(r Resource) bool { return s.Share(r) < nearlyFull && !s.Full(r) })
}

// Report has the quotas of the namespaces that hold something or have limits of their own.
type Report struct {
	Defaults   Status   `json:"defaults" doc:"The limits of the namespace *, which stands for all others."`
	Namespaces []Status `json:"namespaces"`
}

// Of returns the status of any namespace, or of All.
func (r Report) Of(namespace string) Status {
	if namespace == All {
		return r.Defaults
	}
	if i := slices.IndexFunc(r.Namespaces, func(s Status) bool { return s.Namespace == namespace }); i >= 0 {
		return r.Namespaces[i]
	}
	return Status{Namespace: namespace, Limits: r.Defaults.Limits}
}

// Report returns the quotas of the visible namespaces, by ID.
func (t *Table) Report(ctx context.Context, visible func(namespace string) bool) Report {
	t.log.Sync(ctx)
	report := t.report()
	report.Namespaces = slices.DeleteFunc(report.Namespaces, func(s Status) bool { return !visible(s.Namespace) })
	return report
}

func (t *Table) report() Report {
	used := Tally{}
	for _, meter := range t.meters {
		for namespace, amounts := range meter() {
			used.Add(namespace, amounts)
		}
	}
	t.mu.RLock()
	own := maps.Clone(t.set)
	t.mu.RUnlock()
	status := func(namespace string) Status {
		return Status{Namespace: namespace, Used: used[namespace], Limits: t.Limits(namespace), Own: own[namespace]}
	}
	report := Report{Defaults: status(All), Namespaces: []Status{}}
	delete(own, All)
	names := slices.AppendSeq(slices.Collect(maps.Keys(used)), maps.Keys(own))
	slices.Sort(names)
	for _, namespace := range slices.Compact(names) {
		report.Namespaces = append(report.Namespaces, status(namespace))
	}
	return report
}

// fullest is for a metric, whose labels must not be the namespaces: clients choose those.
func (t *Table) fullest(r Resource) (share float64) {
	for _, s := range t.report().Namespaces {
		share = max(share, s.Share(r))
	}
	return share
}
