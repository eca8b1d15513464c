package api

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// Target is the parameters that select instances. An input embeds it.
type Target struct {
	Namespace string `query:"namespace" doc:"With a service the default is public; otherwise any."`
	Group     string `query:"group" doc:"With a service the default is DEFAULT_GROUP; otherwise any."`
	Service   string `query:"service"`
	Address   string `query:"address" doc:"An ip:port, or an ip for any port."`
}

func (s *Server) serviceRoutes() {
	handle(s, Route{
		Pattern: "GET /services", Access: Filtered, ID: "list-services", Summary: "List services, with counts of their instances",
	}, func(ctx context.Context, caller auth.Caller, in *servicesInput) ([]ops.ServiceOverview, error) {
		return s.ops.Naming.Overview(ctx, caller, in.Namespace, in.Group)
	})
	handle(s, Route{
		Pattern: "GET /services/show", Access: Read, ID: "show-service", Summary: "Show a service's instances and its subscribers on all nodes",
	}, func(ctx context.Context, caller auth.Caller, in *serviceInput) (ops.ServiceReport, error) {
		return s.ops.Naming.Report(ctx, caller, catalog.ServiceKey{Namespace: in.Namespace, Group: in.Group, Name: in.Service})
	})
	handle(s, Route{
		Pattern: "GET /explain", Access: Filtered, ID: "explain", Summary: "Explain the state and the recent past of a service or an address",
		Description: "Works without a quorum, and for a service that is gone.",
	}, func(ctx context.Context, caller auth.Caller, in *explainInput) (ops.Explanation, error) {
		return s.ops.Explainer.Explain(ctx, caller, ops.Target(in.Target), in.Since.Duration)
	})
}

type servicesInput struct {
	Namespace string `query:"namespace" doc:"Blank for all."`
	Group     string `query:"group" doc:"Blank for all."`
}

type serviceInput struct {
	Scope
	Service string `query:"service" required:"true"`
}

type explainInput struct {
	Target
	Since Duration `query:"since" default:"1h" doc:"How far to look back."`
}
