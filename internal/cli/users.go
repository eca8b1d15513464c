package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type userCmd struct {
	List     userListCmd     `cmd:"" help:"List the users and their roles."`
	Create   userCreateCmd   `cmd:"" aliases:"add" help:"Add a user, with a password from standard input."`
	Password userPasswordCmd `cmd:"" help:"Set a password from standard input. The user's tokens and subscriptions end."`
	Delete   userDeleteCmd   `cmd:"" help:"Remove a user."`
}

type roleCmd struct {
	List   roleListCmd   `cmd:"" help:"List the roles with their members and permissions."`
	Give   roleGiveCmd   `cmd:"" help:"Give a user a role. ROLE_ADMIN may do everything."`
	Take   roleTakeCmd   `cmd:"" help:"Take a role from a user."`
	Grant  roleGrantCmd  `cmd:"" help:"Add a permission to a role."`
	Revoke roleRevokeCmd `cmd:"" help:"Remove a permission from a role."`
	Delete roleDeleteCmd `cmd:"" help:"Take a role from everyone and drop its permissions."`
}

type userListCmd struct{ remote }

func (c *userListCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ListUsers, ops.None{}, func(users []auth.User) {
		var rows [][]any
		var lacking []string
		for _, u := range users {
			rows = append(rows, []any{u.Name, strings.Join(u.Roles, ","), cmp.Or(u.Kind, "password")})
			if u.NoPassword {
				lacking = append(lacking, u.Name)
			}
		}
		t.table("USER\tROLES\tLOGS IN BY", rows)
		if len(lacking) > 0 {
			t.warnf("these users have no password, and cannot log in until `rollcall user password` gives them one: %s", strings.Join(lacking, ", "))
		}
	})
}

type userCreateCmd struct{ request[ops.UserName] }

func (c *userCreateCmd) Run(ctx context.Context, t *terminal) error {
	password, err := t.newPassword(ctx)
	if err != nil {
		return err
	}
	return change(ctx, t, &c.remote, ops.CreateUser, ops.Body(ops.NewUser{Name: c.In.User, Password: password}), "added user %s", c.In.User)
}

type userPasswordCmd struct{ request[ops.UserName] }

func (c *userPasswordCmd) Run(ctx context.Context, t *terminal) error {
	password, err := t.newPassword(ctx)
	if err != nil {
		return err
	}
	in := ops.PasswordChange{User: c.In.User, Body: ops.NewPassword{Password: password}}
	return change(ctx, t, &c.remote, ops.SetPassword, in, "set the password of %s", c.In.User)
}

type userDeleteCmd struct{ request[ops.UserRemoval] }

func (c *userDeleteCmd) Run(ctx context.Context, t *terminal) error {
	return change(ctx, t, &c.remote, ops.DeleteUser, c.In, "removed user %s", c.In.User)
}

type roleListCmd struct{ remote }

func (c *roleListCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.ListRoles, ops.None{}, func(roles []auth.Role) {
		var rows [][]any
		for _, role := range roles {
			if role.Name == auth.AdminRole {
				role.Permissions = []auth.Permission{{Resource: "everything"}}
			} else if len(role.Permissions) == 0 {
				role.Permissions = []auth.Permission{{}}
			}
			for _, m := range role.Groups {
				role.Users = append(role.Users, "("+m.Provider+": "+m.Group+")")
			}
			for _, p := range role.Permissions {
				rows = append(rows, []any{role.Name, p.Resource, p.Action, strings.Join(role.Users, ",")})
			}
		}
		t.table("ROLE\tRESOURCE\tACTION\tUSERS", rows)
	})
}

type roleGiveCmd struct{ request[ops.RoleMember] }

func (c *roleGiveCmd) Run(ctx context.Context, t *terminal) error {
	return change(ctx, t, &c.remote, ops.GiveRole, c.In, "gave role %s to %s", c.In.Role, c.In.User)
}

type roleTakeCmd struct{ request[ops.RoleMember] }

func (c *roleTakeCmd) Run(ctx context.Context, t *terminal) error {
	return change(ctx, t, &c.remote, ops.TakeRole, c.In, "took role %s from %s", c.In.Role, c.In.User)
}

type roleGrantCmd struct{ request[ops.RolePermission] }

func (c *roleGrantCmd) Run(ctx context.Context, t *terminal) error {
	namespace, _, _ := strings.Cut(c.In.Resource, ":")
	warnOfUnknownNamespace(ctx, t, &c.remote, namespace)
	return change(ctx, t, &c.remote, ops.Grant, c.In, "granted %s on %s to %s", c.In.Action, c.In.Resource, c.In.Role)
}

type roleRevokeCmd struct{ request[ops.RolePermission] }

func (c *roleRevokeCmd) Run(ctx context.Context, t *terminal) error {
	return change(ctx, t, &c.remote, ops.Revoke, c.In, "revoked %s on %s from %s", c.In.Action, c.In.Resource, c.In.Role)
}

type roleDeleteCmd struct{ request[ops.RoleRemoval] }

func (c *roleDeleteCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.DeleteRole, c.In, func(r ops.Planned) { t.printRemoval(c.In.Review, r.Plan, "removed role %s", c.In.Role) })
}
