package api

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (s *Server) editRoutes() {
	handle(s, Route{
		Pattern: "GET /edits", Access: Filtered, ID: "list-edits", Summary: "List the edits of instances, also of those that are away",
	}, func(ctx context.Context, caller auth.Caller, in *EditTarget) ([]naming.ListedEdit, error) {
		return s.ops.Naming.Edits(ctx, caller, in.target())
	})
	handle(s, Route{
		Pattern: "POST /edits", Access: Operate, ID: "edit-instances", Summary: "Set the weight or metadata of instances, or disable or enable them",
		Description: "The edit lasts until it is undone or `lasts` has passed, also while the instance is away. The answer has the " +
			"edits that the instances now have, each with its end. Disabling or enabling an ephemeral instance needs no quorum.",
	}, s.editInstances)
	handle(s, Route{
		Pattern: "DELETE /edits", Access: Operate, ID: "undo-edits", Summary: "Undo the edits of instances, also of those that are away",
	}, func(ctx context.Context, caller auth.Caller, in *EditTarget) ([]naming.ListedEdit, error) {
		return s.ops.Naming.UndoEdits(ctx, caller, in.target())
	})
}

// EditTarget is the parameters that select edits. An input embeds it.
type EditTarget struct {
	Target
	Cluster string `query:"cluster" doc:"Blank for any."`
}

func (t EditTarget) target() ops.EditTarget {
	return ops.EditTarget{Target: ops.Target(t.Target), Cluster: t.Cluster}
}

type editInput struct {
	EditTarget
	Lasts Duration `query:"lasts" doc:"When the edit ends by itself; by default never."`
	Body  instanceEdit
}

type instanceEdit struct {
	catalog.Edit
	Unset []string `json:"unset,omitempty" doc:"Metadata keys that go back to what the application registers."`
}

func (s *Server) editInstances(ctx context.Context, caller auth.Caller, in *editInput) ([]naming.ListedEdit, error) {
	r := ops.KeptEdit{EditTarget: in.target(), Set: in.Body.Edit, Clear: catalog.Edit{Metadata: map[string]string{}}, Lasts: in.Lasts.Duration}
	for _, key := range in.Body.Unset {
		r.Clear.Metadata[key] = ""
	}
	return s.ops.Naming.KeepEdit(ctx, caller, r)
}
