package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

const sessionCookie = "rollcall_session"

func TestASessionWorksOnEveryNodeAndALogoutEndsItThere(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3, withAuth("on"))
	first, second := siteOf(t, nodes[0]).login(auth.FirstAdmin), siteOf(t, nodes[0]).login(auth.FirstAdmin)
	copied := first.with()
	copied.base = nodes[1].URL() + "/nacos"
	require.Contains(t, copied.get("/cluster").body, "Links and round trips")
	require.Equal(t, http.StatusOK, copied.get("/").status)

	first.do("/logout", nil)
	assert.Negative(t, first.cookies[sessionCookie].MaxAge)
	require.Eventually(t, func() bool { return copied.get("/").status == http.StatusSeeOther }, time.Minute, 10*time.Millisecond)
	assert.Equal(t, http.StatusOK, second.get("/").status, "another session of the user goes on")
}

func TestANewPasswordEndsTheOtherSessions(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	changer, other := s.login(auth.FirstAdmin), s.login(auth.FirstAdmin)
	assert.Equal(t, http.StatusBadRequest, changer.post("/account", form("current", "wrong", "password", "the new one", "again", "the new one")).status)
	assert.Equal(t, http.StatusBadRequest, changer.post("/account", form("current", password, "password", "new", "again", "nwe")).status)
	changer.do("/account", form("current", password, "password", "the new one", "again", "the new one"))
	assert.Equal(t, http.StatusOK, changer.get("/").status)
	assert.Equal(t, http.StatusUnauthorized, other.with("Console-Script", "1").get("/").status)
}

func TestTheCookieIsForTheConsoleAlone(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	v := s.login(auth.FirstAdmin)
	cookie := v.cookies[sessionCookie]
	assert.Equal(t, []any{true, false, http.SameSiteLaxMode, "/nacos/"}, []any{cookie.HttpOnly, cookie.Secure, cookie.SameSite, cookie.Path})
	assert.Equal(t, http.StatusForbidden, v.get("/v1/cs/configs?dataId=a&group=b").status, "the API, which other sites can call, takes no cookie")

	behindTLS := s.stranger().with("Origin", "https://console.example", "Sec-Fetch-Site", "same-origin")
	behindTLS.do("/login", form("username", auth.FirstAdmin, "password", password))
	assert.True(t, behindTLS.cookies[sessionCookie].Secure)
}

func TestTheConsoleFollowsTheContextPathAndLeadsNowhereElse(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/", "/ops/registry"} {
		s := start(t, "on", func(s *node.Settings) { s.ContextPath = path })
		v, prefix := s.login(auth.FirstAdmin), strings.TrimSuffix(path, "/")
		assert.Contains(t, v.get("/").body, `src="`+prefix+`/assets/main.js"`)
		assert.Equal(t, http.StatusOK, v.get("/assets/main.js").status)
		for next, want := range map[string]string{
			"/configs?ns=a": "/configs?ns=a", "//elsewhere.example/x": "/x", "https://elsewhere.example": "/", `/\elsewhere.example`: "/%5Celsewhere.example",
			"/\t/elsewhere.example": "/", "/../../x": "/x", "/%2f/elsewhere.example": "/elsewhere.example",
		} {
			assert.Equal(t, prefix+want, v.post("/preferences", form("next", next)).header.Get("Location"), next)
		}
		if v.base = s.URL(); prefix != "" {
			assert.Equal(t, prefix+"/", v.get("/").header.Get("Location"))
		}
	}
}
