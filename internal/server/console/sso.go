package console

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) singleSignOn() error {
	var status auth.SSOStatus
	var roles []auth.Role
	err := together(fetch(c, &status, ops.SSOStatus, ops.None{}), fetch(c, &roles, ops.ListRoles, ops.None{}))
	return c.page(err, "sso", c.t("sso.title"), view{
		"Providers": status.Providers, "Mappings": pageOf(c, "page", status.Mappings), "Trusts": pageOf(c, "trusts", status.Trusts),
		"Recheck": time.Duration(status.RecheckSeconds) * time.Second, "Lease": time.Duration(status.LeaseSeconds) * time.Second,
		"Offered": head(roles, 4*shownItems),
	})
}

func (c *call) mapping() ops.GroupRole {
	return ops.GroupRole{Role: c.exact("role"), Provider: c.param("provider"), Group: c.param("group")}
}

// mapGroup takes only a role that exists, as the page of a user does.
func (c *call) mapGroup() error {
	_, err := c.role()
	if err == nil {
		err = change(c, ops.MapGroup, c.mapping())
	}
	return c.done(err, "done.saved", c.link("/sso"))
}

func (c *call) askUnmap() (confirmation, error) {
	role, err := c.role()
	return confirmation{
		Title: c.t("sso.unmap-ask", role.Name, c.mapping().Group), Button: c.t("user.unbind"), Back: c.link("/sso"),
		Effects: []string{c.t("sso.unmap-effect")}, Items: c.permissionItems(role), Basis: fingerprint(role.Permissions),
	}, err
}

func (c *call) unmapGroup() error {
	return c.done(change(c, ops.UnmapGroup, c.mapping()), "done.saved", c.link("/sso"))
}

// addTrust refuses a name that is in use, since the form does not show what it would replace.
func (c *call) addTrust() error {
	lines := slices.DeleteFunc(strings.Split(c.param("claims"), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	claims, err := auth.ParseClaims(c.param("subject"), lines)
	if err == nil {
		_, err = c.role()
	}
	if err == nil {
		err = change(c, ops.PutTrust, ops.Body(auth.NamedTrust{Name: c.param("name"), Roles: []string{c.exact("role")}, OnlyNew: true, Trust: auth.Trust{
			Issuer: c.param("issuer"), Audience: c.param("audience"), Claims: claims, CA: c.param("ca"), Keys: c.param("keys"),
		}}))
	}
	return c.done(err, "done.created", c.link("/sso"))
}
