package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// accessChange is the context for a change of users or rights. Its record names the
// address that the call came from, and not the one that the client declares.
func (c call) accessChange() context.Context {
	return durable.By(c, c.who.Name(), c.caller.Remote.Addr().String())
}

// UserName names a user. It is a parameter and no part of the path, since it may hold slashes and dots.
type UserName struct {
	User string `query:"user" required:"true" arg:"" doc:"User name."`
}

// ListUsers lists all users.
var ListUsers = declare(Spec{
	Access: Admin, Route: "GET /users", ID: "list-users", Summary: "List the users",
}, func(c call, _ None) ([]auth.User, error) { return c.Users.Users(), nil })

// NewUser is a name with either a password or its bcrypt hash.
type NewUser struct {
	Name         string `json:"name"`
	Password     string `json:"password,omitempty"`
	PasswordHash string `json:"passwordHash,omitempty" doc:"A bcrypt hash, as Nacos stores it, in place of the password."`
}

// CreateUser adds a user without roles.
var CreateUser = declareChange(Spec{
	Access: Admin, Route: "POST /users", ID: "create-user", Summary: "Add a user",
}, func(c call, in WithBody[NewUser]) error {
	if err := auth.RequirePerson(c.who); err != nil {
		return err
	}
	switch u := in.Body; {
	case u.PasswordHash == "":
		return c.Users.CreateUser(c.accessChange(), u.Name, u.Password)
	case u.Password == "":
		return c.Users.ImportUser(c.accessChange(), u.Name, u.PasswordHash)
	default:
		return fault.New(fault.Invalid, "auth.password-and-hash")
	}
})

// NewPassword is the body of a PasswordChange.
type NewPassword struct {
	Password string `json:"password"`
}

// UserVersion makes a change to a user conditional.
type UserVersion struct {
	IfVersion string `query:"ifVersion" placeholder:"VERSION" doc:"Refuse if the user's version, as the list of users gave it, has changed."`
}

func (v UserVersion) of(user string) []auth.Condition {
	if v.IfVersion == "" {
		return nil
	}
	return []auth.Condition{{User: user, Version: v.IfVersion}}
}

// PasswordChange is the request of SetPassword.
type PasswordChange struct {
	User string `query:"user" required:"true"`
	UserVersion
	Body NewPassword
}

// SetPassword changes the caller's own password, or as administrator anyone's.
var SetPassword = declareChange(Spec{
	Access: Filtered, Route: "PUT /users/password", ID: "set-password", Summary: "Change a password",
	Description: "Users may also change their own. The user's tokens and subscriptions end.",
}, func(c call, in PasswordChange) error {
	if err := auth.RequirePerson(c.who); err != nil {
		return err
	}
	if in.User != "" && in.User == c.who.Name() {
		return c.Users.SetOwnPassword(c.accessChange(), c.who, in.Body.Password)
	}
	if err := c.who.RequireAdmin(); err != nil {
		return err
	}
	return c.Users.SetPassword(c.accessChange(), in.User, in.Body.Password, in.of(in.User)...)
})

// UserRemoval is the request of DeleteUser.
type UserRemoval struct {
	UserName
	UserVersion
}

// DeleteUser removes a user who is not an administrator.
var DeleteUser = declareChange(Spec{
	Access: Admin, Route: "DELETE /users", ID: "delete-user", Summary: "Remove a user",
}, func(c call, in UserRemoval) error {
	return c.Users.DeleteUser(c.accessChange(), in.User, in.of(in.User)...)
})

// RoleRemoval is the request of DeleteRole.
type RoleRemoval struct {
	Role string `query:"role" required:"true" arg:"" doc:"Role name."`
	plan.Review
}

// ListRoles lists all roles.
var ListRoles = declare(Spec{
	Access: Admin, Route: "GET /roles", ID: "list-roles", Summary: "List the roles with their members and permissions",
}, func(c call, _ None) ([]auth.Role, error) { return c.Users.Roles(), nil })

