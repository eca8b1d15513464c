package httpapi

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func accessRoutes() []Route {
	const users1, roles1, permissions1 = "/v1/auth/users", "/v1/auth/roles", "/v1/auth/permissions"
	const users3, roles3, permissions3 = "/v3/auth/user", "/v3/auth/role", "/v3/auth/permission"
	return slices.Concat(
		route(ops.Public, logIn, "POST", "/v1/auth/login", users1+"/login", users3+"/login"),
		route(ops.Public, refuseSetUp, "POST", users1+"/admin", users3+"/admin"),
		route(ops.Admin, aboutUser(listUsers), "GET", users1, users3+"/list"),
		route(ops.Admin, aboutUser(searchUsers), "GET", users1+"/search", users3+"/search"),
		route(ops.Admin, aboutUser(createUser), "POST", users1, users3),
		route(ops.Admin, aboutUser(updateUser), "PUT", users1, users3), // Or the user in question.
		route(ops.Admin, aboutUser(deleteUser), "DELETE", users1, users3),
		route(ops.Admin, aboutUser(listRoles), "GET", roles1, roles3+"/list"),
		route(ops.Admin, searchRoles, "GET", roles1+"/search", roles3+"/search"),
		route(ops.Admin, aboutUser(addRole), "POST", roles1, roles3),
		route(ops.Admin, aboutUser(deleteRole), "DELETE", roles1, roles3),
		route(ops.Admin, listPermissions, "GET", permissions1, permissions3+"/list"),
		route(ops.Admin, hasPermission, "GET", permissions3),
		route(ops.Admin, addPermission, "POST", permissions1, permissions3),
		route(ops.Admin, deletePermission, "DELETE", permissions1, permissions3),
	)
}

// aboutUser is for calls whose username and password parameters name the user
// being managed. They stand for the caller only if nothing else does.
func aboutUser(handle handler) handler {
	return func(r *request) (any, error) {
		tokenOnly := map[string]string{"accessToken": r.params["accessToken"]}
		if c := httpcaller.Of(r.Request, tokenOnly, nil).Credentials; c.Token != "" || c.Username != "" {
			r.caller.Credentials = c
		}
		return handle(r)
	}
}

// logIn never answers 404 or 501, which send Java 3.x to another path.
func logIn(r *request) (any, error) {
	if r.has("username") {
		r.caller.Credentials = auth.Credentials{Username: r.params["username"], Password: r.params["password"]}
	}
	session, err := do(r, ops.LoginApplication, ops.None{})
	if fault.KindOf(err) == fault.Unauthenticated {
		r.giveReason(err.Error())
		r.server.refusals.Note(r.caller.Client, r.Method+" "+r.path(), err)
		return textReply(http.StatusForbidden, nacos.UnknownUser), nil
	} else if err != nil {
		return nil, err
	}
	r.header.Set("Authorization", "Bearer "+session.Token)
	r.header.Set("Cache-Control", "no-store")
	return bare(wire.Login{Token: session.Token, TTL: session.TTLSeconds, Admin: session.User.Admin, Username: session.User.Name}), nil
}

// refuseSetUp answers as a Nacos does whose administrator exists: the first to
// arrive never gets to choose the password.
func refuseSetUp(r *request) (any, error) {
	const taken = "have admin user cannot use it"
	r.giveReason("the first password comes from ROLLCALL_ADMIN_PASSWORD, or is generated into a file")
	if r.dialect == v1 {
		return result{Code: http.StatusConflict, Data: taken}, nil
	}
	return bare(result{Code: http.StatusConflict, Message: new(taken + ".")}), nil
}

// wanted returns the test for a list's filter parameter.
func (r *request) wanted(name string) func(string) bool {
	filter, blur := r.text(name), r.text("search") == "blur"
	return func(value string) bool { return filter == "" || filter == value || blur && auth.Match(filter, value) }
}

func pageOf[T any](p paging, rows []T) page[T] { return newPage(p, len(rows), cut(p, rows)) }

// A userRow has no password: Nacos sends the hash, and we never do.
type userRow struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

func listUsers(r *request) (any, error) {
	p, wanted := r.paging(100), r.wanted("username")
	users, err := do(r, ops.ListUsers, ops.None{})
	rows := []userRow{}
	for _, u := range users {
		if wanted(u.Name) {
			rows = append(rows, userRow{Username: u.Name})
		}
	}
	return pageOf(p, rows), err
}

func containing(names []string, part string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, part) })
}

func searchUsers(r *request) (any, error) {
	users, err := do(r, ops.ListUsers, ops.None{})
	return containing(nacos.Each(users, func(u auth.User) string { return u.Name }), r.text("username")), err
}

func createUser(r *request) (any, error) {
	u := ops.NewUser{Name: r.required("username"), Password: r.params["password"]}
	r.required("password")
	err := change(r, ops.CreateUser, ops.Body(u))
	if fault.KindOf(err) == fault.Exists {
		err = fault.Errorf(fault.Invalid, "user '%s' already exist!", u.Name)
	}
	return r.rest("", "create user ok!"), err
}

