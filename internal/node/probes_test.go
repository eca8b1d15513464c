package node_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestProbesForNacosWorkAndHeadFollowsGet(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, func(s *node.Settings) { s.Auth = "on" })
	ask := func(method, path string) (status int, final string) {
		request, err := http.NewRequestWithContext(t.Context(), method, n.URL()+path, nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode, response.Request.URL.String()
	}
	for path, want := range map[string]int{
		"/": 200, "/nacos": 200, "/nacos/": 200, "/nacos/index.html": 200, "/nacos/services": 200,
		"/nacos/actuator/health": 200, "/nacos/actuator/health/": 200, "/nacos/actuator/health/liveness": 200, "/nacos/actuator/health/readiness": 200,
		"/nacos/v1/console/health/liveness": 200, "/nacos/v2/console/health/readiness": 200, "/nacos/v1/ns/operator/metrics": 200,
		"/nacos/actuator/health/other": 404, "/nacos/v1/cs/configs?dataId=a&group=G": 403, "/api/v1/users": 401, "/metrics": 401,
	} {
		status, final := ask(http.MethodGet, path)
		require.Equal(t, want, status, path)
		headStatus, headFinal := ask(http.MethodHead, path)
		require.Equal(t, want, headStatus, "HEAD %s", path)
		require.Equal(t, final, headFinal)
	}
}
