package auth

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

const (
	maxRoles              = 10_000
	maxRolesPerUser       = 256
	maxPermissionsPerRole = 2_000
	maxEnforced           = 10_000
)

// Role is a name that ties users to permissions. It exists while it has either, or a group.
type Role struct {
	Name        string       `json:"name"`
	Users       []string     `json:"users"`
	Permissions []Permission `json:"permissions"`
	Groups      []Mapping    `json:"groups,omitempty" doc:"Groups at providers, whose members have the role too."`
}

type binding struct {
	Role string `json:"role"`
	User string `json:"user"`
}

type rolePermission struct {
	Role string `json:"role"`
	Permission
}

type enforcement struct {
	Namespace string `json:"namespace"`
	On        bool   `json:"on"`
}

// Roles lists the roles by name.
func (s *Service) Roles() []Role {
	accounts, stored := s.dir.everyone()
	members, permissions := map[string][]string{}, map[string][]Permission{}
	for _, r := range stored {
		members[r.Name], permissions[r.Name] = []string{}, r.Permissions
	}
	groups := map[string][]Mapping{}
	for _, m := range s.dir.current().Mappings {
		members[m.Role], groups[m.Role] = []string{}, append(groups[m.Role], m)
	}
	for _, a := range accounts {
		for _, name := range a.Roles {
			members[name] = append(members[name], a.Name)
		}
	}
	roles := []Role{}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		slices.Sort(members[name])
		roles = append(roles, Role{Name: name, Users: members[name], Permissions: append([]Permission{}, permissions[name]...), Groups: groups[name]})
	}
	return roles
}

// Bind gives a user a role.
func (s *Service) Bind(ctx context.Context, role, user string, conditions ...Condition) error {
	if err := checkText("auth.role-name", role, maxNameLength); err != nil {
		return err
	}
	return s.bind(because(ctx, "role-given", "access.role-given", role, user), binding{Role: role, User: user}, conditions...)
}

// Unbind takes a role from a user. The last administrator keeps the role.
func (s *Service) Unbind(ctx context.Context, role, user string) error {
	// The command also counts imported administrators who have no password, such as those from Nacos's LDAP login.
	if role == AdminRole && s.log.Sync(ctx) {
		other := func(a *account) bool { return a.Name != user && a.adminWithPassword() }
		if a := s.dir.user(user); a != nil && a.adminWithPassword() && !s.dir.hasUser(other) {
			return fault.New(fault.Conflict, "auth.last-admin", user)
		}
	}
	return s.unbind(because(ctx, "role-taken", "access.role-taken", role, user), binding{Role: role, User: user})
}

// Grant adds a permission to a role.
func (s *Service) Grant(ctx context.Context, role string, permission Permission, conditions ...Condition) error {
	if role == AdminRole {
		return fault.New(fault.Invalid, "auth.admin-role-has-all", AdminRole)
	}
	g, err := parseGrant(permission)
	if err := cmp.Or(checkText("auth.role-name", role, maxNameLength), err, g.checkEffect()); err != nil {
		return err
	}
	ctx = because(ctx, "granted", "access.granted", permission.Action, permission.Resource, role)
	if permission.Action == Approve {
		return s.grantApprove(ctx, rolePermission{Role: role, Permission: permission}, conditions...)
	}
	if permission.Action == Secret {
		return s.grantSecret(ctx, rolePermission{Role: role, Permission: permission}, conditions...)
	}
	if g.in(Lock) {
		return s.grantLock(ctx, rolePermission{Role: role, Permission: permission}, conditions...)
	}
	return s.grant(ctx, rolePermission{Role: role, Permission: permission}, conditions...)
}

// Revoke removes a permission, in any spelling of its resource, from a role.
func (s *Service) Revoke(ctx context.Context, role string, permission Permission) error {
	if _, err := parseGrant(permission); err != nil {
		return err
	}
	ctx = because(ctx, "revoked", "access.revoked", permission.Action, permission.Resource, role)
	return s.revoke(ctx, rolePermission{Role: role, Permission: permission})
}

// Enforce says whether observe mode refuses calls in a namespace, as mode on does.
func (s *Service) Enforce(ctx context.Context, namespace string, on bool) error {
	if err := checkText("auth.namespace", namespace, maxNameLength); err != nil {
		return err
	}
	cause := "observed"
	if on {
		cause = "enforced"
	}
	return s.enforce(because(ctx, cause, "access.namespace", namespace), enforcement{Namespace: namespace, On: on})
}

