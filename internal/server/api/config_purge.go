package api

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type purgeConfigsInput struct {
	Scope
	DataID  string `query:"dataId"`
	Deleted bool   `query:"deleted" doc:"In place of a dataId: all deleted configs of the namespace, in every group."`
	DryRun  bool   `query:"dryRun" doc:"Only count."`
}

func (s *Server) configPurgeRoutes() {
	handle(s, Route{
		Pattern: "DELETE /config/history", Access: Admin, ID: "purge-config", Summary: "Erase history for good, and free its space",
		Description: "The versions that are served stay. It works on a disk that is too full for other writes.",
	}, func(ctx context.Context, caller auth.Caller, in *purgeConfigsInput) (config.Purged, error) {
		key := config.Key{Namespace: in.Namespace, Group: in.Group, DataID: in.DataID}
		return s.ops.Configs.Purge(ctx, caller, ops.PurgeConfigs{Key: key, Deleted: in.Deleted, DryRun: in.DryRun})
	})
}