func updateUser(r *request) (any, error) {
	name := r.required("username")
	r.required("newPassword")
	err := change(r, ops.SetPassword, ops.PasswordChange{User: name, Body: ops.NewPassword{Password: r.params["newPassword"]}})
	if fault.KindOf(err) == fault.NotFound {
		err = fault.Errorf(fault.Invalid, "user %.256s not exist!", name)
	}
	return r.rest("", "update user ok!"), badArgument(err)
}

func deleteUser(r *request) (any, error) {
	name := r.required("username")
	err := change(r, ops.DeleteUser, ops.UserRemoval{UserName: ops.UserName{User: name}})
	if fault.KindOf(err) == fault.Conflict {
		return nil, worded{badArgument(err), "cannot delete admin: " + name}
	}
	return r.rest("", "delete user ok!"), unlessAbsent(err)
}

// unlessAbsent lets a call about nothing succeed, as it does in Nacos.
func unlessAbsent(err error) error {
	if fault.KindOf(err) == fault.NotFound {
		return nil
	}
	return err
}

// badArgument gives 400 for what these calls answer so in Nacos.
func badArgument(err error) error {
	if f, ok := errors.AsType[*fault.Error](err); ok && slices.Contains([]fault.Kind{fault.NotFound, fault.Exists, fault.Conflict}, f.Kind) {
		return fault.Errorf(fault.Invalid, "%s", f.Message)
	}
	return err
}

type roleRow struct {
	Role     string `json:"role"`
	Username string `json:"username"`
}

func listRoles(r *request) (any, error) {
	p, wantedRole, wantedUser := r.paging(100), r.wanted("role"), r.wanted("username")
	roles, err := do(r, ops.ListRoles, ops.None{})
	rows := []roleRow{}
	for _, role := range roles {
		for _, user := range role.Users {
			if wantedRole(role.Name) && wantedUser(user) {
				rows = append(rows, roleRow{role.Name, user})
			}
		}
	}
	return pageOf(p, rows), err
}

func searchRoles(r *request) (any, error) {
	roles, err := do(r, ops.ListRoles, ops.None{})
	return containing(nacos.Each(roles, func(role auth.Role) string { return role.Name }), r.text("role")), err
}

func addRole(r *request) (any, error) {
	role, user := r.required("role"), r.required("username")
	if role == auth.AdminRole {
		r.fail(worded{fault.Errorf(fault.Invalid, "only `rollcall role give` makes an administrator"), "role '" + role + "' is not permitted to create!"})
	}
	err := change(r, ops.GiveAnyRole, ops.RoleMember{Role: role, User: user})
	if fault.KindOf(err) == fault.NotFound {
		err = fault.Errorf(fault.Invalid, "user '%.256s' not found!", user)
	}
	return r.rest("", "add role ok!"), badArgument(err)
}

func deleteRole(r *request) (_ any, err error) {
	role, user := r.required("role"), r.text("username")
	if user == "" {
		err = change(r, ops.DeleteRole, ops.RoleRemoval{Role: role})
	} else {
		err = change(r, ops.TakeRole, ops.RoleMember{Role: role, User: user})
	}
	return r.rest("", "delete role of user "+user+" ok!"), badArgument(unlessAbsent(err))
}

type permissionRow struct {
	Role     string      `json:"role"`
	Resource string      `json:"resource"`
	Action   auth.Action `json:"action"`
}

func (r *request) permission() permissionRow {
	return permissionRow{r.required("role"), r.required("resource"), auth.Action(r.required("action"))}
}

func (r *request) permissions() ([]permissionRow, error) {
	roles, err := do(r, ops.ListRoles, ops.None{})
	rows, wanted := []permissionRow{}, r.wanted("role")
	for _, role := range roles {
		if wanted(role.Name) {
			rows = append(rows, nacos.Each(role.Permissions, func(p auth.Permission) permissionRow { return permissionRow{role.Name, p.Resource, p.Action} })...)
		}
	}
	return rows, err
}

func listPermissions(r *request) (any, error) {
	if r.dialect == v1 && r.has("resource") {
		return hasPermission(r)
	}
	p := r.paging(100)
	rows, err := r.permissions()
	return pageOf(p, rows), err
}

// hasPermission answers in the newer envelope, in v1 too.
func hasPermission(r *request) (any, error) {
	row := r.permission()
	rows, err := r.permissions()
	return v3.success(slices.Contains(rows, row)), err
}

func addPermission(r *request) (any, error) {
	err := change(r, ops.Grant, ops.RolePermission(r.permission()))
	return r.rest("", "add permission ok!"), badArgument(err)
}

func deletePermission(r *request) (any, error) {
	err := change(r, ops.Revoke, ops.RolePermission(r.permission()))
	return r.rest("", "delete permission ok!"), unlessAbsent(err)
}
