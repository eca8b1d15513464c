package cli_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestRemovalsShowTheirPlanAndRefuseAStaleOne(t *testing.T) {
	n := nodetest.Start(t)
	succeed(t, n, "namespace", "create", "shop")
	mustPutConfig(t, n, "cart", "1", "-n", "shop")
	succeed(t, n, "role", "grant", "carters", "shop:CART:*", "rw")
	succeed(t, n, "role", "grant", "carters", "sho*:*:*", "r")
	for _, command := range [][]string{{"namespace", "delete", "shop", "--contents", "delete"}, {"role", "delete", "carters"}} {
		require.Contains(t, succeed(t, n, append(command, "--dry-run")...), "carters")
		shown := decode[ops.Planned](t, n, append(command, "--dry-run")...).Plan
		succeed(t, n, "role", "grant", "carters", "shop:"+command[0]+":*", "r")
		requireRefusal(t, against(t, n, append(command, "--plan", shown.ID)...), "review it again")
		require.Contains(t, succeed(t, n, "role", "list"), "sho*:*:*")
		succeed(t, n, append(command, "--plan", decode[ops.Planned](t, n, append(command, "--dry-run")...).Plan.ID)...)
		require.NotContains(t, succeed(t, n, "role", "list"), "shop:")
	}
	require.Contains(t, succeed(t, n, "cluster", "remove", n.HTTPAddress(), "--dry-run"), "1 in conflict")
}

func TestOnlyNacosTakesASharedNameOrAMisspeltRole(t *testing.T) {
	n := nodetest.Start(t)
	succeed(t, n, "namespace", "create", "a", "--name", "Shop")
	requireRefusal(t, against(t, n, "namespace", "create", "b", "--name", "Shop"), "choose another name")
	callNacos(t, n, http.MethodPost, "/console/namespaces", url.Values{"customNamespaceId": {"b"}, "namespaceName": {"Shop"}})
	succeed(t, n, "namespace", "update", "b", "--description", "keeps its name")
	require.Len(t, decode[[]config.NamespaceInfo](t, n, "namespace", "list"), 3)

	callNacos(t, n, http.MethodPost, "/auth/users", url.Values{"username": {"cart"}, "password": {"cart-secret"}})
	succeed(t, n, "role", "give", "carters", "cart")
	requireRefusal(t, against(t, n, "role", "give", "cartres", "cart"), `did you mean "carters"`)
	callNacos(t, n, http.MethodPost, "/auth/roles", url.Values{"username": {"cart"}, "role": {"cartres"}})
	require.Equal(t, 2, strings.Count(succeed(t, n, "role", "list"), " cart\n"))
}

func TestKeepingTheContentsKeepsTheRightsOfANamespaceThatIsEmptyJustNow(t *testing.T) {
	n := nodetest.Start(t)
	succeed(t, n, "namespace", "create", "jobs")
	succeed(t, n, "role", "grant", "workers", "jobs:*:*", "rw")
	succeed(t, n, "namespace", "delete", "jobs", "--contents", "keep")
	require.NotContains(t, succeed(t, n, "namespace", "list"), "jobs")
	require.Contains(t, succeed(t, n, "role", "list"), "jobs:*:*")
}
