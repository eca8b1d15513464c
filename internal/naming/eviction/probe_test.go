package eviction_test

import (
	"context"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// serve runs handle for each connection to a new port. With no handle nothing
// accepts but the kernel, as with a frozen process.
func serve(t *testing.T, handle func(net.Conn)) (net.Listener, catalog.Addr) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for handle != nil {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			handle(conn)
			_ = conn.Close()
		}
	}()
	tcp, _ := listener.Addr().(*net.TCPAddr)
	return listener, catalog.Addr{IP: "127.0.0.1", Port: tcp.Port}
}

// patient is for a starved machine, which may miss a deadline that is not under test.
func patient(ctx context.Context, network, address string) (net.Conn, error) {
	return dial.Probing(context.WithoutCancel(ctx), network, address)
}

func TestProbeARealPort(t *testing.T) {
	listener, addr := serve(t, nil)
	require.Equal(t, eviction.Accepted, eviction.Probe(t.Context(), patient, addr))
	require.NoError(t, listener.Close())
	require.Equal(t, eviction.Refused, eviction.Probe(t.Context(), patient, addr))
}

func TestARunningServerRespondsAndIsSentNothing(t *testing.T) {
	var received atomic.Int64
	for name, handle := range map[string]func(net.Conn){
		"it reads to the end": func(conn net.Conn) { n, _ := io.Copy(io.Discard, conn); received.Add(n) },
		"it greets":           func(conn net.Conn) { _, _ = conn.Write([]byte("hello")) },
		"it closes at once":   func(net.Conn) {},
	} {
		_, addr := serve(t, handle)
		responds := func() bool { return eviction.Probe(t.Context(), patient, addr) == eviction.Responded }
		require.Eventually(t, responds, time.Minute, time.Millisecond, name)
	}
	require.Zero(t, received.Load())
}

func TestProbeKnowsTheErrorsOfWindows(t *testing.T) {
	const wsaECONNREFUSED, wsaEMFILE, wsaEHOSTUNREACH = 10061, 10024, 10065
	for number, want := range map[syscall.Errno]eviction.Answer{
		wsaECONNREFUSED: eviction.Refused, wsaEMFILE: eviction.Unknown, wsaEHOSTUNREACH: eviction.NoAnswer,
	} {
		fail := func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Err: os.NewSyscallError("connectex", number)}
		}
		require.Equal(t, want, eviction.Probe(t.Context(), fail, catalog.Addr{IP: "127.0.0.1", Port: 80}), number)
	}
}

func TestProbesThatProveNothing(t *testing.T) {
	for name, c := range map[string]struct {
		dial eviction.Dial
		want eviction.Answer
	}{
		"a sidecar accepts on every port": {func(context.Context, string, string) (net.Conn, error) {
			conn, _ := net.Pipe()
			return conn, nil
		}, eviction.Intercepted},
		"the host is gone": {func(ctx context.Context, _, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, eviction.NoAnswer},
		"this node is out of descriptors": {func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Err: syscall.EMFILE}
		}, eviction.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				require.Equal(t, c.want, eviction.Probe(t.Context(), c.dial, catalog.Addr{IP: "127.0.0.1", Port: 80}))
			})
		})
	}
}
