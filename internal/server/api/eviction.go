package api

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (s *Server) evictionRoutes() {
	handle(s, Route{
		Pattern: "GET /eviction", Access: Filtered, ID: "show-eviction", Summary: "List held and drained instances, and say whether eviction is frozen",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) (ops.Eviction, error) {
		return s.ops.Naming.Eviction(ctx, caller)
	})
	handle(s, Route{
		Pattern: "PUT /eviction/freeze", Access: Admin, ID: "freeze-eviction", Summary: "Stop all eviction for a time",
	}, func(ctx context.Context, caller auth.Caller, in *freezeInput) (ops.Eviction, error) {
		return s.ops.Naming.Freeze(ctx, caller, in.For.Duration)
	})
	handle(s, Route{
		Pattern: "DELETE /eviction/freeze", Access: Admin, ID: "unfreeze-eviction", Summary: "End a freeze",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) (ops.Eviction, error) {
		return s.ops.Naming.Freeze(ctx, caller, 0)
	})
	handle(s, Route{
		Pattern: "POST /eviction/release", Access: Operate, ID: "release-holds", Summary: "Remove held instances now",
	}, func(ctx context.Context, caller auth.Caller, in *releaseInput) ([]naming.Pair, error) {
		return s.ops.Naming.Release(ctx, caller, ops.Target(in.Target), in.All)
	})
}

type freezeInput struct {
	For Duration `query:"for" required:"true" doc:"How long, such as 30m. At most 24h."`
}

type releaseInput struct {
	Target
	All bool `query:"all" doc:"Must be true if neither a service nor an address is named."`
}
