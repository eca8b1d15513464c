package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

// OpenSession is Login for a person, who may log out again.
func (a *Users) OpenSession(ctx context.Context, caller auth.Caller) (auth.Session, error) {
	return a.users.OpenSession(ctx, caller)
}

// EndSession ends the session whose token the caller holds, on every node.
func (a *Users) EndSession(ctx context.Context, caller auth.Caller) error {
	return a.users.EndSession(ctx, caller)
}

// MayChange reports whether the caller has the right to change a resource, so
// that a page offers only what will work. Asking counts as no refusal.
func (a *Users) MayChange(ctx context.Context, caller auth.Caller, resource auth.Resource) bool {
	who, err := a.gate.Identify(ctx, caller)
	return err == nil && auth.MayOperate(who, auth.Write, resource)
}
