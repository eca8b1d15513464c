package ops

import (
	"cmp"
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// BrowseServices asks for a page of services. A blank field selects all.
type BrowseServices struct {
	Window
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
	Page[ServiceCount]
	// ByNamespace counts the services of each namespace.
	ByNamespace                  map[string]int
	Services, Instances, Serving int
}

// Browse searches the services that the caller may read, in all namespaces.
func (n *Naming) Browse(ctx context.Context, caller auth.Caller, q BrowseServices) (list ServiceList, err error) {
	who, err := n.identifyOperator(ctx, caller)
	if err != nil {
		return list, err
	}
	list.ByNamespace = map[string]int{}
	held, atAddress := map[catalog.ServiceKey]int{}, map[catalog.ServiceKey]bool{}
	for _, hold := range n.holds() {
		held[hold.Service]++
	}
	for _, key := range n.servicesOf(Target{Address: q.Text}) {
		atAddress[key] = true
	}
	search := NewSearch(q.Text)
	var found []ServiceCount
	for t := range timeslice.Values(n.service.Tallies(), 1) {
		if !who.Can(auth.Read, serviceResource(t.Key)) {
			continue
		}
		list.ByNamespace[t.Key.Namespace]++
		list.Services, list.Instances, list.Serving = list.Services+1, list.Instances+t.Instances, list.Serving+t.Serving
		count := ServiceCount{Tally: t, Held: held[t.Key]}
		if anyOr(q.Namespace, t.Key.Namespace) && (!q.Troubled || count.troubled()) &&
			(atAddress[t.Key] || search.Finds(t.Key.Name, t.Key.Group)) {
			found = append(found, count)
		}
	}
	if list.Total = len(found); q.Limit == 0 {
		return list, nil
	}
	timeslice.Sort(found, func(a, b ServiceCount) int {
		if q.Troubled {
			return cmp.Or(cmp.Compare(a.Serving*b.Instances, b.Serving*a.Instances), a.Key.Compare(b.Key))
		}
		return a.Key.Compare(b.Key)
	})
	list.Page = PageOf(found, q.Window)
	return list, nil
}

// SetCheck replaces the health check of a cluster and keeps its metadata. Nobody
// can read a check's password, so a blank one keeps that of the same user.
func (n *Naming) SetCheck(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, cluster string, check catalog.Check) error {
	if _, err := n.admit(ctx, caller, auth.Principal.Operate, auth.Write, &key); err != nil {
		return err
	}
	summary, _ := n.service.Summary(key)
	settings := summary.Settings.Cluster(cluster)
	if check.Type == settings.Check.Type && check.User == settings.Check.User {
		check.Password = cmp.Or(check.Password, settings.Check.Password)
	}
	settings.Check = check
	return n.UpdateCluster(ctx, caller, key, cluster, settings)
}
