package cli_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestConfigStatusEndsWithWhatNoApplicationHasSaid(t *testing.T) {
	n := nodetest.Start(t)
	mustPutConfig(t, n, "cart", "limit: ten")
	first := listenToCart(t, n, "127.0.0.7", "a")
	second := listenToCart(t, n, "127.0.0.8", "a")
	require.Regexp(t, "\nno application has said whether it applied it\n$", succeed(t, n, "config", "status", "cart", "--wait", "1m"))
	first.report("applied", "")
	require.Regexp(t, "\n1 of 2 applications have not said whether they applied it\n$", succeed(t, n, "config", "status", "cart", "--wait", "1m"))

	mustPutConfig(t, n, "cart", "limit: 10", "--steps", "100", "--settle-for-fetched", "--soak", "1h")
	first.fetch()
	second.fetch()
	shown := succeed(t, n, "config", "rollout", "show", "cart")
	require.NotContains(t, shown, "confirmed")
	require.Contains(t, shown, "fetched    1 of 2")
	require.Contains(t, shown, "waiting    127.0.0.7", "it has given a verdict before")
}
