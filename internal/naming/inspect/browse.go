package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// LossMemory is how long an eviction counts as recent.
const LossMemory = 15 * time.Minute

// BrowseServices asks for a page of services. A blank field selects all.
type BrowseServices struct {
	browse.Window
	Namespace string
	// Text is looked for in the name and the group, and in the addresses of instances.
	Text string
	// Troubled selects the services with unhealthy or held instances, and those of which
	// nothing serves although it should, the worst first.
	Troubled bool
}

// ServiceCount is a row of a list of services.
type ServiceCount struct {
	catalog.Tally
	Held int
	// Wanting counts the subscribers of a service without instances.
	Wanting int
	// Emptied is true if it has none because of an eviction within LossMemory.
	Emptied bool
}

func (c ServiceCount) troubled() bool {
	return c.Unhealthy+c.Held > 0 || c.Instances > 0 && c.Serving == 0 || c.Wanting > 0 || c.Emptied
}

// ServiceList is a page of services, and figures on all that the caller may read.
type ServiceList struct {
	browse.Page[ServiceCount]
	// ByNamespace counts the services of each namespace.
	ByNamespace                  map[string]int
	Services, Instances, Serving int
}

// Browse searches the allowed services, in all namespaces. Among them are those
// that the registry has forgotten, while they are wanted or were lately evicted.
func (f *Fleet) Browse(ctx context.Context, q BrowseServices, allowed naming.Allowed) (list ServiceList) {
	list.ByNamespace = map[string]int{}
	search, atAddress := browse.NewSearch(q.Text), f.services.atAddress(q.Text, allowed)
	counts, existing := f.counts(ctx)
	var found []ServiceCount
	var pacer timeslice.Pacer
	for i, c := range counts {
		pacer.Spend(1)
		if !allowed(c.Key) {
			continue
		}
		list.ByNamespace[c.Key.Namespace]++
		if i < existing {
			list.Services, list.Instances, list.Serving = list.Services+1, list.Instances+c.Instances, list.Serving+c.Serving
		}
		if browse.AnyOr(q.Namespace, c.Key.Namespace) && (!q.Troubled || c.troubled()) &&
			(atAddress[c.Key] || search.Finds(c.Key.Name, c.Key.Group)) {
			found = append(found, c)
		}
	}
	list.Total = len(found)
	if q.Limit == 0 {
		return list
	}
	timeslice.Sort(found, func(a, b ServiceCount) int {
		if q.Troubled {
			return cmp.Or(cmp.Compare(a.Serving*max(b.Instances, 1), b.Serving*max(a.Instances, 1)), b.Wanting-a.Wanting, a.Key.Compare(b.Key))
		}
		return a.Key.Compare(b.Key)
	})
	list.Page = browse.PageOf(found, q.Window)
	return list
}

// counts returns the services that exist, how many those are, and after them the ones that are missed.
func (f *Fleet) counts(ctx context.Context) (counts []ServiceCount, existing int) {
	held, missed := map[catalog.ServiceKey]int{}, f.missed(ctx)
	for _, hold := range f.services.Holds() {
		held[hold.Service]++
	}
	for t := range timeslice.Values(f.services.Registry.Instances.Tallies(), 1) {
		count := ServiceCount{Tally: t, Held: held[t.Key]}
		if t.Instances == 0 {
			count.Wanting, count.Emptied = missed[t.Key].Wanting, missed[t.Key].Emptied
		}
		delete(missed, t.Key)
		counts = append(counts, count)
	}
	existing = len(counts)
	for key, count := range missed {
		count.Tally = catalog.Tally{Key: key, Ephemeral: true}
		counts = append(counts, count)
	}
	return counts, existing
}

// missed returns the Wanting and Emptied that services have if they are without instances.
func (f *Fleet) missed(ctx context.Context) map[catalog.ServiceKey]ServiceCount {
	evictions := make(chan []timeline.Event, 1)
	go func() { // A node that is down delays each question.
		evictions <- f.services.recent(ctx, timeline.Filter{Since: time.Now().Add(-LossMemory), Kinds: []timeline.Kind{timeline.Removed}, Except: naming.AskedFor()})
	}()
	missed := map[catalog.ServiceKey]ServiceCount{}
	for _, reply := range f.askWants.Gather(ctx, struct{}{}) {
		for _, want := range reply.Answer {
			// Dubbo subscribes to several spellings of an interface, of which at most one is ever registered.
			if want.Served || !strings.HasPrefix(want.Service.Name, "providers:") {
				missed[want.Service] = ServiceCount{Wanting: missed[want.Service].Wanting + want.Subscribers}
			}
		}
	}
	for _, e := range <-evictions {
		key := catalog.ServiceKey{Namespace: e.Namespace, Group: e.Group, Name: e.Service}
		missed[key] = ServiceCount{Wanting: missed[key].Wanting, Emptied: true}
	}
	return missed
}

// atAddress returns the allowed services on an address or, if there are none, those
// with an address of which text is a part.
func (x *Inspector) atAddress(text string, allowed naming.Allowed) map[catalog.ServiceKey]bool {
	keys := naming.Target{Address: text}.ServicesIn(x.Registry)
	if !slices.ContainsFunc(keys, allowed) && strings.ContainsAny(text, ".:") {
		keys = x.Registry.Instances.ServicesNear(strings.Trim(text, "*"))
	}
	found := map[catalog.ServiceKey]bool{}
	for _, key := range keys {
		found[key] = true
	}
	return found
}

// Eviction is every exception to "listed while it is heard from".
type Eviction struct {
	FrozenUntil time.Time        `json:"frozenUntil,omitzero"`
	Holds       []Hold           `json:"holds"`
	Drains      []naming.Drained `json:"drains"`
}

// Hold is an instance that is served although its session was lost.
type Hold struct {
	naming.Pair
	Cause eviction.Cause `json:"cause"`
}

// Eviction returns the freeze, and the holds and drains of the allowed services.
func (x *Inspector) Eviction(allowed naming.Allowed) Eviction {
	return Eviction{
		FrozenUntil: x.Registry.Instances.FrozenUntil(),
		Holds:       slices.DeleteFunc(x.Holds(), func(h Hold) bool { return !allowed(h.Service) }),
		Drains:      slices.DeleteFunc(append([]naming.Drained{}, x.Registry.Overrides.Drains()...), func(d naming.Drained) bool { return !allowed(d.Service) }),
	}
}

// Holds lists each held instance once.
func (x *Inspector) Holds() []Hold {
	holds := []Hold{}
	for _, status := range x.Registry.Instances.Holds() {
		holds = append(holds, Hold{Pair: naming.Pair{Service: status.Service, Addr: status.Instance.Addr}, Cause: status.Hold})
	}
	return slices.CompactFunc(holds, func(a, b Hold) bool { return a.Pair == b.Pair })
}
