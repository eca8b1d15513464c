package grpcresolver_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"

	"github.com/rollcall-registry/rollcall/client"
	"github.com/rollcall-registry/rollcall/client/grpcresolver"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestCallsFollowTheRegistrysWeightsAndOutliveIt(t *testing.T) {
	ctx, n, service := t.Context(), nodetest.Start(t), client.Service{Name: "orders", Group: "SHOP"}
	c, err := client.New(client.Options{Servers: []string{n.HTTPAddress()}, Dir: t.TempDir(), Timeout: time.Minute})
	require.NoError(t, err)
	defer c.Close()
	var providers []client.Instance
	for range 2 {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		server := grpc.NewServer()
		grpc_health_v1.RegisterHealthServer(server, health.NewServer())
		go server.Serve(listener) //nolint:errcheck // It ends with Stop.
		defer server.Stop()
		providers = append(providers, client.Instance{IP: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port})
		require.NoError(t, c.Register(ctx, service, providers[len(providers)-1]))
	}
	channel, err := grpc.NewClient("rollcall:///orders?group=SHOP",
		grpc.WithResolvers(grpcresolver.New(c)), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer channel.Close()
	awaitCalled := func(want ...client.Instance) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; {
			called := map[string]bool{}
			for range 10 {
				var answered peer.Peer
				_, err := grpc_health_v1.NewHealthClient(channel).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.Peer(&answered))
				require.NoError(t, err)
				called[answered.Addr.String()] = true
			}
			if len(called) == len(want) && called[want[0].Addr()] {
				return
			}
			require.False(t, time.Now().After(deadline), "called %v", called)
		}
	}
	awaitCalled(providers...)
	providers[0].Weight, providers[1].Weight = 0.01, 100
	for _, provider := range providers {
		require.NoError(t, c.Register(ctx, service, provider))
	}
	awaitCalled(providers[1])
	providers[0].Weight = 100
	require.NoError(t, c.Register(ctx, service, providers[0]))
	awaitCalled(providers...)
	require.NoError(t, c.Deregister(ctx, service, providers[0]))
	awaitCalled(providers[1])
	require.NoError(t, n.Stop())
	awaitCalled(providers[1])
}
