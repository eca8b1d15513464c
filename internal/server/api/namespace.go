package api

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type deleteNamespaceInput struct {
	ID       string `query:"id" required:"true"`
	Contents string `query:"contents" enum:"keep,delete" doc:"What becomes of its configs and services. Without it, a namespace that holds any is refused with 409."`
}

func (s *Server) namespaceRoutes() {
	handle(s, Route{
		Pattern: "GET /namespaces", Access: Filtered, ID: "list-namespaces", Summary: "List the namespaces that were created or hold something",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) ([]ops.NamespaceInfo, error) {
		return s.ops.Namespaces.ListAll(ctx, caller)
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
		return s.ops.Namespaces.Save(ctx, caller, in.Body)
	})
	handleChange(s, Route{
		Pattern: "DELETE /namespaces", Access: Admin, ID: "delete-namespace", Summary: "Delete a namespace",
	}, func(ctx context.Context, caller auth.Caller, in *deleteNamespaceInput) error {
		return s.ops.Namespaces.Remove(ctx, caller, in.ID, ops.Contents(in.Contents))
	})
}
