package api

import (
	"encoding/json"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

// refuseStrangers answers a caller who could use no operation before the body
// is read or the input judged. The operation still makes its own check.
func (s *Server) refuseStrangers(c huma.Context, next func(huma.Context)) {
	caller, _ := c.Context().Value(callerKey{}).(auth.Caller)
	err := s.ops.Access.Admit(c.Context(), caller)
	if err == nil {
		next(c)
		return
	}
	refusal := problem(err)
	c.SetHeader("Content-Type", "application/problem+json")
	c.SetStatus(refusal.Status)
	_ = json.NewEncoder(c.BodyWriter()).Encode(refusal) // Nobody is left to tell of an error.
}
