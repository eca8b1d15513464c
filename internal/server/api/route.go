package api

import (
	"context"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// This file goes once every route is an ops.Operation.
const (
	Public   = ops.Public
	Filtered = ops.Filtered
	Read     = ops.Read
	Write    = ops.Write
	Operate  = ops.Operate
	Admin    = ops.Admin
)

// Route declares one operation.
type Route struct {
	// Pattern is a method and a path under Prefix, such as "GET /timeline".
	Pattern string
	Access  ops.Access
	// ForApplications lets observe mode pass a caller without a login, as it
	// does an SDK. All other routes are administration.
	ForApplications bool
	// ID is the operationId, such as "read-timeline".
	ID          string
	Summary     string
	Description string
	// MaxBody is the largest request body in bytes. Zero means 1 MiB.
	MaxBody int64
}

// handle adds a route whose answer is O as JSON, or raw if O is []byte. The
// fields of I are parameters and a Body, tagged as huma describes.
func handle[I, O any](s *Server, route Route, call func(context.Context, auth.Caller, *I) (O, error)) {
	type response struct{ Body O }
	handleResponse(s, route, func(ctx context.Context, caller auth.Caller, in *I) (*response, error) {
		out, err := call(ctx, caller, in)
		return &response{Body: out}, err
	})
}

// handleResponse is handle for a route that sets its own status or headers,
// has no body (struct{}) or streams one (huma.StreamResponse).
func handleResponse[I, R any](s *Server, route Route, call func(context.Context, auth.Caller, *I) (*R, error)) {
	if route.Access == "" {
		panic("api: " + route.Pattern + " declares no access rule")
	}
	spec := ops.Spec{Access: route.Access, ForApplications: route.ForApplications, Route: route.Pattern}
	s.routes = append(s.routes, spec)
	method, path, _ := strings.Cut(route.Pattern, " ")
	operation := huma.Operation{
		OperationID: route.ID, Method: method, Path: Prefix + path,
		Summary: route.Summary, Description: route.Description, Tags: strings.Split(path, "/")[1:2],
		MaxBodyBytes: route.MaxBody,
		Extensions:   map[string]any{"x-access": route.Access, "x-for-applications": route.ForApplications},
	}
	operation.Middlewares = huma.Middlewares{keepServerDeadline}
	if route.Access != Public {
		operation.Security = []map[string][]string{{"token": {}}, {"password": {}}}
		operation.Middlewares = append(operation.Middlewares, s.refuseStrangers(spec))
	}
	huma.Register(s.api, operation, func(ctx context.Context, in *I) (*R, error) {
		caller := requestOf(ctx).caller
		out, err := call(ctx, caller, in)
		if err != nil {
			return nil, problem(err)
		}
		return out, nil
	})
}

// handleChange adds a route that answers 204.
func handleChange[I any](s *Server, route Route, call func(context.Context, auth.Caller, *I) error) {
	handleResponse(s, route, func(ctx context.Context, caller auth.Caller, in *I) (*struct{}, error) {
		return &struct{}{}, call(ctx, caller, in)
	})
}

type (
	Scope    = ops.Scope
	Duration = ops.Duration
)
