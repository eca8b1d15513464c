package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (s *Server) drainRoutes() {
	handleResponse(s, Route{
		Pattern: "POST /drain", Access: Operate, ID: "drain", Summary: "Take instances out of the lists, and wait until callers know",
		Description: "Answers 200 once that is proven. After `timeout` it answers 504 with the same body, " +
			"which names who is behind; the instances stay drained.",
	}, s.drain)
	handle(s, Route{
		Pattern: "DELETE /drain", Access: Operate, ID: "undrain", Summary: "Put drained instances back",
	}, func(ctx context.Context, caller auth.Caller, in *Target) ([]naming.Pair, error) {
		return s.ops.Drains.Undrain(ctx, caller, ops.Target(*in))
	})
}

type drainInput struct {
	Target
	Timeout Duration `query:"timeout" default:"25s" doc:"How long to wait for the proof."`
	Settle  Duration `query:"settle" doc:"How long to wait after it, for callers' own caches."`
	Lasts   Duration `query:"lasts" default:"15m" doc:"When the drain ends by itself; 0s for never."`
	Force   bool     `query:"force" doc:"Drain even the last healthy instance of a service."`
}

// Resolve is called by huma. It keeps the connection open for the waits.
func (in *drainInput) Resolve(c huma.Context) []error {
	_, w := humago.Unwrap(c)
	// A connection that takes no deadline has none to move.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(in.Timeout.Duration + in.Settle.Duration + time.Minute))
	return nil
}

type drainOutput struct {
	Status int
	Body   ops.DrainResult
}

func (s *Server) drain(ctx context.Context, caller auth.Caller, in *drainInput) (*drainOutput, error) {
	result, err := s.ops.Drains.Drain(ctx, caller, ops.DrainRequest{
		Target: ops.Target(in.Target), Timeout: in.Timeout.Duration, Settle: in.Settle.Duration, Lasts: in.Lasts.Duration, Force: in.Force,
	})
	if !result.Proven {
		return &drainOutput{Status: http.StatusGatewayTimeout, Body: result}, err
	}
	return &drainOutput{Status: http.StatusOK, Body: result}, err
}
