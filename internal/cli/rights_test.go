package cli_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestOperatingCommandsKeepToTheCallersRights(t *testing.T) {
	ownHome(t)
	n := nodetest.Start(t, withAuth("on"))
	admin := auth.Caller{Credentials: auth.Credentials{Username: "nacos", Password: "admin-secret"}}
	register := func(group, name string) {
		instance := catalog.Instance{Place: catalog.Place{Addr: catalog.Addr{IP: "127.0.0.9", Port: 1}}, Weight: 1, Healthy: true, Enabled: true}
		require.NoError(t, nodetest.Change(t, n, ops.Register, admin, ops.ServiceInstance{ServiceKey: catalog.ServiceKey{Group: group, Name: name}, Instance: instance}))
	}
	register("CART", "cart")
	register("PAY", "payment")
	typed(t, n, "admin-secret", "login")
	typed(t, n, "cart-secret", "user", "create", "cart")
	succeed(t, n, "role", "give", "carters", "cart")
	succeed(t, n, "role", "grant", "carters", "public:CART:*", "rw")
	succeed(t, n, "drain", "PAY@@payment", "127.0.0.9", "--force")
	typed(t, n, "cart-secret", "login", "--username", "cart")

	followed, interrupt := launch(t, "timeline", "--follow", "--server", n.URL())
	followed.await(t, "CART/cart")
	register("PAY", "payment2")
	register("CART", "cart2")
	followed.await(t, "CART/cart2")
	interrupt()
	require.NotContains(t, followed.String(), "payment")
	require.NotContains(t, followed.String(), "node-started")

	for _, args := range [][]string{{"timeline"}, {"service", "list"}, {"explain", "127.0.0.9"}, {"eviction", "status"}} {
		require.NotContains(t, succeed(t, n, args...), "payment", args)
	}
	for _, args := range [][]string{
		{"explain", "CART@@paymen"}, {"drain", "127.0.0.9", "--force"}, {"undrain", "127.0.0.9"}, {"eviction", "freeze", "1m"},
	} {
		r := against(t, n, args...)
		require.Equal(t, 1, r.code, args)
		require.NotContains(t, r.out+r.err, "payment", args)
	}
	require.Equal(t, 1, against(t, n, "explain", "PAY@@payment").code)
	require.Contains(t, succeed(t, n, "drain", "127.0.0.9", "--group", "CART", "--force"), "CART/cart2")
}
