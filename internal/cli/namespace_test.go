package cli_test

import (
	"net/http"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

// callNacos calls Nacos's HTTP API, which needs no namespace to be created.
func callNacos(t *testing.T, n *nodetest.Node, method, path string, params url.Values) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, n.URL()+"/nacos/v1"+path+"?"+params.Encode(), nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
}

func persistentIn(namespace string) url.Values {
	return url.Values{"namespaceId": {namespace}, "serviceName": {"orders"}, "ip": {"127.0.0.2"}, "port": {"1"}, "ephemeral": {"false"}}
}

func TestAMisspeltNamespaceIsRefused(t *testing.T) {
	n := nodetest.Start(t)
	succeed(t, n, "namespace", "create", "prod")
	succeed(t, n, "namespace", "create", "7f3a", "--name", "Staging")
	mustPutConfig(t, n, "cart", "1")
	archive := filepath.Join(t.TempDir(), "a.zip")
	succeed(t, n, "config", "export", archive)
	dir := directoryOf(t, "cart", "1")
	for _, command := range [][]string{{"apply", dir}, {"apply", dir, "--dry-run"}, {"put", "cart", filepath.Join(dir, "cart")}, {"import", archive}} {
		requireRefusal(t, against(t, n, append([]string{"config"}, append(command, "-n", "prdo")...)...), `did you mean "prod"`)
	}
	requireRefusal(t, putConfig(t, n, "cart", "1", "-n", "staging"), `did you mean "7f3a"`)
	requireRefusal(t, putConfig(t, n, "cart", "1", "-n", "other"), "rollcall namespace create")
	require.NotContains(t, succeed(t, n, "namespace", "list"), "prdo")
}

func TestANamespaceThatHoldsSomethingIsListed(t *testing.T) {
	n := nodetest.Start(t)
	callNacos(t, n, "POST", "/cs/configs", url.Values{"tenant": {"by-config"}, "group": {"G"}, "dataId": {"a"}, "content": {"1"}})
	callNacos(t, n, "POST", "/ns/instance", persistentIn("by-service"))
	require.Regexp(t, `(?s)by-config .* 1 +0 .*not created.*by-service .* 0 +1 `, succeed(t, n, "namespace", "list"))
	mustPutConfig(t, n, "b", "1", "-n", "by-config")
	mustPutConfig(t, n, "b", "1", "-n", "by-service")

	succeed(t, n, "namespace", "update", "by-config", "--description", "ours")
	require.Regexp(t, `by-config .* ours\n`, succeed(t, n, "namespace", "list"))
}

func TestAFullNamespaceIsDeletedOnlyWithAWordOnItsContents(t *testing.T) {
	n := nodetest.Start(t)
	succeed(t, n, "namespace", "create", "shop")
	mustPutConfig(t, n, "cart", "1", "-n", "shop")
	mustPutConfig(t, n, "staged", "1", "-n", "shop", "--percent", "10")
	callNacos(t, n, "POST", "/ns/instance", persistentIn("shop"))
	requireRefusal(t, against(t, n, "namespace", "delete", "shop"), "configs: 2, services: 1")
	requireRefusal(t, against(t, n, "namespace", "delete", "shop", "--contents", "delete"), "orders")
	require.Equal(t, "1", succeed(t, n, "config", "get", "cart", "-n", "shop"))

	succeed(t, n, "namespace", "delete", "shop", "--contents", "keep")
	require.Regexp(t, `shop .*not created`, succeed(t, n, "namespace", "list"))

	callNacos(t, n, "DELETE", "/ns/instance", persistentIn("shop"))
	succeed(t, n, "namespace", "delete", "shop", "--contents", "delete")
	require.NotContains(t, succeed(t, n, "namespace", "list"), "shop")
	requireRefusal(t, against(t, n, "namespace", "delete", "shop"), "does not exist")
	succeed(t, n, "config", "restore", "cart", "-n", "shop")
}
