// Package sidetest makes the sides of a migration inside a test.
package sidetest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/migrate/side"
	"github.com/rollcall-registry/rollcall/internal/node"
)

// Client returns the client of the server at a URL.
func Client(t testing.TB, address string) *side.Client {
	t.Helper()
	client, err := side.New(side.Options{URLs: address})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// AsNacos returns the URL of a front that makes a Rollcall pass for a version
// of Nacos, so that clients use that version's API and none of Rollcall's own.
// see is shown each request.
func AsNacos(t testing.TB, rollcall, version string, see func(*http.Request)) string {
	t.Helper()
	target, err := url.Parse(rollcall)
	require.NoError(t, err)
	proxy, v3 := httputil.NewSingleHostReverseProxy(target), strings.HasPrefix(version, "3.")
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path, query := strings.TrimPrefix(r.URL.Path, "/nacos"), r.URL.Query()
		// Of v1's configs, Nacos 3 keeps only what SDKs use.
		kept := path == "/v1/cs/configs" && !query.Has("search") && !query.Has("show") && !query.Has("beta")
		switch see(r); {
		case strings.HasPrefix(path, "/api/") || strings.HasPrefix(path, "/v3/") != v3 && !kept:
			w.WriteHeader(http.StatusGone)
		case strings.HasSuffix(path, "/state"):
			fmt.Fprintf(w, `{"version":%q}`, version)
		case !v3 && path == "/v1/cs/configs" && query.Get("tenant") == "public": // That is another namespace than "" there.
			fmt.Fprint(w, `{"totalCount":0,"pageItems":[]}`)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	return front.URL
}

// Call makes one call of Nacos's API that must succeed, with parameters in pairs
// of name and value, and returns the answer.
func Call(t testing.TB, address, route string, pairs ...string) string {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	req, err := http.NewRequestWithContext(t.Context(), method, address+"/nacos"+path+"?"+query.Encode(), nil)
	require.NoError(t, err)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, resp.StatusCode, "%s: %s", route, body)
	return string(body)
}

// Open lets a node serve callers without a login behind a front, as Nacos does.
func Open(s *node.Settings) { s.Auth = "off" }
