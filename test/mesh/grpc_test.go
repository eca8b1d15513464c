package mesh_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/xds"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func grpcProvider(t *testing.T) *harness.Provider {
	t.Helper()
	listener, p := listen(t)
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(server.Stop)
	return p
}

func TestProxylessGRPC(t *testing.T) {
	t.Parallel()
	m, heavy, light := startMesh(t), grpcProvider(t), grpcProvider(t)
	deregister := m.register("orders", heavy, 9, "grpc")
	m.register("orders", light, 1, "grpc")

	bootstrap, err := os.ReadFile(m.example("grpc-bootstrap.json"))
	require.NoError(t, err)
	resolver, err := xds.NewXDSResolverWithConfigForTesting(bootstrap)
	require.NoError(t, err)
	channel, err := grpc.NewClient("xds:///"+ordersHost, grpc.WithResolvers(resolver), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer channel.Close()
	call := func() (string, error) {
		var by peer.Peer
		if _, err := grpc_health_v1.NewHealthClient(channel).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}, grpc.Peer(&by)); err != nil {
			return "", err
		}
		return by.Addr.String(), nil
	}
	awaitShare(t, heavy.Addr, 900, 30, call)
	require.Contains(t, m.Run("service", "show", "orders"), "xds")
	deregister()
	awaitShare(t, light.Addr, 1000, 0, call)
}
