package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// This file goes once every operation is declared.

// Users imports users.
type Users struct {
	gate  auth.Gate
	users *auth.Service
}

// NewAccess returns the import of users.
func NewAccess(gate auth.Gate, users *auth.Service) *Users { return &Users{gate: gate, users: users} }

func accessChange(ctx context.Context, who auth.Principal, caller auth.Caller, _, _ string) context.Context {
	return durable.By(ctx, who.Name(), caller.Remote.Addr().String())
}

func loggedIn(ctx context.Context, gate auth.Gate, caller auth.Caller) (auth.Principal, error) {
	who, err := gate.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	return who, auth.RequireLogin(who)
}

func administrator(ctx context.Context, gate auth.Gate, caller auth.Caller) (auth.Principal, error) {
	who, err := gate.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	return who, who.RequireAdmin()
}
