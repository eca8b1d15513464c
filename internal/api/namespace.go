package api

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type namespaceID struct {
	ID string `query:"id" required:"true"`
}

func (s *Server) namespaceRoutes() {
	handle(s, Route{
		Pattern: "GET /namespaces", Access: Filtered, ID: "list-namespaces", Summary: "List the namespaces",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) ([]ops.NamespaceInfo, error) {
		return s.ops.Namespaces.List(ctx, caller)
	})
	handle(s, Route{
		Pattern: "POST /namespaces", Access: Admin, ID: "create-namespace", Summary: "Add a namespace",
		Description: "An empty id gets a UUID.",
	}, func(ctx context.Context, caller auth.Caller, in *struct{ Body config.Namespace }) (config.Namespace, error) {
		return s.ops.Namespaces.Create(ctx, caller, in.Body)
	})
	handleChange(s, Route{
		Pattern: "PUT /namespaces", Access: Admin, ID: "update-namespace", Summary: "Replace a namespace's name and description",
	}, func(ctx context.Context, caller auth.Caller, in *struct{ Body config.Namespace }) error {
		return s.ops.Namespaces.Update(ctx, caller, in.Body)
	})
	handleChange(s, Route{
		Pattern: "DELETE /namespaces", Access: Admin, ID: "delete-namespace", Summary: "Take a namespace off the list",
		Description: "Its configs and services stay.",
	}, func(ctx context.Context, caller auth.Caller, in *namespaceID) error {
		deleted, err := s.ops.Namespaces.Delete(ctx, caller, in.ID)
		if err == nil && !deleted {
			return config.ErrNoNamespace.Withf("the namespace %q does not exist", in.ID)
		}
		return err
	})
}
