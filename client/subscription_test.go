package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func TestStampsOrderOnlyTheListsOfOneConnection(t *testing.T) {
	t.Parallel()
	var s Subscription
	first, second := new(conn), new(conn)
	take := func(from *conn, stamp int64) int64 {
		s.update(from, wire.ServiceInfo{LastRefTime: stamp})
		return s.current.Load().info.LastRefTime
	}
	require.EqualValues(t, 900, take(nil, 900))
	require.EqualValues(t, 500, take(first, 500), "a server overrules the saved list")
	require.EqualValues(t, 500, take(first, 499), "a push overtook this answer")
	require.EqualValues(t, 7, take(second, 7), "this server's clock is behind")
}
