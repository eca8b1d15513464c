package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
)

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
	return &huma.ErrorModel{
		Type:   strings.TrimSuffix("urn:rollcall:"+string(f.Kind)+":"+f.Code, ":"),
		Status: httpcaller.StatusOf(f.Kind), Title: http.StatusText(httpcaller.StatusOf(f.Kind)), Detail: f.Message,
	}
}
