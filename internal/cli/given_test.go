package cli_test

import (
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestWhateverShowsAServiceShowsWhatCallersAreGiven(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	ask := func(method, path string, query url.Values) string {
		request, err := http.NewRequestWithContext(t.Context(), method, n.URL()+path+"?"+query.Encode(), nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
		return string(body)
	}
	register := func(ip, cluster, healthy string) {
		ask(http.MethodPost, "/nacos/v1/ns/instance", url.Values{
			"serviceName": {"db"}, "ip": {ip}, "port": {"1"}, "clusterName": {cluster}, "ephemeral": {"false"}, "healthy": {healthy},
		})
	}
	register("127.0.0.2", "A", "false") // Their ports refuse, so they stay so.
	register("127.0.0.3", "A", "false")
	ask(http.MethodPut, "/nacos/v1/ns/service", url.Values{"serviceName": {"db"}, "protectThreshold": {"0.2"}})
	require.NotContains(t, ask(http.MethodGet, "/nacos/v1/ns/instance/list", url.Values{"serviceName": {"db"}}), `"healthy":false`)

	for _, command := range []string{"service show db", "explain db"} {
		shows(t, n, command, "Callers are given all 2 as healthy, although 2 are not", "protect threshold of 0.2")
	}
	shows(t, n, "service list", "db", "2 (protect threshold)")
	db := url.Values{"service": {"db"}}
	for path, query := range map[string]url.Values{"/api/v1/services": nil, "/api/v1/services/show": db, "/api/v1/explain": db} {
		require.Contains(t, ask(http.MethodGet, path, query), `"given":{"listed":2,"unhealthy":2,"asHealthy":2,"protected":true,"protectThreshold":0.2}`)
	}

	ask(http.MethodPut, "/nacos/v1/ns/cluster", url.Values{
		"serviceName": {"db"}, "clusterName": {"B"}, "checkPort": {"1"}, "useInstancePort4Check": {"true"}, "healthChecker": {`{"type":"NONE"}`},
	})
	register("127.0.0.4", "B", "true")
	shows(t, n, "service show db", "Callers are given 1 as healthy")
	shows(t, n, "service show db", "only for the cluster A", "protect threshold")
}
