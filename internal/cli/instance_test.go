package cli_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func TestInstancesAreEditedAndTheirEditsListedAndUndoneWhileTheyAreAway(t *testing.T) {
	n := nodetest.Start(t)
	address, conn := provide(t, n)
	require.Contains(t, succeed(t, n, "instance", "edit", "orders", address, "--weight", "0", "--metadata", "tags=a,b;c", "--metadata", "zone=甲"), "it is undone")
	succeed(t, n, "instance", "edit", address, "--unset", "zone")
	saved := decode[[]naming.ListedEdit](t, n, "instance", "disable", address, "--lasts", "1h")
	require.Equal(t, catalog.Edit{Weight: new(0.0), Metadata: map[string]string{"tags": "a,b;c"}}, saved[0].Edit)
	require.WithinDuration(t, time.Now().Add(time.Hour), saved[1].Until, time.Minute)
	shows(t, n, "service show orders", address, "disabled")

	require.NoError(t, conn.Deregister(t.Context(), "orders", wire.Instance{IP: saved[0].Place.IP, Port: saved[0].Place.Port, Ephemeral: true}))
	shows(t, n, "instance edits", address, "away", "enabled=false", saved[1].Until.Local().Format(time.DateTime))
	require.NotContains(t, succeed(t, n, "instance", "enable", address), "enabled=")
	require.Contains(t, succeed(t, n, "instance", "undo", "orders"), "Undid weight=0 metadata.tags=a,b;c at "+address)
	require.Empty(t, decode[[]naming.ListedEdit](t, n, "instance", "edits"))
	shows(t, n, "timeline --kind edit-ended", address, "undone")

	require.Equal(t, 2, against(t, n, "instance", "edit", address).code)
	for _, args := range [][]string{{"undo"}, {"undo", "orders"}, {"disable", address}} {
		require.Equal(t, 1, against(t, n, append([]string{"instance"}, args...)...).code, args)
	}
}

func TestEditsKeepToTheCallersRights(t *testing.T) {
	ownHome(t)
	n := nodetest.Start(t, withAuth("on"))
	admin := auth.Caller{Credentials: auth.Credentials{Username: "nacos", Password: "admin-secret"}}
	for _, key := range []catalog.ServiceKey{{Group: "CART", Name: "cart"}, {Group: "PAY", Name: "payment"}} {
		instance := catalog.Instance{Place: catalog.Place{Addr: catalog.Addr{IP: "127.0.0.9", Port: 1}}, Weight: 1, Healthy: true, Enabled: true}
		require.NoError(t, nodetest.Change(t, n, ops.Register, admin, ops.ServiceInstance{ServiceKey: key, Instance: instance}))
	}
	typed(t, n, "admin-secret", "login")
	typed(t, n, "cart-secret", "user", "create", "cart")
	succeed(t, n, "role", "give", "carters", "cart")
	succeed(t, n, "role", "grant", "carters", "public:CART:*", "rw")
	require.Contains(t, succeed(t, n, "instance", "disable", "127.0.0.9"), "payment")

	typed(t, n, "cart-secret", "login", "--username", "cart")
	require.NotContains(t, succeed(t, n, "instance", "edits"), "payment")
	for _, command := range []string{"enable", "undo"} {
		r := against(t, n, "instance", command, "127.0.0.9")
		require.Equal(t, 1, r.code, command)
		require.NotContains(t, r.out+r.err, "payment", command)
	}
	require.Contains(t, succeed(t, n, "instance", "undo", "127.0.0.9", "--group", "CART"), "CART/cart")
}
