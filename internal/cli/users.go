package cli

import (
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

// perform sends a request that has no answer, and says what was done.
func (r *remote) perform(ctx context.Context, t *terminal, req request, format string, args ...any) error {
	_, err := show(ctx, t, r, req, func(struct{}) { t.printf(format, args...) })
	return err
}

type userListCmd struct{ remote }

func (c *userListCmd) Run(ctx context.Context, t *terminal) error {
	_, err := show(ctx, t, &c.remote, request{route: "GET /users"}, func(users []auth.User) {
		var rows [][]any
		var lacking []string
		for _, u := range users {
			rows = append(rows, []any{u.Name, strings.Join(u.Roles, ",")})
			if u.NoPassword {
				lacking = append(lacking, u.Name)
			}
		}
		t.table("USER\tROLES", rows)
		if len(lacking) > 0 {
			t.warnf("these users have no password, and cannot log in until `rollcall user password` gives them one: %s", strings.Join(lacking, ", "))
		}
	})
	return err
}

type userArgs struct {
	User string `arg:"" help:"User name."`
	remote
}

type userCreateCmd struct{ userArgs }

func (c *userCreateCmd) Run(ctx context.Context, t *terminal) error {
	password, err := t.newPassword(ctx)
	if err != nil {
		return err
	}
	return c.perform(ctx, t, request{route: "POST /users", body: ops.NewUser{Name: c.User, Password: password}}, "added user %s", c.User)
}

type userPasswordCmd struct{ userArgs }

func (c *userPasswordCmd) Run(ctx context.Context, t *terminal) error {
	password, err := t.newPassword(ctx)
	if err != nil {
		return err
	}
	req := request{route: "PUT /users/password", query: query("user", c.User), body: map[string]string{"password": password}}
	return c.perform(ctx, t, req, "set the password of %s", c.User)
}

type userDeleteCmd struct{ userArgs }

func (c *userDeleteCmd) Run(ctx context.Context, t *terminal) error {
	return c.perform(ctx, t, request{route: "DELETE /users", query: query("user", c.User)}, "removed user %s", c.User)
}

type roleListCmd struct{ remote }

func (c *roleListCmd) Run(ctx context.Context, t *terminal) error {
	_, err := show(ctx, t, &c.remote, request{route: "GET /roles"}, func(roles []auth.Role) {
		var rows [][]any
		for _, role := range roles {
			if role.Name == auth.AdminRole {
				role.Permissions = []auth.Permission{{Resource: "everything"}}
			} else if len(role.Permissions) == 0 {
				role.Permissions = []auth.Permission{{}}
			}
			for _, p := range role.Permissions {
				rows = append(rows, []any{role.Name, p.Resource, p.Action, strings.Join(role.Users, ",")})
			}
		}
		t.table("ROLE\tRESOURCE\tACTION\tUSERS", rows)
	})
	return err
}

type memberArgs struct {
	Role string `arg:"" help:"Role name."`
	userArgs
}

func (a *memberArgs) request(method string) request {
	return request{route: method + " /roles/members", query: query("role", a.Role, "user", a.User)}
}

type roleGiveCmd struct{ memberArgs }

func (c *roleGiveCmd) Run(ctx context.Context, t *terminal) error {
	return c.perform(ctx, t, c.request("POST"), "gave role %s to %s", c.Role, c.User)
}

type roleTakeCmd struct{ memberArgs }

func (c *roleTakeCmd) Run(ctx context.Context, t *terminal) error {
	return c.perform(ctx, t, c.request("DELETE"), "took role %s from %s", c.Role, c.User)
}

type permissionArgs struct {
	Role     string `arg:"" help:"Role name."`
	Resource string `arg:"" help:"NAMESPACE:GROUP:*, NAMESPACE:GROUP:config/NAME or NAMESPACE:GROUP:naming/NAME, with * for any text."`
	Action   string `arg:"" enum:"r,w,rw" help:"r, w or rw."`
	remote
}

func (a *permissionArgs) request(method string) request {
	return request{route: method + " /roles/permissions", query: query("role", a.Role, "resource", a.Resource, "action", a.Action)}
}

type roleGrantCmd struct{ permissionArgs }

func (c *roleGrantCmd) Run(ctx context.Context, t *terminal) error {
	namespace, _, _ := strings.Cut(c.Resource, ":")
	warnOfUnknownNamespace(ctx, t, &c.remote, namespace)
	return c.perform(ctx, t, c.request("POST"), "granted %s on %s to %s", c.Action, c.Resource, c.Role)
}

type roleRevokeCmd struct{ permissionArgs }

func (c *roleRevokeCmd) Run(ctx context.Context, t *terminal) error {
	return c.perform(ctx, t, c.request("DELETE"), "revoked %s on %s from %s", c.Action, c.Resource, c.Role)
}

type roleDeleteCmd struct {
	Role string `arg:"" help:"Role name."`
	remote
}

func (c *roleDeleteCmd) Run(ctx context.Context, t *terminal) error {
	return c.perform(ctx, t, request{route: "DELETE /roles", query: query("role", c.Role)}, "removed role %s", c.Role)
}
