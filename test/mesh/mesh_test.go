// Package mesh_test has real clients without a Nacos SDK call providers that
// registered through one. They use the settings in examples/mesh.
package mesh_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

const ordersHost = "orders.default-group.public.nacos"

type mesh struct {
	*harness.Node
	t *testing.T
	// ip has the ports of xDS, of DNS and of Envoy.
	ip string
}

func startMesh(t *testing.T) mesh {
	t.Helper()
	ip := harness.IP()
	node := harness.StartNode(t, harness.WithArgs("--xds-listen", ip+":18848", "--dns-listen", ip+":8853", "--mesh-proxy-listen", ip+":10000"))
	return mesh{node, t, ip}
}

// example returns the path of an example file, aimed at this mesh and edited further.
func (m mesh) example(name string, edits ...string) string {
	m.t.Helper()
	text, err := os.ReadFile(harness.Path("examples", "mesh", name))
	require.NoError(m.t, err)
	path := filepath.Join(m.t.TempDir(), name)
	require.NoError(m.t, os.WriteFile(path, []byte(strings.NewReplacer(append(edits, "127.0.0.1", m.ip)...).Replace(string(text))), 0o600))
	return path
}

// register gives a provider an SDK of its own, and returns how to deregister it.
func (m mesh) register(service string, p *harness.Provider, weight float64, protocol string) (deregister func()) {
	m.t.Helper()
	sdk, instance := gosdk.Naming(m.t, []string{m.Addr()}), gosdk.Instance(service, p)
	instance.Weight, instance.Metadata = weight, map[string]string{"protocol": protocol}
	harness.Eventually(m.t, "the registration", func() error { _, err := sdk.RegisterInstance(instance); return err })
	return func() { gosdk.Deregister(m.t, sdk, service, p) }
}

// listen opens a port for a provider that really serves.
func listen(t *testing.T) (net.Listener, *harness.Provider) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", harness.IP()+":0")
	require.NoError(t, err)
	addr := listener.Addr().(*net.TCPAddr)
	return listener, &harness.Provider{IP: addr.IP.String(), Port: addr.Port, Addr: addr.String()}
}

// awaitShare calls until the share of 1,000 calls that addr answers is near want.
func awaitShare(t *testing.T, addr string, want, tolerance int, call func() (answeredBy string, err error)) {
	t.Helper()
	harness.Eventually(t, "the share of "+addr, func() error {
		share := 0
		for range 1000 {
			by, err := call()
			if err != nil {
				return err
			}
			if by == addr {
				share++
			}
		}
		if share < want-tolerance || share > want+tolerance {
			return fmt.Errorf("it is %d, not %d", share, want)
		}
		return nil
	})
}
