// Package migratetest makes the servers of a migration inside a test.
package migratetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/node"
)

// Client returns the client of the server at a URL.
func Client(t testing.TB, address string) *nacosclient.Client {
	t.Helper()
	client, err := nacosclient.New(nacosclient.Options{URLs: address})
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
	// Nacos lists its clients from 2.2 on, and has no v1 from 3.2 on.
	listsClients, keepsV1 := version >= "2.2", version < "3.2"
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path, query := strings.TrimPrefix(r.URL.Path, "/nacos"), r.URL.Query()
		// Of v1's configs, Nacos 3 keeps only what SDKs use.
		kept := keepsV1 && path == "/v1/cs/configs" && !query.Has("search") && !query.Has("show") && !query.Has("beta")
		switch see(r); {
		case !keepsV1 && strings.HasPrefix(path, "/v1/"), !listsClients && strings.HasPrefix(path, "/v2/ns/client"):
			http.NotFound(w, r)
		case strings.HasPrefix(path, "/api/") || strings.HasPrefix(path, "/v3/") != v3 && !kept:
			w.WriteHeader(http.StatusGone)
		case strings.HasSuffix(path, "/state"):
			fmt.Fprintf(w, `{"version":%q}`, version)
		case path == "/v1/ns/service/names":
			searchServices(t, w, rollcall)
		case !v3 && path == "/v1/cs/configs" && query.Get("tenant") == "public": // That is another namespace than "" there.
			fmt.Fprint(w, `{"totalCount":0,"pageItems":[]}`)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	return front.URL
}

// searchServices answers a search of all namespaces that matches nothing.
func searchServices(t testing.TB, w io.Writer, rollcall string) {
	snapshot, err := Client(t, rollcall).Snapshot(t.Context())
	found := map[string][]string{}
	for _, service := range snapshot.Services {
		found[service.Key.Namespace] = []string{}
	}
	assert.NoError(t, cmp.Or(err, json.NewEncoder(w).Encode(map[string]any{"services": found, "count": 0})))
}

// Without returns the URL of a front that lacks the paths which contain part.
func Without(t testing.TB, address, part string) string {
	t.Helper()
	target, err := url.Parse(address)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, part) {
			http.Error(w, "not passed on", http.StatusNotImplemented)
			return
		}
		proxy.ServeHTTP(w, r)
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
