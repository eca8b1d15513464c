package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (c *call) backToUser(err error, message string) error {
	return c.done(err, message, c.link("/user", "user", c.exact("user")))
}

func (c *call) users() error {
	users, err := do(c, ops.ListUsers, ops.None{})
	search := browse.NewSearch(c.param("q"))
	users = slices.DeleteFunc(users, func(u auth.User) bool { return !search.Finds(u.Name, strings.Join(u.Roles, " ")) })
	return c.page(err, "users", c.t("nav.access"), view{"Users": pageOf(c, "page", users)})
}

func (c *call) createUser() error {
	password, err := c.newPassword()
	if err == nil {
		err = change(c, ops.CreateUser, ops.Body(ops.NewUser{Name: c.exact("user"), Password: password}))
	}
	return c.backToUser(err, "done.created")
}

func (c *call) user() (auth.User, error) {
	users, err := do(c, ops.ListUsers, ops.None{})
	name := c.exact("user")
	if i := slices.IndexFunc(users, func(u auth.User) bool { return u.Name == name }); i >= 0 {
		return users[i], nil
	}
	return auth.User{}, cmp.Or(err, c.errorf(fault.NotFound, "error.no-user", name))
}

func (c *call) userPage() error {
	user, err := c.user()
	if err != nil {
		return err
	}
	var roles []auth.Role
	var users []auth.User
	err = together(fetch(c, &roles, ops.ListRoles, ops.None{}), fetch(c, &users, ops.ListUsers, ops.None{}))
	localAdmin := func(u auth.User) bool { return u.Admin && u.Kind == "" }
	lastAdmin := localAdmin(user) && !slices.ContainsFunc(users, func(u auth.User) bool { return localAdmin(u) && u.Name != user.Name })
	var own []auth.Role
	var offered []string
	for _, role := range roles {
		if slices.Contains(user.Roles, role.Name) {
			own = append(own, role)
		} else {
			offered = append(offered, role.Name)
		}
	}
	return c.page(err, "user", user.Name, view{
		"User": user, "Roles": own, "LastAdmin": lastAdmin, "Offered": head(offered, 4*shownItems),
	})
}

func (c *call) askUnbind() (confirmation, error) {
	role, err := c.role()
	return confirmation{
		Title: c.t("user.unbind-ask", role.Name, c.exact("user")), Button: c.t("user.unbind"), Back: c.link("/user", "user", c.exact("user")),
		Effects: []string{c.t("user.unbind-effect")}, Items: c.permissionItems(role), Basis: fingerprint(role.Permissions),
	}, err
}

func (c *call) askDeleteUser() (confirmation, error) {
	user, err := c.user()
	return confirmation{
		Title: c.t("user.delete-ask", user.Name), Button: c.t("action.delete"), Back: c.link("/user", "user", user.Name),
		Effects: []string{c.t("user.delete-effect"), c.t("user.has-roles", len(user.Roles))}, Items: itemsOf(user.Roles), Version: user.Version,
	}, err
}

func (c *call) deleteUser() error {
	in := ops.UserRemoval{UserName: ops.UserName{User: c.exact("user")}, UserVersion: c.userVersion()}
	return c.done(change(c, ops.DeleteUser, in), "done.deleted", c.link("/users"))
}

func (c *call) userVersion() ops.UserVersion {
	return ops.UserVersion{IfVersion: c.r.PostFormValue("version")}
}

func (c *call) observed() error {
	report, err := do(c, ops.ReportAccess, ops.ReportQuery{Since: ops.Duration{Duration: c.period(0)}})
	if err != nil {
		return err
	}
	violations := map[string]int{}
	for _, o := range report.Observations {
		violations[o.Namespace]++
	}
	choices, err := c.namespaceChoices(slices.Concat(report.Enforced, slices.Sorted(maps.Keys(violations)))...)
	names := map[string]string{}
	for _, choice := range choices {
		names[choice.Value] = choice.Label
	}
	lines := slices.DeleteFunc(report.Observations, func(o auth.Observation) bool { return c.checked("ns") && o.Namespace != c.param("ns") })
	return c.page(err, "observed", c.t("observed.title"), view{
		"Report": report, "Lines": pageOf(c, "page", lines), "Enforcement": pageOf(c, "namespaces", choices), "Namespaces": choices,
		"Violations": violations, "Names": names,
	})
}

func (c *call) askEnforce() (confirmation, error) {
	ns := c.param("ns")
	choices, err := c.namespaceChoices()
	name := ns
	if i := slices.IndexFunc(choices, func(o option) bool { return o.Value == ns }); i >= 0 {
		name = choices[i].Label
	}
	if c.checked("off") {
		return confirmation{
			Title: c.t("observed.relax-ask", name), Button: c.t("observed.relax"), Back: c.link("/observed"), Warning: c.t("observed.relax-effect"),
		}, err
	}
	report, unread := do(c, ops.ReportAccess, ops.ReportQuery{})
	q, words := confirmation{Title: c.t("observed.enforce-ask", name), Button: c.t("observed.enforce"), Back: c.link("/observed")}, c.texts[c.lang]
	for _, o := range report.Observations {
		if o.Namespace == ns {
			q.Items = append(q.Items, item{
				Name: cmp.Or(o.App, strings.Join(o.Addresses, ", ")),
				Note: strings.Join([]string{
					cmp.Or(o.User, c.t("observed.nobody")), words.word("right", o.Action) + " " + o.Pattern(), words.word("reason", o.Reason),
				}, " · "),
			})
		}
	}
	q.Effects, q.Basis = []string{c.t("observed.enforce-effect", len(q.Items))}, fingerprint(len(q.Items))
	if report.Since.IsZero() {
		q.Warning = c.t("observed.incomplete")
	} else {
		q.Effects = append(q.Effects, c.t("observed.covers", words.duration(time.Since(report.Since))))
	}
	return q, cmp.Or(err, unread)
}

func (c *call) enforce() error {
	op := ops.Enforce
	if c.checked("off") {
		op = ops.Observe
	}
	return c.done(change(c, op, ops.Enforcement{Namespace: c.param("ns")}), "done.saved", c.link("/observed"))
}
