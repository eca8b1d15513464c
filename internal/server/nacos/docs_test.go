package nacos_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/httpapi"
)

var update = flag.Bool("update", false, "rewrite the endpoint tables in docs/compatibility.md")

// TestDocsListEveryEndpoint also calls each one, without parameters: none may
// panic, and those that say "not supported" are listed so.
func TestDocsListEveryEndpoint(t *testing.T) {
	s := start(t)
	byPath := map[string][]string{}
	for _, route := range httpapi.Routes() {
		require.NotEmpty(t, route.Access, "%s declares no rule", route)
		a := s.send(cmp.Or(route.Method, "GET")+" "+route.Path+"?"+route.When, "")
		require.NotContains(t, a.body, "internal error", "%s", route)
		require.NotContains(t, a.body, "no such api", "%s", route)
		method, rule := cmp.Or(route.Method, "any"), string(route.Access)
		if route.When != "" {
			method += " `?" + route.When + "`"
		}
		if a.status == http.StatusNotImplemented {
			rule = "not supported"
		}
		byPath[route.Path] = append(byPath[route.Path], fmt.Sprintf("%s (%s)", method, rule))
	}

	var tables strings.Builder
	tables.WriteString("\n| gRPC request | Access |\n|---|---|\n")
	for _, route := range grpcapi.Routes() {
		fmt.Fprintf(&tables, "| `%s` | %s |\n", route.Type, route.Access)
	}
	tables.WriteString("\n| HTTP path | Methods and access |\n|---|---|\n")
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		fmt.Fprintf(&tables, "| `%s` | %s |\n", path, strings.Join(byPath[path], ", "))
	}

	const page, marker = "../../../docs/compatibility.md", "<!-- The rest is written by: go test ./internal/server/nacos -run Docs -update -->\n"
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	prose, listed, found := strings.Cut(string(text), marker)
	require.True(t, found)
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(prose+marker+tables.String()), 0o644))
		return
	}
	require.Equal(t, tables.String(), listed, "run: go test ./internal/server/nacos -run Docs -update")
}
