package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) roles() error {
	roles, err := do(c, ops.ListRoles, ops.None{})
	search := browse.NewSearch(c.param("q"))
	roles = slices.DeleteFunc(roles, func(r auth.Role) bool { return !search.Finds(r.Name) })
	return c.pageWithNamespaces(err, "roles", c.t("role.roles"), view{"Roles": pageOf(c, "page", roles)})
}

// role returns the role that the request names.
func (c *call) role() (auth.Role, error) {
	roles, err := do(c, ops.ListRoles, ops.None{})
	name := c.exact("role")
	if i := slices.IndexFunc(roles, func(r auth.Role) bool { return r.Name == name }); i >= 0 {
		return roles[i], nil
	}
	if name == auth.AdminRole {
		return auth.Role{Name: name}, err
	}
	return auth.Role{}, cmp.Or[error](err, fault.New(fault.NotFound, "auth.no-role", name))
}

func (c *call) rolePage() error {
	role, err := c.role()
	return c.pageWithNamespaces(err, "role", role.Name, view{
		"Role": role, "Permissions": pageOf(c, "page", role.Permissions), "Users": pageOf(c, "users", role.Users), "Builtin": role.Name == auth.AdminRole,
	})
}

func (c *call) permission() ops.RolePermission {
	return ops.RolePermission{Role: c.exact("role"), Resource: c.exact("resource"), Action: auth.Action(c.param("right"))}
}

// grant puts a resource together from its parts, of which a blank one stands for all.
func grant(op ops.Operation[ops.RolePermission, ops.None]) handler {
	return func(c *call) error {
		part := func(name string) string { return cmp.Or(c.param(name), "*") }
		p := c.permission()
		p.Resource = strings.TrimSuffix(fmt.Sprintf("%s:%s:%s/%s", part("ns"), part("group"), part("area"), part("name")), "*/*")
		if strings.HasSuffix(p.Resource, ":") {
			p.Resource += "*"
		}
		return c.done(change(c, op, p), "done.saved", c.link("/role", "role", p.Role))
	}
}

// revoke leads to the list if that was the last that the role had.
func (c *call) revoke() error {
	err := change(c, ops.Revoke, c.permission())
	if _, gone := c.role(); gone != nil {
		return c.done(err, "done.saved", c.link("/roles"))
	}
	return c.done(err, "done.saved", c.link("/role", "role", c.exact("role")))
}

func (c *call) permissionItems(role auth.Role) (items []item) {
	if role.Name == auth.AdminRole {
		return []item{{Name: c.t("role.everything")}}
	}
	for _, p := range role.Permissions {
		items = append(items, item{Name: p.Resource, Note: c.texts[c.lang].word("right", p.Action)})
	}
	return items
}

func (c *call) askRevoke() (confirmation, error) {
	role, err := c.role()
	p := c.permission()
	return confirmation{
		Title: c.t("role.revoke-ask", role.Name), Button: c.t("role.revoke"), Back: c.link("/role", "role", role.Name), Items: itemsOf(role.Users),
		Effects: []string{c.t("role.revoke-effect", c.texts[c.lang].word("right", p.Action), p.Resource), c.t("role.affects", len(role.Users))},
		Basis:   fingerprint(role.Users),
	}, err
}

func (c *call) askDeleteRole() (confirmation, error) {
	name := c.exact("role")
	removal, err := do(c, ops.DeleteRole, ops.RoleRemoval{Role: name, Review: c.dryRun()})
	return confirmation{
		Title: c.t("role.delete-ask", name), Button: c.t("action.delete"), Back: c.link("/role", "role", name),
		Effects: []string{c.t("role.delete-effect")}, Plan: removal.Plan,
	}, err
}
