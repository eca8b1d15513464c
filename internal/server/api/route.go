package api

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
)

// Access is the rule that the operation behind a route enforces. It is
// published as x-access in the OpenAPI document.
type Access string

// The rules.
const (
	Public   Access = "public"   // Needs no credentials.
	Filtered Access = "filtered" // Answers with only what the caller may read.
	Read     Access = "read"     // Needs the right to read the resource.
	Write    Access = "write"    // Needs the right to write it.
	Operate  Access = "operate"  // Needs the right to write it, and always a login.
	Admin    Access = "admin"    // Needs an administrator.
)

// Route declares one operation.
type Route struct {
	// Pattern is a method and a path under Prefix, such as "GET /timeline".
	Pattern string
	Access  Access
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
	s.routes = append(s.routes, route)
	method, path, _ := strings.Cut(route.Pattern, " ")
	operation := huma.Operation{
		OperationID: route.ID, Method: method, Path: Prefix + path,
		Summary: route.Summary, Description: route.Description, Tags: strings.Split(path, "/")[1:2],
		MaxBodyBytes: route.MaxBody,
		Extensions:   map[string]any{"x-access": route.Access, forApplications: route.ForApplications},
	}
	operation.Middlewares = huma.Middlewares{keepServerDeadline}
	if route.Access != Public {
		operation.Security = []map[string][]string{{"token": {}}, {"password": {}}}
		operation.Middlewares = append(operation.Middlewares, s.refuseStrangers)
	}
	huma.Register(s.api, operation, func(ctx context.Context, in *I) (*R, error) {
		caller, _ := ctx.Value(callerKey{}).(auth.Caller)
		out, err := call(ctx, caller, in)
		if err != nil {
			return nil, problem(err)
		}
		return out, nil
	})
}

// problem turns an error into an RFC 9457 problem whose type is
// urn:rollcall:KIND, or urn:rollcall:KIND:CODE.
func problem(err error) *huma.ErrorModel {
	f := fault.From(err)
	if f.Kind == fault.Internal && errors.Is(err, context.Canceled) {
		f = fault.Errorf(fault.Unavailable, "the request was cut short: the node may be stopping")
	}
	return &huma.ErrorModel{
		Type:   strings.TrimSuffix("urn:rollcall:"+string(f.Kind)+":"+f.Code, ":"),
		Status: httpcaller.StatusOf(f.Kind), Title: http.StatusText(httpcaller.StatusOf(f.Kind)), Detail: f.Message,
	}
}
