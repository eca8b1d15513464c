package bench

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func TestInstancesHaveLoopbackAddressesAnd100BytesOfMetadata(t *testing.T) {
	require.True(t, addressOf(2*maxSize).IsLoopback())
	f := newTestTrial(Load{Instances: 30, ServiceSize: 10}).newFleet(nil)
	for _, moves := range []int{0, 1, 333_332, 333_333, 1 << 30} {
		f.instances[29].moves = moves
		r := f.describe(29)
		require.True(t, netip.MustParseAddr(r.ip).IsLoopback())
		require.Equal(t, 29, numberOf([]byte(r.ip))%30)
		var metadata map[string]string
		require.NoError(t, wire.Unmarshal([]byte(r.metadata), &metadata))
		size := 0
		for key, value := range metadata {
			size += len(key) + len(value)
		}
		require.Equal(t, 100, size)
	}
}

func TestALostRegistrationIsCaught(t *testing.T) {
	f := newTestTrial(Load{Instances: 1, ServiceSize: 1}).newFleet(nil)
	f.instances[0].listed = true
	list := `{"hosts":[{"ip":"127.64.0.1","port":9,"metadata":` + f.describe(0).metadata + `}]}`
	require.NoError(t, f.compare([]byte(list), 0))
	require.ErrorIs(t, f.compare([]byte(strings.Replace(list, `"port"`, `"healthy":false,"port"`, 1)), 0), errWrong)
	f.instances[0].rev++
	require.ErrorIs(t, f.compare([]byte(list), 0), errWrong)
	f.instances[0].listed = false
	require.ErrorIs(t, f.compare([]byte(list), 0), errWrong)
}
