package inspect

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// BrowseServices asks for a page of services. A blank field selects all.
type BrowseServices struct {
	browse.Window
	Namespace string
	// Text is looked for in the name and the group, or is an instance's address.
	Text string
	// Troubled selects the services with unhealthy or held instances, or only withdrawn ones, the worst first.
	Troubled bool
}

// ServiceCount is a row of a list of services.
type ServiceCount struct {
	catalog.Tally
	Held int
}

func (c ServiceCount) troubled() bool {
	return c.Unhealthy+c.Held > 0 || c.Instances > 0 && c.Serving == 0
}

// ServiceList is a page of services, and figures on all that the caller may read.
type ServiceList struct {
	browse.Page[ServiceCount]
	// ByNamespace counts the services of each namespace.
	ByNamespace                  map[string]int
	Services, Instances, Serving int
}

// Browse searches the allowed services, in all namespaces.
func (x *Inspector) Browse(q BrowseServices, allowed naming.Allowed) (list ServiceList) {
	list.ByNamespace = map[string]int{}
	held, atAddress := map[catalog.ServiceKey]int{}, map[catalog.ServiceKey]bool{}
	for _, hold := range x.Holds() {
		held[hold.Service]++
	}
	for _, key := range (naming.Target{Address: q.Text}).ServicesIn(x.Registry) {
		atAddress[key] = true
	}
	search := browse.NewSearch(q.Text)
	var found []ServiceCount
	for t := range timeslice.Values(x.Registry.Instances.Tallies(), 1) {
		if !allowed(t.Key) {
			continue
		}
		list.ByNamespace[t.Key.Namespace]++
		list.Services, list.Instances, list.Serving = list.Services+1, list.Instances+t.Instances, list.Serving+t.Serving
		count := ServiceCount{Tally: t, Held: held[t.Key]}
		if browse.AnyOr(q.Namespace, t.Key.Namespace) && (!q.Troubled || count.troubled()) &&
			(atAddress[t.Key] || search.Finds(t.Key.Name, t.Key.Group)) {
			found = append(found, count)
		}
	}
	list.Total = len(found)
	if q.Limit == 0 {
		return list
	}
	timeslice.Sort(found, func(a, b ServiceCount) int {
		if q.Troubled {
			return cmp.Or(cmp.Compare(a.Serving*b.Instances, b.Serving*a.Instances), a.Key.Compare(b.Key))
		}
		return a.Key.Compare(b.Key)
	})
	list.Page = browse.PageOf(found, q.Window)
	return list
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
