package cluster

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

func TestInstancesAreTakenOutWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 4, harness.WithAuth())
	var providers []*harness.Provider
	for range 5 {
		providers = append(providers, harness.NewProvider(t))
		gosdk.Register(t, gosdk.Naming(t, c[:2].Addrs(), gosdk.As(harness.AdminUser, harness.AdminPassword)), "orders", providers[len(providers)-1])
	}
	stays, drained, disabled, hooked, returning := providers[0].Addr, providers[1].Addr, providers[2].Addr, providers[3].Addr, providers[4].Addr
	lists := func(nodes harness.Cluster, want ...string) {
		t.Helper()
		for _, n := range nodes {
			n.WaitHealthy("orders", want...)
		}
	}
	lists(c, harness.Addrs(providers)...)
	c[0].Run("drain", "orders", returning)
	c[2:].Kill()

	ip, port, err := net.SplitHostPort(hooked)
	require.NoError(t, err)
	hook := url.Values{"serviceName": {"orders"}, "ip": {ip}, "port": {port}, "enabled": {"false"}}
	status, body, err := c[0].Do(http.MethodPut, "/nacos/v1/ns/instance", hook)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, status, body)
	// It cannot be proven, since two nodes do not answer for their subscribers.
	require.Contains(t, c[1].TryRun("drain", "orders", drained, "--timeout", "1s").Stdout, "Drained "+drained)
	c[1].Run("undrain", "orders", returning)
	stranger := c[0].Command("instance", "disable", stays)
	stranger.Env = append(stranger.Env, "ROLLCALL_PASSWORD=not-the-password")
	require.Error(t, stranger.Run())
	lists(c[:2], stays, disabled, returning)

	require.Contains(t, c[0].Run("instance", "disable", disabled), "without a quorum")
	c[:2].Kill()
	c[:2].Start()
	lists(c[:2], stays, returning)

	c[2:].Start()
	harness.Eventually(t, "the changes to be stored", func() error {
		if edits := c[2].Run("instance", "edits"); strings.Contains(edits, "without a quorum") {
			return errors.New(edits)
		}
		return nil
	})
	lists(c, stays, returning)
	c[3].Run("instance", "enable", disabled)
	lists(c, stays, disabled, returning)
}
