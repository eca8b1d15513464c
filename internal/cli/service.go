package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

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
	req := request{route: "GET /services", query: query("namespace", c.Namespace, "group", c.Group)}
	_, err := show(ctx, t, &c.remote, req, func(services []ops.ServiceOverview) {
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
	return err
}

type serviceShowCmd struct {
	Name string `arg:"" name:"service" help:"The service's name."`
	scope
	remote
}

func (c *serviceShowCmd) Run(ctx context.Context, t *terminal) error {
	req := request{route: "GET /services/show", query: anywhere(c.scope).target(c.Name, "")}
	_, err := show(ctx, t, &c.remote, req, func(report ops.ServiceReport) {
		warnUnreachable(t, report.Unreachable)
		printService(t, report, true)
	})
	return err
}

// printService prints the three facts. Unless all is set it names only the
// subscribers that have not acknowledged the current list.
func printService(t *terminal, r ops.ServiceReport, all bool) {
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
	states := map[ops.SubscriberState]int{}
	for _, s := range r.Subscribers {
		if states[s.State]++; all || s.State != ops.SubscriberCurrent {
			subscribers = append(subscribers, []any{s.Client.IP, s.Client.App, s.Via, s.Node, s.State, s.Detail})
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
		t.printf("Not exported to the mesh: %s.", problem)
	}
	t.printf("\nSubscribers: %d have the current list, %d are being sent it, %d lag, %d only poll.",
		states[ops.SubscriberCurrent], states[ops.SubscriberPending], states[ops.SubscriberLagging], states[ops.SubscriberPolls])
	t.table("CLIENT\tAPP\tVIA\tNODE\tSTATE\tDETAIL", subscribers)
}

func printGiven(t *terminal, g ops.Given) {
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

func instanceState(i ops.InstanceReport) string {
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
