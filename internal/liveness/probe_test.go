package liveness_test

import (
	"context"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/dial"
	"github.com/rollcall-registry/rollcall/internal/liveness"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

func TestProbeARealPort(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	tcp, _ := listener.Addr().(*net.TCPAddr)
	addr := registry.Addr{IP: "127.0.0.1", Port: tcp.Port}
	// A starved machine may miss the probe's deadline, which is not under test.
	patient := func(ctx context.Context, network, address string) (net.Conn, error) {
		return dial.Context(context.WithoutCancel(ctx), network, address)
	}
	require.Equal(t, liveness.Accepted, liveness.Probe(t.Context(), patient, addr))
	require.NoError(t, listener.Close())
	require.Equal(t, liveness.Refused, liveness.Probe(t.Context(), patient, addr))
}

func TestProbeKnowsTheErrorsOfWindows(t *testing.T) {
	const wsaECONNREFUSED, wsaEMFILE, wsaEHOSTUNREACH = 10061, 10024, 10065
	for number, want := range map[syscall.Errno]liveness.Answer{
		wsaECONNREFUSED: liveness.Refused, wsaEMFILE: liveness.Unknown, wsaEHOSTUNREACH: liveness.NoAnswer,
	} {
		fail := func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Err: os.NewSyscallError("connectex", number)}
		}
		require.Equal(t, want, liveness.Probe(t.Context(), fail, registry.Addr{IP: "127.0.0.1", Port: 80}), number)
	}
}

func TestProbesThatProveNothing(t *testing.T) {
	for name, c := range map[string]struct {
		dial liveness.Dial
		want liveness.Answer
	}{
		"a sidecar accepts on every port": {func(context.Context, string, string) (net.Conn, error) {
			conn, _ := net.Pipe()
			return conn, nil
		}, liveness.NoAnswer},
		"the host is gone": {func(ctx context.Context, _, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, liveness.NoAnswer},
		"this node is out of descriptors": {func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Err: syscall.EMFILE}
		}, liveness.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				require.Equal(t, c.want, liveness.Probe(t.Context(), c.dial, registry.Addr{IP: "127.0.0.1", Port: 80}))
			})
		})
	}
}
