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
		Pattern: "POST /drain", Access: Operate, ID: "drain", Summary: "Take instances out of the lists, and wait until callers have stopped choosing them",
		Description: "Answers 200 once that is proven, which includes the 35 s for which a framework such as Spring Cloud keeps a list. " +
			"If it is still unknown after `timeout`, it answers 504 with the same body, which names who is behind; the instances stay drained.",
	}, s.drain)
	handle(s, Route{
		Pattern: "GET /drain", Access: Filtered, ID: "drain-progress", Summary: "Say whether drained instances can be stopped, and whom that waits for",
	}, func(ctx context.Context, caller auth.Caller, in *Target) (ops.DrainProgress, error) {
		return s.ops.Drains.Progress(ctx, caller, ops.Target(*in))
	})
	handle(s, Route{
		Pattern: "DELETE /drain", Access: Operate, ID: "undrain", Summary: "Put drained instances back",
	}, func(ctx context.Context, caller auth.Caller, in *Target) ([]naming.Pair, error) {
		return s.ops.Drains.Undrain(ctx, caller, ops.Target(*in))
	})
}

type drainInput struct {
	Target
	Timeout Duration `query:"timeout" default:"60s" doc:"How long to wait for nodes and subscribers to answer. Callers' own copies are waited out after that."`
	Settle  Duration `query:"settle" doc:"The least time to give every caller after it has the new list."`
	Lasts   Duration `query:"lasts" default:"15m" doc:"When the drain ends by itself; 0s for never."`
	Force   bool     `query:"force" doc:"Drain even the last healthy instance of a service. The default is true unless a service is named."`
}

func (in *drainInput) request() ops.DrainRequest {
	return ops.DrainRequest{Target: ops.Target(in.Target), Timeout: in.Timeout.Duration, Settle: in.Settle.Duration, Lasts: in.Lasts.Duration, Force: in.Force}
}

// Resolve is called by huma. It keeps the connection open for the waits.
func (in *drainInput) Resolve(c huma.Context) []error {
	if c.Query("force") == "" {
		// This is a stop hook's request, and a refusal would only stop its pod sooner.
		in.Force = in.Service == ""
	}
	_, w := humago.Unwrap(c)
	// A connection that takes no deadline has none to move.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(in.request().Longest() + time.Minute))
	return nil
}

type drainOutput struct {
	Status int
	Body   ops.DrainResult
}

func (s *Server) drain(ctx context.Context, caller auth.Caller, in *drainInput) (*drainOutput, error) {
	result, err := s.ops.Drains.Drain(ctx, caller, in.request())
	if !result.Proven {
		return &drainOutput{Status: http.StatusGatewayTimeout, Body: result}, err
	}
	return &drainOutput{Status: http.StatusOK, Body: result}, err
}
