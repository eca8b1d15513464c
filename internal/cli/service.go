package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type serviceCmd struct {
	List serviceListCmd `cmd:"" help:"List services."`
	Show serviceShowCmd `cmd:"" help:"Show a service's instances and subscribers."`
}

type serviceListCmd struct {
	Namespace     string `short:"n" default:"public" help:"Namespace."`
	Group         string `short:"g" placeholder:"NAME" help:"Only this group."`
	AllNamespaces bool   `short:"A" help:"List every namespace."`
	remote
}

func (c *serviceListCmd) Run(ctx context.Context, t *terminal) error {
	if c.AllNamespaces {
		c.Namespace = ""
	}
	in := ops.ServiceFilter{Namespace: c.Namespace, Group: c.Group}
	return show(ctx, t, &c.remote, ops.CountServices, in, func(services []inspect.ServiceOverview) {
		var rows [][]any
		for _, s := range services {
			kind := "persistent"
			if s.Ephemeral {
				kind = "ephemeral"
			}
			given := strconv.Itoa(s.Given.AsHealthy)
			if s.Given.Protected {
				given += " (protect threshold)"
			}
			rows = append(rows, []any{s.Service.Namespace, s.Service.Group, s.Service.Name, kind, s.Instances, s.Serving, s.Held, s.Drained, given})
		}
		t.table("NAMESPACE\tGROUP\tSERVICE\tKIND\tINSTANCES\tSERVING\tHELD\tDRAINED\tGIVEN AS HEALTHY", rows)
		if len(rows) == 0 {
			t.warnf("no services in %s", cmp.Or(c.Namespace, "any namespace"))
		}
	})
}

type serviceShowCmd struct{ request[ops.ServiceName] }

func (c *serviceShowCmd) Run(ctx context.Context, t *terminal) error {
	target := anywhere(c.In.Scope).target(c.In.Service, "")
	c.In.Group, c.In.Service = target.Group, target.Service
	return show(ctx, t, &c.remote, ops.ShowService, c.In, func(r inspect.ServiceReport) {
		warnUnreachable(t, r.Unreachable)
		printService(t, r, true)
	})
}

// printService prints the three facts. Unless all is set it names only the
// subscribers that have not acknowledged the current list.
func printService(t *terminal, r inspect.ServiceReport, all bool) {
	var instances, subscribers [][]any
	var healthy, held int
	for _, i := range r.Instances {
		by := strings.Join(strings.Fields(i.By.App+" "+i.By.Agent+" "+i.By.User), " ")
		instances = append(instances, []any{i.Addr, i.Cluster, i.Weight, instanceState(i), cmp.Or(by, i.By.IP), i.Since, i.Node, i.Evidence})
		if i.Held {
			held++
		} else if i.Healthy {
			healthy++
		}
	}
	states := map[inspect.SubscriberState]int{}
	for _, s := range r.Subscribers {
		states[s.State]++
		if all || s.State != inspect.SubscriberCurrent {
			subscribers = append(subscribers, []any{s.Client.IP, s.Client.Name(), s.Via, s.Node, s.State, s.Detail})
		}
	}
	t.printf("Service %s", r.Service)
	t.printf("Instances: %d registered; %d healthy, %d held, %d unhealthy.", len(instances), healthy, held, len(instances)-healthy-held)
	t.table("ADDRESS\tCLUSTER\tWEIGHT\tSTATE\tREGISTERED BY\tSINCE\tNODE\tEVIDENCE", instances)
	printGiven(t, r.Given)
	if !r.Agree {
		t.printf("The nodes served different lists when they were asked.")
	}
	if len(r.Mesh.Hosts) > 0 {
		t.printf("In the mesh: %s", strings.Join(r.Mesh.Hosts, " "))
	}
	for _, problem := range r.Mesh.Problems {
		t.printf("A problem in the mesh: %s.", problem)
	}
	t.printf("\nSubscribers: %d have the current list, %d are being sent it, %d lag, %d only poll.",
		states[inspect.SubscriberCurrent], states[inspect.SubscriberPending], states[inspect.SubscriberLagging], states[inspect.SubscriberPolls])
	t.table("CLIENT\tAPP\tVIA\tNODE\tSTATE\tDETAIL", subscribers)
}

func printGiven(t *terminal, g inspect.Given) {
	if g.Protected {
		t.printf("Callers are given all %d as healthy, although %d are not: the healthy share is at or below the protect threshold of %v.",
			g.Listed, g.Unhealthy, g.Threshold)
	} else {
		t.printf("Callers are given %d as healthy.", g.AsHealthy)
	}
	for _, cluster := range g.ProtectedClusters {
		t.printf("One that asks only for the cluster %s is given all of it as healthy, by the protect threshold of %v.", cluster, g.Threshold)
	}
}

func instanceState(i inspect.InstanceReport) string {
	state := "unhealthy"
	if i.Healthy {
		state = "healthy"
	}
	if i.Held {
		state = "held"
	}
	if !i.Enabled {
		state += ",disabled"
	}
	if i.Drained {
		state += ",drained"
	}
	return state
}
