// Package harness runs the built rollcall binary for black-box tests: nodes and
// clusters as real processes, the faults that can be done to them, and the
// commands and HTTP calls that an operator would use.
//
// Every node has a loopback address of its own, so all use the default ports
// and tests may run in parallel. That needs Linux, which routes all of
// 127.0.0.0/8 to the machine itself.
package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long any wait lasts before its test fails. It is far above
// what anything needs, because tests judge outcomes and never speed.
const Patience = 90 * time.Second

// IP returns a random loopback address. The server dials the addresses that are
// registered with it, so tests take those from here too.
func IP() string {
	octet := func() int { return 1 + rand.IntN(254) }
	return fmt.Sprintf("127.%d.%d.%d", octet(), octet(), octet())
}

// Eventually calls check until it returns nil. After Patience it fails the test
// with the last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Same returns an error unless got and want hold the same strings, in any order.
func Same(got, want []string) error {
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

// ScratchDir is t.TempDir for SDKs, whose goroutines may still write to it
// while the test ends. That would fail a test that used t.TempDir.
func ScratchDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "rollcall-test-") //nolint:usetesting // See above.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// A Provider stands for an application: a port on an address of its own that
// accepts connections, which is all that the server's probes look at.
type Provider struct {
	IP   string
	Port int
	Addr string // IP:Port

	listener net.Listener
}

// NewProvider opens a Provider, which lives until Close or the end of the test.
func NewProvider(t testing.TB) *Provider {
	t.Helper()
	listener := listen(t, IP()+":0")
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	addr := listener.Addr().(*net.TCPAddr)
	return &Provider{IP: addr.IP.String(), Port: addr.Port, Addr: addr.String(), listener: listener}
}

// Close makes the port refuse connections, as after the application's death.
func (p *Provider) Close() { _ = p.listener.Close() }

// Addrs returns the Addr of each provider.
func Addrs(providers []*Provider) []string {
	addrs := make([]string, len(providers))
	for i, p := range providers {
		addrs[i] = p.Addr
	}
	return addrs
}

func listen(t testing.TB, addr string) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}
