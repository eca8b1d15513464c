package cli_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestDrainExitsZeroOnlyWithProof(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3)
	leaving, _ := provide(t, nodes[0])
	last, _ := provide(t, nodes[0])
	consume(t, nodes[1], "127.0.0.7", false)
	require.Contains(t, succeed(t, nodes[0], "drain", "orders", leaving), "1 acknowledged")
	refused := against(t, nodes[0], "drain", last)
	require.Equal(t, 1, refused.code)
	require.Contains(t, refused.err, "last healthy instance")

	consume(t, nodes[2], "127.0.0.8", true)
	unproven := against(t, nodes[0], "drain", leaving, "--timeout", "100ms")
	require.Equal(t, 1, unproven.code)
	require.Contains(t, unproven.out, "127.0.0.8")

	nodes[1].Restart()
	shows(t, nodes[1], "service show orders", leaving, "drained")
	eventually(t, func() bool { return against(t, nodes[1], "undrain", leaving).code == 0 })
	require.NotContains(t, succeed(t, nodes[1], "service", "show", "orders"), "drained")
}

// askDrain makes one request of the API, as a hook does.
func askDrain(t *testing.T, n *nodetest.Node, method, query string) (status int, result drain.Verdict) {
	request, err := http.NewRequestWithContext(t.Context(), method, n.URL()+"/api/v1/drain?"+query, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.NoError(t, json.NewDecoder(response.Body).Decode(&result))
	return response.StatusCode, result
}

func TestOneRequestDrainsForAPreStopHook(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	leaving, _ := provide(t, n)
	provide(t, n)
	status, _ := askDrain(t, n, http.MethodGet, "address="+leaving)
	require.Equal(t, http.StatusNotFound, status)
	status, result := askDrain(t, n, http.MethodPost, "address="+leaving)
	require.Equal(t, http.StatusOK, status)
	require.NotZero(t, result.Until)
	require.NotZero(t, decode[inspect.Eviction](t, n, "eviction", "status").Drains[0].Drain.Until, "it expires by itself")

	consume(t, n, "127.0.0.8", true)
	status, _ = askDrain(t, n, http.MethodPost, "timeout=10ms&address="+leaving)
	require.Equal(t, http.StatusGatewayTimeout, status)
	_, result = askDrain(t, n, http.MethodGet, "address="+leaving)
	require.False(t, result.Proven)
	require.Equal(t, "127.0.0.8", result.Behind[0].Client.IP)
}

func TestThePreStopHookOfTheOnlyInstanceGetsAWarning(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	provide(t, n)
	consume(t, n, "127.0.0.7", false)
	for _, query := range []string{"address=127.0.0.1&force=false", "address=127.0.0.1&service=orders"} {
		status, _ := askDrain(t, n, http.MethodPost, query)
		require.Equal(t, http.StatusConflict, status, query)
	}
	status, result := askDrain(t, n, http.MethodPost, "address=127.0.0.1")
	require.Equal(t, http.StatusOK, status)
	require.Equal(t, 1, result.Acknowledged)
	require.Equal(t, []message.Message{message.Verbatim("public/DEFAULT_GROUP/orders has no healthy instance left for its callers")}, result.Caveats)
}
