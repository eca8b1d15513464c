package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/console"
)

// visit asks for a route with a form that suits every route.
func visit(v *visitor, route console.Route, params url.Values, archive string) answer {
	if route.Method == http.MethodGet {
		return v.get(target(route, params))
	}
	return v.post(target(route, params), form("content", "a: 1", "archive:a.zip", archive, "name", "x"))
}

func TestEveryRouteKeepsItsRule(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"on", "observe"} {
		s := start(t, mode)
		params := s.furnish()
		s.addUser("reader", "*", auth.Read)
		s.addUser("writer", "*", auth.ReadWrite)
		archive := s.login(auth.FirstAdmin).get("/configs/export").body
		stranger, reader, writer := s.stranger(), s.login("reader"), s.login("writer")
		for _, route := range routes() {
			if route.Access == ops.Public {
				continue
			}
			got := visit(stranger, route, params, archive)
			if route.Method == http.MethodGet {
				assert.Regexp(t, `^/nacos/login\?next=`, got.header.Get("Location"), "%s %v", mode, route)
			} else {
				assert.Equal(t, http.StatusUnauthorized, got.status, "%s %v", mode, route)
			}
			if route.Access == ops.Write || route.Access == ops.Admin {
				got := visit(reader, route, params, archive)
				assert.Equal(t, http.StatusForbidden, got.status, "%s %v: %s", mode, route, got.body)
			}
			if route.Access == ops.Admin {
				assert.Equal(t, http.StatusForbidden, visit(writer, route, params, archive).status, "%s %v", mode, route)
			}
		}
	}
}

func TestNoPageShowsAnotherTeamsData(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	params := s.furnish()
	outsider := s.login(markup)
	for _, route := range routes() {
		if route.Method != http.MethodGet {
			continue
		}
		got := outsider.get(target(route, params))
		if route.Access == ops.Read {
			assert.Equal(t, http.StatusForbidden, got.status, route)
		}
		assert.NotContains(t, got.body, secret, route)
		assert.NotRegexp(t, `orders|limits\.yaml|manifest\.json</|127\.0\.0\.3:1`, strings.ReplaceAll(outsider.get(route.Path).body, `placeholder="orders`, ""), route)
	}
	assert.NotContains(t, outsider.get("/configs?content=hush").body, "orders")
	assert.NotContains(t, outsider.get("/services?q=127.0.0.3").body, "orders")
	assert.NotContains(t, outsider.get("/explain?address=127.0.0.3").body, "orders")
}

func TestEveryChangeIsRefusedAcrossSites(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"on", "observe", "off", "auto"} {
		s := start(t, mode)
		v := s.stranger()
		if mode == "on" || mode == "observe" {
			v = s.login(auth.FirstAdmin)
		}
		foreign := []*visitor{
			v.with("Origin", "http://elsewhere.example"), v.with("Origin", "null"), v.with("Sec-Fetch-Site", "same-site"),
			v.with("Sec-Fetch-Site", "cross-site", "Console-Script", "1"),
		}
		for _, route := range routes() {
			for _, other := range foreign {
				if route.Method == http.MethodPost {
					assert.Equal(t, http.StatusForbidden, other.post(route.Path, nil).status, "%s %v %v", mode, route, other.header)
				}
			}
		}
		preflight := foreign[0].with("Access-Control-Request-Headers", "console-script").send(http.MethodOptions, "/namespaces", "", nil)
		assert.Empty(t, preflight.header.Get("Access-Control-Allow-Origin"))
		v.with("Origin", s.URL()).do("/namespaces", form("name", "own"))

		// A proxy that rewrites Host looks like a rebound name, which only an open laptop must fear.
		proxied := v.with("Origin", "http://console.example", "Host", "upstream", "Console-Script", "1").post("/namespaces", form("name", "proxied"))
		assert.Equal(t, map[bool]int{true: http.StatusForbidden, false: http.StatusNoContent}[mode == "auto"], proxied.status, mode)
	}
}

func TestEveryPageRendersInBothLanguagesWithMarkupAsText(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	params := s.furnish()
	admin := s.login(auth.FirstAdmin)
	for _, lang := range []string{"en", "zh-CN"} {
		for _, route := range routes() {
			if route.Method != http.MethodGet || route.Path == sso.LoginPath || route.Path == sso.CallbackPath { // Those only redirect.
				continue
			}
			got := admin.with("Accept-Language", "fr, "+lang+";q=0.8").get(target(route, params))
			require.Equal(t, http.StatusOK, got.status, "%v: %s", route, got.body)
			assert.Contains(t, got.header.Get("Content-Security-Policy"), "default-src 'none'")
			assert.Equal(t, "nosniff", got.header.Get("X-Content-Type-Options"))
			if strings.HasPrefix(got.header.Get("Content-Disposition"), "attachment") {
				assert.Equal(t, "application/octet-stream", got.header.Get("Content-Type"))
				continue
			}
			assert.Contains(t, got.body, `<html lang="`+lang+`"`)
			assert.NotRegexp(t, `\{\w\}|%!|ZgotmplZ`, got.body, route)
			assertNothingInlineOrForeign(t, admin, got.body)
		}
	}
	assert.Contains(t, admin.get("/services").body, "orders&lt;img src=x")
}

func assertNothingInlineOrForeign(t *testing.T, v *visitor, body string) {
	page, err := html.Parse(strings.NewReader(body))
	require.NoError(t, err)
	for element := range page.Descendants() {
		if element.Type == html.ElementNode && (element.Data == "script" || element.Data == "style") {
			assert.Nil(t, element.FirstChild, "an inline %s", element.Data)
		}
		for _, a := range element.Attr {
			assert.NotRegexp(t, `^(style|on[a-z]+)$`, a.Key)
			if a.Key == "src" || a.Key == "href" || a.Key == "action" || a.Key == "formaction" {
				assert.Regexp(t, `^(/nacos/|#)`, a.Val)
				path, _, _ := strings.Cut(strings.TrimPrefix(a.Val, "/nacos"), "?")
				if !slices.ContainsFunc(routes(), func(r console.Route) bool { return r.Path == path }) && path != "#main" {
					assert.Equal(t, http.StatusOK, v.get(path).status, path)
				}
			}
		}
	}
}

func TestListsArePaged(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	for i := range 120 {
		s.register(catalog.ServiceKey{Namespace: fmt.Sprint("ns", i%2), Name: fmt.Sprintf("Svc-%03d", i)}, "127.0.0.2")
	}
	v := s.stranger()
	rows := func(path string) int { return strings.Count(v.get(path).body, "<tr data-key") }
	assert.Equal(t, []int{50, 20, 0, 50}, []int{rows("/services"), rows("/services?page=3"), rows("/services?page=99999999999"), rows("/services?page=-1")})
	assert.Equal(t, []int{10, 5, 10}, []int{rows("/services?q=svc-11"), rows("/services?q=*svc-11*&ns=ns1"), rows("/services?q=127.0.0.2:1&ns=ns0&page=2")})
	assert.Contains(t, v.get("/services?q=svc&page=2").body, `href="/nacos/services?page=3&amp;q=svc"`)
	assert.Equal(t, 50, rows("/timeline?page=2"))
}
