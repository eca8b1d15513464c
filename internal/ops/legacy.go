package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

// This file goes once every operation is declared.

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
