package api_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/api"
)

// send makes a request such as "GET /timeline", with a JSON body if one is given.
func send(t *testing.T, n *nodetest.Node, route, body string) (status int, answer string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, n.URL()+api.Prefix+path, strings.NewReader(body))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func TestTheDocumentHasEveryRouteWithItsRule(t *testing.T) {
	n := nodetest.Start(t)
	status, text := send(t, n, "GET /openapi.json", "")
	require.Equal(t, http.StatusOK, status)
	var document struct {
		Paths map[string]map[string]struct {
			Summary string
			Access  ops.Access `json:"x-access"`
		}
	}
	require.NoError(t, json.Unmarshal([]byte(text), &document))
	routes := api.New(n.Ops(), nil).Routes()
	require.NotEmpty(t, routes)
	for _, route := range routes {
		method, path, _ := strings.Cut(route.Route, " ")
		operation := document.Paths[api.Prefix+path][strings.ToLower(method)]
		require.Equal(t, route.Access, operation.Access, route.Route)
		require.NotEmpty(t, operation.Summary, route.Route)
	}
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	n := nodetest.Start(t)
	for route, want := range map[string]string{
		"GET /timeline?limit=1000000": `"type":"urn:rollcall:invalid"`,
		"GET /timeline?since=never":   "query.since",
		"GET /timeline?servise=a":     "query.servise",
	} {
		status, text := send(t, n, route, "")
		require.Equal(t, 4, status/100, route)
		require.Contains(t, text, want)
	}
}
