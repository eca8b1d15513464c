package console_test

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// hidden returns the value of a hidden field of a page.
func (v *visitor) hidden(path, name string) string {
	v.t.Helper()
	found := regexp.MustCompile(`type="hidden" name="` + name + `" value="(\w+)"`).FindStringSubmatch(v.get(path).body)
	require.NotNil(v.t, found, "%s has no %s", path, name)
	return found[1]
}

func (v *visitor) refused(path string, values url.Values, why string) {
	v.t.Helper()
	got := v.post(path, values)
	assert.GreaterOrEqual(v.t, got.status, http.StatusBadRequest, path)
	assert.Contains(v.t, got.body, why, path)
}

func TestMistakesAboutRolesAndNamespacesAreNotSaved(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	s.addUser("carters", "shop:*:*", auth.Read)
	v := s.login(auth.FirstAdmin)
	before, err := ops.ListRoles.Do(t.Context(), s.Ops(), s.admin, ops.None{})
	require.NoError(t, err)
	v.refused("/user/bind?user=nacos", form("role", "cartres"), "did you mean &#34;carters&#34;")
	v.refused("/user/bind?user=nacos", form("role", "unheard-of"), "there is no role")
	v.refused("/roles", form("role", "carters", "ns", "*", "right", "rw"), "exists already")
	v.refused("/role/grant?role=deleted", form("ns", "*", "right", "rw"), "there is no role")
	after, err := ops.ListRoles.Do(t.Context(), s.Ops(), s.admin, ops.None{})
	require.NoError(t, err)
	assert.Equal(t, before, after)

	v.do("/namespaces", form("ns", "a", "name", "Shop"))
	v.do("/namespaces", form("ns", "b", "name", "Other"))
	v.refused("/namespaces", form("name", "shop"), "choose another name")
	v.refused("/namespaces", form("name", "public"), "choose another name")
	v.refused("/namespace?ns=b", form("name", "Shop"), "choose another name")

	v.refused("/user/password?user=nacos", form("password", "the new one", "again", "the new one"), "The current password is wrong")
	v.do("/user/password?user=nacos", form("current", password, "password", "the new one", "again", "the new one"))
}

func TestAStaleFormAboutAccessChangesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	s.addUser("cart", "shop:*:*", auth.Read)
	v := s.login(auth.FirstAdmin)
	v.do("/namespaces", form("ns", "shop", "name", "Shop"))

	opened := v.hidden("/namespace?ns=shop", "version")
	v.do("/namespace?ns=shop", form("version", opened, "name", "Shop", "description", "theirs"))
	v.refused("/namespace?ns=shop", form("version", opened, "name", "Store"), "someone has changed")
	assert.Contains(t, v.get("/namespaces").body, "theirs")

	opened, deleting := v.hidden("/user?user=cart", "version"), v.hidden("/user/delete?user=cart", "version")
	v.do("/user/password?user=cart", form("version", opened, "password", "their choice", "again", "their choice"))
	v.refused("/user/password?user=cart", form("version", opened, "password", "my own choice", "again", "my own choice"), "someone has changed")
	v.refused("/user/delete?user=cart", form("version", deleting), "someone has changed")

	for _, path := range []string{"/role/delete?role=cart", "/namespace/delete?ns=shop"} {
		shown := v.hidden(path, "plan")
		v.do("/role/grant?role=cart", form("ns", "shop", "group", "G"+shown, "right", "w"))
		again := v.post(path, form("plan", shown))
		assert.Contains(t, again.body, `id="moved"`, path)
		assert.Contains(t, again.body, "shop:G"+shown, path)
	}
	v.do("/namespace/delete?ns=shop", form("plan", v.hidden("/namespace/delete?ns=shop", "plan")))
	assert.NotContains(t, v.get("/role?role=cart").body, "shop:")
}
