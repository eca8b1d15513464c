package mesh_test

import (
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// drainAndExpect drains the first of orders, and waits for a verdict with one laggard.
func (s server) drainAndExpect(t *testing.T, why string) {
	t.Helper()
	target := naming.Target{Address: "127.0.0.1"}
	_, err := ops.BeginDrain.Do(t.Context(), s.Ops(), s.caller, drain.Request{Target: target})
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		progress, err := ops.DrainProgress.Do(t.Context(), s.Ops(), s.caller, target)
		require.NoError(c, err)
		require.Len(c, progress.Behind, 1)
		require.Contains(c, progress.Behind[0].Why.Text, why)
	}, 30*time.Second, 10*time.Millisecond)
}

func startWithOrders(t *testing.T) server {
	s := start(t)
	s.put(key("orders"), "127.0.0.1", 1)
	s.put(key("orders"), "127.0.0.2", 1)
	return s
}

func TestDrainWaitsForThoseWhoAskedDNS(t *testing.T) {
	t.Parallel()
	s := startWithOrders(t)
	s.query("udp", ordersHost, dns.TypeA)
	s.drainAndExpect(t, "DNS")
}

func TestDrainWaitsForAnXDSClientThatLostItsStream(t *testing.T) {
	t.Parallel()
	s := startWithOrders(t)
	w := s.world("envoy")
	w.ask(eds, ordersCluster)
	w.take(eds)
	require.NoError(t, w.CloseSend())
	_, err := w.Recv()
	require.Error(t, err)
	s.drainAndExpect(t, "lost its connection")
}