// Enforced lists the namespaces in which observe mode refuses calls.
func (s *Service) Enforced() []string { return append([]string{}, s.dir.current().Enforced...) }

func (d *directory) applyBind(tx durable.Tx, b binding) error {
	a, err := storedUser(tx, b.User)
	if err != nil {
		return err
	}
	at, bound := slices.BinarySearch(a.Roles, b.Role)
	if bound {
		return fault.New(fault.Exists, "auth.has-role", b.User, b.Role)
	}
	if len(a.Roles) >= maxRolesPerUser {
		return fault.New(fault.TooLarge, "auth.too-many-user-roles", maxRolesPerUser)
	}
	a.Roles = slices.Insert(a.Roles, at, b.Role)
	return d.putUser(tx, a)
}

func (d *directory) applyUnbind(tx durable.Tx, b binding) error {
	a, err := storedUser(tx, b.User)
	if err != nil {
		return err
	}
	at, bound := slices.BinarySearch(a.Roles, b.Role)
	if !bound && slices.Contains(a.allRoles(), b.Role) {
		return fault.New(fault.Conflict, "sso.role-from-group", b.User, b.Role)
	}
	if !bound {
		return fault.New(fault.NotFound, "auth.lacks-role", b.User, b.Role)
	}
	if b.Role == AdminRole && a.localAdmin() {
		admins, err := storedAdmins(tx)
		if err != nil {
			return err
		}
		if admins == 1 {
			return fault.New(fault.Conflict, "auth.last-admin", b.User)
		}
	}
	a.Roles = slices.Delete(a.Roles, at, at+1)
	return d.putUser(tx, a)
}

func (d *directory) applyDeleteRole(tx durable.Tx, name string) error {
	r, err := storedRole(tx, name)
	if err != nil {
		return err
	}
	for _, user := range r.Users {
		if err := d.applyUnbind(tx, binding{Role: name, User: user}); err != nil {
			return err
		}
	}
	for _, m := range r.Groups {
		if err := d.applyUnmap(tx, m); err != nil {
			return err
		}
	}
	return d.putRole(tx, role{Name: name})
}

func (d *directory) applyGrant(tx durable.Tx, p rolePermission) error {
	r, at, err := findPermission(tx, p)
	switch {
	case err != nil:
		return err
	case at >= 0:
		return fault.New(fault.Exists, "auth.has-permission", p.Role, p.Action, p.Resource)
	case len(r.Permissions) >= maxPermissionsPerRole:
		return fault.New(fault.TooLarge, "auth.too-many-permissions", maxPermissionsPerRole)
	case len(r.Permissions) == 0 && count(tx, string(roleBucket)) >= maxRoles:
		return fault.New(fault.TooLarge, "auth.too-many-roles", maxRoles)
	}
	return d.putRole(tx, role{Name: p.Role, Permissions: append(r.Permissions, p.Permission)})
}

func (d *directory) applyRevoke(tx durable.Tx, p rolePermission) error {
	r, at, err := findPermission(tx, p)
	if err != nil {
		return err
	}
	if at < 0 {
		return fault.New(fault.NotFound, "auth.lacks-permission", p.Role, p.Action, p.Resource)
	}
	r.Permissions = slices.Delete(r.Permissions, at, at+1)
	return d.putRole(tx, r)
}

// findPermission returns p's role, and the index of p in it or -1.
func findPermission(tx durable.Tx, p rolePermission) (role, int, error) {
	r, _, err := roleBucket.Get(tx, p.Role)
	if err != nil {
		return r, -1, err
	}
	wanted, err := parseGrant(p.Permission)
	err = cmp.Or(err, r.compile())
	return r, slices.Index(r.grants, wanted), err
}

func (d *directory) applyEnforce(tx durable.Tx, e enforcement) error {
	return d.editSettings(tx, func(s *settings) error {
		at, enforced := slices.BinarySearch(s.Enforced, e.Namespace)
		switch {
		case e.On == enforced:
		case enforced:
			s.Enforced = slices.Delete(s.Enforced, at, at+1)
		case len(s.Enforced) >= maxEnforced:
			return fault.New(fault.TooLarge, "auth.too-many-enforced", maxEnforced)
		default:
			s.Enforced = slices.Insert(s.Enforced, at, e.Namespace)
		}
		return nil
	})
}
