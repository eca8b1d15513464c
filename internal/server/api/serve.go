package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
)

// serve adds the route of an operation. The type of its result decides how it is sent.
func serve[In, Out any](s *Server, op ops.Operation[In, Out]) {
	switch op := any(op).(type) {
	case ops.Operation[In, ops.None]:
		register(s, op, func(context.Context, ops.None) *struct{} { return nil })
	case ops.Operation[In, ops.File]:
		register(s, op, download)
	case ops.Operation[In, ops.Stream]:
		register(s, op, func(ctx context.Context, stream ops.Stream) *huma.StreamResponse {
			return respondWith(func(w http.ResponseWriter) { streamEvents(ctx, w, stream) })
		})
	case ops.Operation[In, Out]:
		register(s, op, asJSON[Out])
	}
}

func register[In, Out, Response any](s *Server, op ops.Operation[In, Out], respond func(context.Context, Out) *Response) {
	s.routes = append(s.routes, op.Spec)
	method, path, _ := strings.Cut(op.Route, " ")
	operation := huma.Operation{
		OperationID: op.ID, Method: method, Path: Prefix + path,
		Summary: op.Summary, Description: op.Description, Tags: strings.Split(path, "/")[1:2],
		Extensions:  map[string]any{"x-access": op.Access, "x-for-applications": op.ForApplications},
		Middlewares: huma.Middlewares{keepServerDeadline, s.refuseStrangers(op.Spec)},
	}
	if op.MaxBody != nil {
		operation.MaxBodyBytes = op.MaxBody(s.ops.ConfigLimits())
	}
	if op.Access != ops.Public {
		operation.Security = []map[string][]string{{"token": {}}, {"password": {}}}
	}
	huma.Register(s.api, operation, func(ctx context.Context, in *In) (*Response, error) {
		from := requestOf(ctx)
		if waiter, ok := any(in).(ops.Waiter); ok && waiter.Waits() > 0 {
			moveDeadline(from.w, waiter.Waits()+streamWriteTimeout)
		}
		out, err := op.Do(ctx, s.ops, from.caller, *in)
		if err != nil {
			return nil, problem(err)
		}
		return respond(ctx, out), nil
	})
}

type jsonResponse[Out any] struct {
	Status int
	Body   Out
}

func asJSON[Out any](_ context.Context, out Out) *jsonResponse[Out] {
	if partial, ok := any(out).(ops.Partial); ok && partial.TimedOut() {
		return &jsonResponse[Out]{http.StatusGatewayTimeout, out}
	}
	if planned, ok := any(out).(ops.Planned); ok && planned.Plan == nil {
		return &jsonResponse[Out]{http.StatusNoContent, out}
	}
	return &jsonResponse[Out]{http.StatusOK, out}
}

func download(_ context.Context, file ops.File) *huma.StreamResponse {
	return respondWith(func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", file.Type)
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
		if err := file.Write(steadyWriter{w}); err != nil {
			panic(http.ErrAbortHandler) // Half a file must not look like a whole answer.
		}
	})
}

func respondWith(write func(http.ResponseWriter)) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(c huma.Context) {
		_, w := humago.Unwrap(c)
		write(w)
	}}
}

// steadyWriter gives a download as long as it takes, while it keeps moving.
type steadyWriter struct{ http.ResponseWriter }

func (w steadyWriter) Write(p []byte) (int, error) {
	moveDeadline(w.ResponseWriter, streamWriteTimeout)
	return w.ResponseWriter.Write(p)
}

func moveDeadline(w http.ResponseWriter, left time.Duration) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(left)) // A connection that takes no deadline has none to move.
}

// keepServerDeadline stops huma from replacing --body-timeout with a time of its own.
func keepServerDeadline(c huma.Context, next func(huma.Context)) { next(serverDeadline{c}) }

// humaContext is a name under which huma.Context, which has a method Context, can be embedded.
type humaContext = huma.Context

type serverDeadline struct{ humaContext }

func (serverDeadline) SetReadDeadline(time.Time) error { return nil }

func (d serverDeadline) Unwrap() huma.Context { return d.humaContext }

// refuseStrangers answers a caller who may not use an operation at all, before the
// body is read or the input judged.
func (s *Server) refuseStrangers(spec ops.Spec) func(huma.Context, func(huma.Context)) {
	return func(c huma.Context, next func(huma.Context)) {
		err := s.ops.Admit(c.Context(), requestOf(c.Context()).caller, spec)
		if err == nil {
			next(c)
			return
		}
		refusal := problem(err)
		c.SetHeader("Content-Type", "application/problem+json")
		c.SetStatus(refusal.Status)
		_ = json.NewEncoder(c.BodyWriter()).Encode(refusal) // Nobody is left to tell of an error.
	}
}

// problem turns an error into an RFC 9457 problem whose type is
// urn:rollcall:KIND, or urn:rollcall:KIND:CODE.
func problem(err error) *huma.ErrorModel {
	f := fault.From(err)
	if f.Kind == fault.Internal && errors.Is(err, context.Canceled) {
		f = fault.New(fault.Unavailable, "request.cut-short")
	}
	var instance string
	if awaiting, stored := errors.AsType[config.AwaitingError](err); stored {
		instance = fmt.Sprint(Prefix, "/change?id=", awaiting.ID)
	}
	return &huma.ErrorModel{
		Instance: instance,
		Type:     strings.TrimSuffix("urn:rollcall:"+string(f.Kind)+":"+f.Code, ":"),
		Status:   httpcaller.StatusOf(f.Kind), Title: http.StatusText(httpcaller.StatusOf(f.Kind)), Detail: f.Message,
	}
}
