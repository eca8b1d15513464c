package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// copyRest copies users, roles and permissions.
func (d *database) copyRest(ctx context.Context, m *migration) error {
	users, errUsers := d.all(ctx, "users", "*", "")
	members, errMembers := d.all(ctx, "roles", "*", "")
	permissions, errPermissions := d.all(ctx, "permissions", "*", "")
	existing, errRoles := nacosclient.API(ctx, m.To, ops.ListRoles, ops.None{})
	namesakes, errNamesakes := nacosclient.API(ctx, m.To, ops.ListUsers, ops.None{})
	if err := cmp.Or(errUsers, errMembers, errPermissions, errRoles, errNamesakes); err != nil {
		return fmt.Errorf("list users and roles: %w", err)
	}
	here := map[string]auth.Role{}
	for _, role := range existing {
		here[role.Name] = role
	}
	carried, err := m.copyUsers(ctx, users, namesakes)
	if err != nil {
		return err
	}
	if err := m.copyMembers(ctx, members, carried, here); err != nil {
		return err
	}
	return m.copyPermissions(ctx, permissions, here)
}

// copyUsers returns, for each name, whether Rollcall's user is the source's.
func (m *migration) copyUsers(ctx context.Context, users []record, namesakes []auth.User) (map[string]bool, error) {
	carried := map[string]bool{}
	if slices.ContainsFunc(users, func(r record) bool { return auth.FromLDAP(r["username"]) }) {
		m.notef("users of an LDAP server (LDAP_NAME) keep their roles, and log in once Rollcall has --ldap-url: see docs/sso.md")
	}
	return carried, stage(ctx, m, "users", users, func(ctx context.Context, row record) error {
		name := row["username"]
		same, err := m.copyUser(ctx, row, slices.ContainsFunc(namesakes, func(u auth.User) bool { return u.Name == name }))
		m.mu.Lock()
		defer m.mu.Unlock()
		carried[name] = same
		return err
	})
}

func (m *migration) copyUser(ctx context.Context, row record, exists bool) (carried bool, err error) {
	user := importer.ImportedUser{Name: row["username"], PasswordHash: row["password"], DryRun: m.DryRun}
	f := Finding{Kind: User, Name: user.Name}
	if !exists && m.staysRemoved(f) {
		return false, m.settle(f.removed(), nil)
	}
	if enabled := row["enabled"]; enabled == "0" || enabled == "\x00" {
		return false, m.settle(f, errors.New("it is marked as disabled, which Rollcall's users cannot be"))
	}
	f.Outcome, err = nacosclient.API(ctx, m.To, ops.ImportUser, ops.Body(user))
	switch {
	case f.Outcome == importer.Different && user.Name == auth.FirstAdmin: // Every Rollcall has one.
		m.notef("the administrator %s keeps the password that it has in Rollcall", user.Name)
		return false, nil
	case f.Outcome == importer.Different:
		f.Detail = "Rollcall has a user of that name with another password, which is never replaced"
	case f.Outcome == importer.Replaced:
		f.Detail = "it had no password in Rollcall, and now has the one it has in Nacos"
	case f.Outcome == importer.NoPassword:
		m.leaveOutPassword(user.Name)
		f.Outcome = importer.Copied
		if exists {
			f.Outcome = importer.Same
		}
	}
	return err == nil && f.Outcome != importer.Different, m.settle(f, err)
}

// leaveOutPassword reports a user who could log in to Nacos and cannot to Rollcall.
func (m *migration) leaveOutPassword(user string) {
	switch {
	case user == auth.FirstAdmin:
		m.notef("the administrator %s has a well-known password in Nacos, and gets a new one when Rollcall first demands logins", user)
	case !auth.FromLDAP(user):
		m.refuse(Password, user, errors.New("it is well known, so the user cannot log in: change it in Nacos and run again, or set one in Rollcall"))
	}
}

func (m *migration) copyMembers(ctx context.Context, members []record, carried map[string]bool, here map[string]auth.Role) error {
	return stage(ctx, m, "roles", members, func(ctx context.Context, row record) (err error) {
		role, user := row["role"], row["username"]
		f := Finding{Kind: Member, Name: role + " " + user, Outcome: importer.Copied}
		switch same, exists := carried[user]; {
		case slices.Contains(here[role].Users, user):
			f.Outcome = importer.Same
		case !exists: // Nacos leaves the row when it deletes a user.
			m.notef("the role %s names the user %s, who does not exist", role, user)
			return nil
		case m.staysRemoved(f):
			f = f.removed()
		case !same && user != auth.FirstAdmin: // A namesake must not gain rights.
			err = errors.New("its user was not copied")
		default:
			err = write(ctx, m, ops.GiveAnyRole, ops.RoleMember{Role: role, User: user})
		}
		return m.settle(f, err)
	})
}

func (m *migration) copyPermissions(ctx context.Context, permissions []record, here map[string]auth.Role) error {
	return stage(ctx, m, "permissions", permissions, func(ctx context.Context, row record) error {
		role, p := row["role"], auth.Permission{Resource: row["resource"], Action: auth.Action(row["action"])}
		f := Finding{Kind: Permission, Name: fmt.Sprintf("%s %s %s", role, p.Action, p.Resource), Outcome: importer.Same}
		err := p.Check()
		if err != nil || role == auth.AdminRole || slices.ContainsFunc(here[role].Permissions, p.Same) {
			return m.settle(f, err)
		}
		if m.staysRemoved(f) {
			return m.settle(f.removed(), nil)
		}
		err = write(ctx, m, ops.Grant, ops.RolePermission{Role: role, Resource: p.Resource, Action: p.Action})
		if nacosclient.Status(err) == http.StatusConflict { // Nacos 3 has ":*:*" beside "public:*:*".
			return m.settle(f, nil)
		}
		f.Outcome = importer.Copied
		return m.settle(f, err)
	})
}
