package ops

import (
	"context"
	"fmt"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// Users logs users in, and manages them and their rights.
type Users struct {
	gate  auth.Gate
	users *auth.Service
}

// NewAccess returns the operations on users, roles and keys.
func NewAccess(gate auth.Gate, users *auth.Service) *Users {
	return &Users{gate: gate, users: users}
}

// Mode is how this node treats callers without the right. It is no secret.
func (a *Users) Mode() auth.Mode { return a.users.Mode() }

// Login exchanges the caller's name and password for a token.
func (a *Users) Login(ctx context.Context, caller auth.Caller) (auth.Session, error) {
	return a.users.Login(ctx, caller)
}

// LoginApplication is Login for an SDK, which must not fail where it needs no login.
func (a *Users) LoginApplication(ctx context.Context, caller auth.Caller) (auth.Session, error) {
	return a.users.LoginOrGuest(ctx, caller)
}

// Admit refuses a caller who could use no operation at all.
func (a *Users) Admit(ctx context.Context, caller auth.Caller) error {
	_, err := a.gate.Identify(ctx, caller)
	return err
}

// RequireLogin refuses a caller who is no user. It guards what all users may see.
func (a *Users) RequireLogin(ctx context.Context, caller auth.Caller) error {
	_, err := loggedIn(ctx, a.gate, caller)
	return err
}

// RequireAdmin refuses a caller who is no administrator. It guards a node's profiles.
func (a *Users) RequireAdmin(ctx context.Context, caller auth.Caller) error {
	_, err := administrator(ctx, a.gate, caller)
	return err
}

// loggedIn is Identify for what no application needs, which observe mode
// therefore does not open to strangers.
func loggedIn(ctx context.Context, gate auth.Gate, caller auth.Caller) (auth.Principal, error) {
	who, err := gate.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	return who, auth.RequireLogin(who)
}

// administrator is Identify for what only administrators may do.
func administrator(ctx context.Context, gate auth.Gate, caller auth.Caller) (auth.Principal, error) {
	who, err := gate.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	return who, who.RequireAdmin()
}

// Identity is who the server takes a caller for.
type Identity struct {
	auth.User
	Mode auth.Mode `json:"mode" enum:"on,observe,off"`
}

// WhoAmI describes the caller. On an open server that is a nameless administrator.
func (a *Users) WhoAmI(ctx context.Context, caller auth.Caller) (Identity, error) {
	who, err := loggedIn(ctx, a.gate, caller)
	if err != nil {
		return Identity{}, err
	}
	user, known := a.users.User(who.Name())
	if !known {
		user = auth.User{Roles: []string{}, Admin: a.Mode() == auth.Off}
	}
	return Identity{User: user, Mode: a.Mode()}, nil
}

// Users lists all users.
func (a *Users) Users(ctx context.Context, caller auth.Caller) ([]auth.User, error) {
	if _, err := administrator(ctx, a.gate, caller); err != nil {
		return nil, err
	}
	return a.users.Users(), nil
}

// NewUser is a name with either a password or its bcrypt hash.
type NewUser struct {
	Name         string `json:"name"`
	Password     string `json:"password,omitempty"`
	PasswordHash string `json:"passwordHash,omitempty" doc:"A bcrypt hash, as Nacos stores it, in place of the password."`
}

// CreateUser adds a user without roles.
func (a *Users) CreateUser(ctx context.Context, caller auth.Caller, u NewUser) error {
	return a.change(ctx, caller, "user-created", fmt.Sprintf("user %q", u.Name), func(ctx context.Context) error {
		switch {
		case u.PasswordHash == "":
			return a.users.CreateUser(ctx, u.Name, u.Password)
		case u.Password == "":
			return a.users.ImportUser(ctx, u.Name, u.PasswordHash)
		default:
			return fault.Errorf(fault.Invalid, "give a password or its hash, not both")
		}
	})
}

// SetPassword changes the caller's own password, or as administrator anyone's.
func (a *Users) SetPassword(ctx context.Context, caller auth.Caller, user, password string) error {
	who, err := loggedIn(ctx, a.gate, caller)
	if err != nil {
		return err
	}
	ctx = accessChange(ctx, who, caller, "password-changed", fmt.Sprintf("user %q", user))
	if user != "" && who.Name() == user {
		_, err = a.users.SetOwnPassword(ctx, who, password)
	} else if err = who.RequireAdmin(); err == nil {
		_, err = a.users.SetPassword(ctx, user, password)
	}
	return err
}

// DeleteUser removes a user who is not an administrator.
func (a *Users) DeleteUser(ctx context.Context, caller auth.Caller, user string) error {
	return a.change(ctx, caller, "user-deleted", fmt.Sprintf("user %q", user), func(ctx context.Context) error {
		return a.users.DeleteUser(ctx, user)
	})
}

// Roles lists all roles with their members and permissions.
func (a *Users) Roles(ctx context.Context, caller auth.Caller) ([]auth.Role, error) {
	if _, err := administrator(ctx, a.gate, caller); err != nil {
		return nil, err
	}
	return a.users.Roles(), nil
}

// Bind gives a user a role.
func (a *Users) Bind(ctx context.Context, caller auth.Caller, role, user string) error {
	return a.change(ctx, caller, "role-given", fmt.Sprintf("role %q to user %q", role, user), func(ctx context.Context) error {
		return a.users.Bind(ctx, role, user)
	})
}

// Unbind takes a role from a user.
func (a *Users) Unbind(ctx context.Context, caller auth.Caller, role, user string) error {
	return a.change(ctx, caller, "role-taken", fmt.Sprintf("role %q from user %q", role, user), func(ctx context.Context) error {
		return a.users.Unbind(ctx, role, user)
	})
}

// DeleteRole takes a role from everyone and drops its permissions.
func (a *Users) DeleteRole(ctx context.Context, caller auth.Caller, role string) error {
	return a.change(ctx, caller, "role-deleted", fmt.Sprintf("role %q", role), func(ctx context.Context) error {
		return a.users.DeleteRole(ctx, role)
	})
}

// Grant adds a permission to a role.
func (a *Users) Grant(ctx context.Context, caller auth.Caller, role string, p auth.Permission) error {
	return a.change(ctx, caller, "granted", fmt.Sprintf("%s on %s to role %q", p.Action, p.Resource, role), func(ctx context.Context) error {
		return a.users.Grant(ctx, role, p)
	})
}

// Revoke removes a permission from a role.
func (a *Users) Revoke(ctx context.Context, caller auth.Caller, role string, p auth.Permission) error {
	return a.change(ctx, caller, "revoked", fmt.Sprintf("%s on %s from role %q", p.Action, p.Resource, role), func(ctx context.Context) error {
		return a.users.Revoke(ctx, role, p)
	})
}

// RotateKey replaces the key that signs tokens. Earlier tokens work for the
// overlap, or if that is nil until they expire.
func (a *Users) RotateKey(ctx context.Context, caller auth.Caller, overlap *time.Duration) error {
	if overlap == nil {
		overlap = new(a.users.Overlap())
	}
	return a.change(ctx, caller, "key-rotated", fmt.Sprintf("earlier tokens work for %s at most", *overlap), func(ctx context.Context) error {
		return a.users.RotateKey(ctx, *overlap)
	})
}

// Enforce says whether observe mode refuses calls in a namespace.
func (a *Users) Enforce(ctx context.Context, caller auth.Caller, namespace string, on bool) error {
	cause := "observed"
	if on {
		cause = "enforced"
	}
	return a.change(ctx, caller, cause, fmt.Sprintf("namespace %q", namespace), func(ctx context.Context) error {
		return a.users.Enforce(ctx, namespace, on)
	})
}

// AccessReport says who would be refused what, and where refusals are real already.
type AccessReport struct {
	Mode     auth.Mode `json:"mode" enum:"on,observe,off"`
	Enforced []string  `json:"enforced"`
	auth.Report
}

// Report gathers from all nodes what observe mode has let through since a time.
func (a *Users) Report(ctx context.Context, caller auth.Caller, since time.Time) (AccessReport, error) {
	if _, err := administrator(ctx, a.gate, caller); err != nil {
		return AccessReport{}, err
	}
	return AccessReport{Mode: a.Mode(), Enforced: a.users.Enforced(), Report: a.users.Report(ctx, since)}, nil
}

// change makes a change for an administrator, with the words for its record.
func (a *Users) change(ctx context.Context, caller auth.Caller, cause, detail string, do func(context.Context) error) error {
	who, err := administrator(ctx, a.gate, caller)
	if err != nil {
		return err
	}
	return do(accessChange(ctx, who, caller, cause, detail))
}

func accessChange(ctx context.Context, who auth.Principal, caller auth.Caller, cause, detail string) context.Context {
	return durable.Because(durable.By(ctx, who.Name(), caller.Remote.Addr().String()), cause, message.Detail{Text: detail})
}
