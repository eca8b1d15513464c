package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

func (s *Server) backupRoutes() {
	handleResponse(s, Route{
		Pattern: "GET /backup", Access: Admin, ID: "download-backup",
		Summary:     "Download a backup of the durable data",
		Description: "The file holds every secret of the cluster. A reader that stalls for a minute is cut off.",
	}, s.downloadBackup)
}

type backupInput struct {
	AllowStale bool `query:"allowStale" doc:"Answer even if the node is out of touch with the leader."`
}

func (s *Server) downloadBackup(ctx context.Context, caller auth.Caller, in *backupInput) (*huma.StreamResponse, error) {
	write, err := s.ops.Backups.Download(ctx, caller, in.AllowStale)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(c huma.Context) {
		_, w := humago.Unwrap(c)
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", `attachment; filename="rollcall.backup"`)
		if write(steadyWriter{w}) != nil {
			panic(http.ErrAbortHandler) // Half a backup must not look like a whole answer.
		}
	}}, nil
}