// DeleteRole takes a role from everyone and drops its permissions.
var DeleteRole = declare(Spec{
	Access: Admin, Route: "DELETE /roles", ID: "delete-role", Summary: "Take a role from everyone and drop its permissions",
}, func(c call, in RoleRemoval) (Planned, error) {
	p, err := c.Users.DeleteRole(c.accessChange(), in.Role, in.Review)
	return planned(in.Review, p), err
})

// RoleMember is a user in a role.
type RoleMember struct {
	Role string `query:"role" required:"true" arg:"" doc:"Role name."`
	User string `query:"user" required:"true" arg:"" doc:"User name."`
}

// GiveRole gives a user a role.
var GiveRole = declareChange(Spec{
	Access: Admin, Route: "POST /roles/members", ID: "give-role", Summary: "Give a user a role",
	Description: "A role that does not exist is made, unless its name looks like a slip for one that does.",
}, func(c call, in RoleMember) error {
	if err := c.Users.CheckSpelling(c, in.Role); err != nil {
		return err
	}
	return c.Users.Bind(c.accessChange(), in.Role, in.User)
})

// GiveAnyRole is GiveRole for Nacos's API and a migration, which take a role's name as it is.
var GiveAnyRole = declareChange(Spec{
	Access: Admin, Route: "POST /migration/members", ID: "import-member", Summary: "Give a user a role of another server, whatever its name",
}, func(c call, in RoleMember) error { return c.Users.Bind(c.accessChange(), in.Role, in.User) })

// GiveExistingRole is GiveRole for a form, which has offered the roles that there are.
var GiveExistingRole = declareChange(Spec{Access: Admin}, func(c call, in RoleMember) error {
	if err := c.Users.CheckSpelling(c, in.Role); err != nil {
		return err
	}
	return c.Users.Bind(c.accessChange(), in.Role, in.User, auth.Condition{Role: in.Role, Version: auth.Present})
})

// TakeRole takes a role from a user.
var TakeRole = declareChange(Spec{
	Access: Admin, Route: "DELETE /roles/members", ID: "take-role", Summary: "Take a role from a user",
}, func(c call, in RoleMember) error { return c.Users.Unbind(c.accessChange(), in.Role, in.User) })

// RolePermission is a permission of a role.
type RolePermission struct {
	Role     string      `query:"role" required:"true" arg:"" doc:"Role name."`
	Resource string      `query:"resource" required:"true" arg:"" example:"shop:CART:config/*" doc:"NAMESPACE:GROUP:*, NAMESPACE:GROUP:config/NAME or NAMESPACE:GROUP:naming/NAME, with * for any text."`
	Action   auth.Action `query:"action" required:"true" arg:"" enum:"r,w,rw,secret,approve" doc:"r, w, rw, secret for secret configs beside r, or approve for changes in a protected namespace."`
}

// Grant adds a permission to a role.
var Grant = declareChange(Spec{
	Access: Admin, Route: "POST /roles/permissions", ID: "grant", Summary: "Add a permission to a role",
}, func(c call, in RolePermission) error {
	return c.Users.Grant(c.accessChange(), in.Role, auth.Permission{Resource: in.Resource, Action: in.Action})
})

// CreateRole is Grant for a role that must not exist yet.
var CreateRole = grantIf(auth.Absent)

// ExtendRole is Grant for a role that must still exist.
var ExtendRole = grantIf(auth.Present)

func grantIf(version string) Operation[RolePermission, None] {
	return declareChange(Spec{Access: Admin}, func(c call, in RolePermission) error {
		return c.Users.Grant(c.accessChange(), in.Role, auth.Permission{Resource: in.Resource, Action: in.Action}, auth.Condition{Role: in.Role, Version: version})
	})
}

// Revoke removes a permission from a role.
var Revoke = declareChange(Spec{
	Access: Admin, Route: "DELETE /roles/permissions", ID: "revoke", Summary: "Remove a permission from a role",
}, func(c call, in RolePermission) error {
	return c.Users.Revoke(c.accessChange(), in.Role, auth.Permission{Resource: in.Resource, Action: in.Action})
})
