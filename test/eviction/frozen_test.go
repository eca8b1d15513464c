// Package eviction tests the guard on real processes. It needs Linux and root.
package eviction

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

const (
	// pause outlasts both the 25 s of a mute connection and the 30 s of beats.
	pause = 33 * time.Second
	// aftermath outlasts the replay time, for a connection that the SDK gave up.
	aftermath = 12 * time.Second
)

// There are only two providers, so their silence is not common, and nothing but
// the node's knowledge of its own pause can save them.
func TestAFrozenNodeEvictsNobody(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) harness.Cluster{
		"alone":        func(t *testing.T) harness.Cluster { return harness.Cluster{harness.StartNode(t)} },
		"in a cluster": func(t *testing.T) harness.Cluster { return harness.StartCluster(t, 3) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes := start(t)
			frozen, connected, beating := nodes[0], harness.NewProvider(t), harness.NewProvider(t)
			gosdk.Register(t, gosdk.Naming(t, []string{frozen.Addr()}), "orders", connected)
			require.Contains(t, beat(t, frozen, beating, true), "10200")
			for _, n := range nodes {
				n.WaitRegistered("orders", connected, beating)
			}

			frozen.Freeze()
			for end := time.Now().Add(pause); time.Now().Before(end); time.Sleep(time.Second) {
				requireHealthy(t, nodes[1:], connected, beating)
				if len(nodes) > 1 {
					beat(t, nodes[1], beating, false)
				}
			}
			frozen.Thaw()
			// No beat waits in its sockets, so the node has a second to misjudge.
			for end := time.Now().Add(aftermath); time.Now().Before(end); {
				time.Sleep(time.Second)
				requireHealthy(t, nodes, connected, beating)
				require.Contains(t, beat(t, frozen, beating, false), "10200", "the instance is still known")
			}

			frozen.WaitRegistered("orders", connected, beating)
			require.Contains(t, timeline(t, frozen, "node-paused"), "did not run")
			require.NotContains(t, timeline(t, frozen, "removed,unhealthy"), "orders")
		})
	}
}

// beat beats as a 1.x client does. Only a full beat can register the provider.
func beat(t *testing.T, n *harness.Node, p *harness.Provider, full bool) string {
	t.Helper()
	return ask(t, n, http.MethodPut, "/nacos/v1/ns/instance/beat", beatForm(p, full))
}

func timeline(t *testing.T, n *harness.Node, kinds string) string {
	t.Helper()
	return ask(t, n, http.MethodGet, "/api/v1/timeline", url.Values{"kind": {kinds}})
}

func ask(t *testing.T, n *harness.Node, method, path string, form url.Values) string {
	t.Helper()
	status, body, err := n.Do(method, path, form)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, status, body)
	return body
}

func requireHealthy(t *testing.T, nodes harness.Cluster, providers ...*harness.Provider) {
	t.Helper()
	for _, n := range nodes {
		listed, err := n.Healthy("orders")
		require.NoError(t, err)
		require.ElementsMatch(t, harness.Addrs(providers), listed, "the list on %s", n.IP)
	}
}
