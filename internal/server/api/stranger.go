package api

import (
	"encoding/json"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

// forApplications is the key of Route.ForApplications in the OpenAPI document.
const forApplications = "x-for-applications"

// refuseStrangers answers a caller without a login before the body is read or
// the input judged. The operation still makes its own check.
func (s *Server) refuseStrangers(c huma.Context, next func(huma.Context)) {
	admit := s.ops.Access.RequireLogin
	if c.Operation().Extensions[forApplications] == true {
		admit = s.ops.Access.Admit
	}
	caller, _ := c.Context().Value(callerKey{}).(auth.Caller)
	err := admit(c.Context(), caller)
	if err == nil {
		next(c)
		return
	}
	refusal := problem(err)
	c.SetHeader("Content-Type", "application/problem+json")
	c.SetStatus(refusal.Status)
	_ = json.NewEncoder(c.BodyWriter()).Encode(refusal) // Nobody is left to tell of an error.
}
