package nacos_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const adminLogin = "username=nacos&password=admin-secret"

func authOn(s *node.Settings) { s.Auth, s.AdminPassword = "on", "admin-secret" }

func (s server) token(line, form string) string {
	s.t.Helper()
	a := s.send(line, form)
	require.Equal(s.t, http.StatusOK, a.status, a.body)
	var login struct{ AccessToken string }
	require.NoError(s.t, json.Unmarshal([]byte(a.body), &login))
	require.Equal(s.t, "Bearer "+login.AccessToken, a.header.Get("Authorization"))
	require.Contains(s.t, a.body, `"tokenTtl":`)
	return login.AccessToken
}

func TestEveryLoginPathAndWayOfPassingCredentials(t *testing.T) {
	s := start(t, authOn)
	require.Contains(t, s.ok("POST /v1/auth/login?"+adminLogin), `"tokenTtl":18000,"globalAdmin":true,"username":"nacos"}`)
	s.token("POST /v1/auth/users/login", adminLogin)
	token := s.token("POST /v3/auth/user/login?username=nacos", "password=admin-secret")
	s.fails(http.StatusForbidden, "user not found!", "POST /v3/auth/user/login?username=nacos&password=nacos")
	s.fails(http.StatusForbidden, "user not found!", "POST /v1/auth/login?username=nobody&password=nacos")

	const list = "GET /v1/ns/instance/list?serviceName=cart"
	s.ok(list + "&accessToken=" + token)
	s.ok(list + "&" + adminLogin)
	for _, headers := range [][]string{
		{"Authorization", "Bearer " + token}, {"accessToken", token}, {"username", "nacos", "password", "admin-secret"},
	} {
		require.Equal(t, http.StatusOK, s.send(list, "", headers...).status, headers[0])
		named := map[string]string{}
		for i := 0; i < len(headers); i += 2 {
			named[headers[i]] = headers[i+1]
		}
		_, err := s.dial(nacostest.Options{Headers: named}).Query(t.Context(), "cart")
		require.NoError(t, err, headers[0])
	}
	s.fails(http.StatusForbidden, "user not found!", list)
	s.fails(http.StatusForbidden, "token invalid!", list+"&accessToken="+token[:len(token)-2])
	_, err := s.dial(nacostest.Options{}).Query(t.Context(), "cart")
	require.Equal(t, wire.CodeForbidden, wire.ErrorCode(err))
}

func TestUsersRolesAndPermissionsAsInNacos(t *testing.T) {
	for version, p := range map[string]struct{ users, roles, permissions, list string }{
		"v1": {"/v1/auth/users", "/v1/auth/roles", "/v1/auth/permissions", ""},
		"v3": {"/v3/auth/user", "/v3/auth/role", "/v3/auth/permission", "/list"},
	} {
		t.Run(version, func(t *testing.T) {
			s := start(t, authOn)
			admin := "?accessToken=" + s.token("POST /v1/auth/login", adminLogin)
			const page, grant = "&pageNo=1&pageSize=9&search=", "&role=carters&resource=:*:*&action=r"
			const read = "GET /v1/ns/instance/list?serviceName=a&username=cart&password="
			require.Contains(t, s.ok("POST "+p.users+"/admin", "password", "mine"), `"code":409`)

			created := s.send("POST "+p.users, "username=cart&password=first-secret", "username", "nacos", "password", "admin-secret")
			require.Contains(t, created.body, `"data":"create user ok!"`)
			s.fails(http.StatusBadRequest, "user 'cart' already exist!", "POST "+p.users+admin, "username", "cart", "password", "x")
			require.Contains(t, s.ok("GET "+p.users+p.list+admin+page+"blur&username=*ar*"), `"pageItems":[{"username":"cart","password":""}]`)
			require.Contains(t, s.ok("GET "+p.users+"/search"+admin+"&username=aco"), `["nacos"]`)
			s.fails(http.StatusForbidden, "authorization failed!", read+"first-secret")

			s.ok("POST " + p.roles + admin + "&role=carters&username=cart")
			s.fails(http.StatusBadRequest, "not permitted", "POST "+p.roles+admin+"&role=ROLE_ADMIN&username=cart")
			s.ok("POST " + p.permissions + admin + grant)
			require.Contains(t, s.ok("GET "+p.roles+p.list+admin+page+"accurate&username=cart"), `[{"role":"carters","username":"cart"}]`)
			require.Contains(t, s.ok("GET "+p.permissions+p.list+admin+page+"accurate"), `[{"role":"carters","resource":":*:*","action":"r"}]`)
			require.Contains(t, s.ok("GET "+p.permissions+admin+grant), `"data":true`)
			s.ok(read + "first-secret")

			s.ok("PUT "+p.users, "username", "cart", "password", "first-secret", "newPassword", "second-secret")
			s.fails(http.StatusForbidden, "user not found!", read+"first-secret")
			s.ok(read + "second-secret")
			s.ok("DELETE " + p.permissions + admin + grant)
			s.fails(http.StatusForbidden, "authorization failed!", read+"second-secret")
			s.ok("DELETE " + p.roles + admin + "&role=carters")
			s.ok("DELETE " + p.users + admin + "&username=cart")
			s.fails(http.StatusBadRequest, "cannot delete admin", "DELETE "+p.users+admin+"&username=nacos")
		})
	}
}

func TestOpenServerAcceptsAnyLogin(t *testing.T) {
	s := start(t)
	s.ok("GET /v1/ns/instance/list?serviceName=a&accessToken=" + s.token("POST /v1/auth/users/login", "username=nacos&password=nacos"))
}

func TestAFailedLoginHasAReasonThatHidesWhetherTheUserExists(t *testing.T) {
	s := start(t, authOn)
	for _, user := range []string{"nacos", "nobody"} {
		got := s.send("POST /v1/auth/login", "password=stale&username="+user)
		require.Equal(t, "wrong user name or password", got.header.Get("Rollcall-Reason"))
	}
}

func TestTheReasonForARefusalStaysTextInItsHeader(t *testing.T) {
	got := start(t).send("POST /v1/ns/instance?serviceName=cart&ip=127.0.0.2&port=80&metadata=%E5%9D%8F%0D%0ASet-Cookie:x", "")
	require.Equal(t, `metadata format incorrect:\u574f\r\nSet-Cookie:x`, got.header.Get("Rollcall-Reason"))
	require.Empty(t, got.header.Get("Set-Cookie"))
}
