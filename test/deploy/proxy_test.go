package deploy

import (
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// With one thread, HAProxy does to every client what it otherwise does to those that meet on one.
const haproxy = `
global
  nbthread 1
defaults
  timeout connect 1m
  timeout client 5m
  timeout server 5m
listen http
  bind PROXY:8848
  server node NODE:8848
listen grpc
`

// behind starts a node and a proxy, in whose configuration PROXY and NODE are
// their IPs and DIR is a directory. It returns the address to give to SDKs.
func behind(t *testing.T, config string, line ...string) (*harness.Node, string) {
	n, ip, dir := harness.StartNode(t, harness.WithArgs("--auth", "off")), harness.IP(), harness.ScratchDir(t)
	path := filepath.Join(dir, "config")
	write(t, path, strings.NewReplacer("PROXY", ip, "NODE", n.IP, "DIR", dir).Replace(config))
	harness.StartProcess(t, exec.Command(line[0], append(line[1:], path)...), harness.NewLog(t, line[0]))
	harness.Eventually(t, "the proxy", func() error {
		conn, err := net.Dial("tcp", ip+":9848")
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return n, ip + ":8848"
}

// registerEach has clients register one instance each, and returns those that were answered with success.
func registerEach(t *testing.T, server string, clients int) (accepted []string) {
	for range clients {
		provider := harness.NewProvider(t)
		if done, err := gosdk.Naming(t, []string{server}).RegisterInstance(gosdk.Instance("orders", provider)); done && err == nil {
			accepted = append(accepted, provider.Addr)
		}
	}
	return accepted
}

func TestBehindAProxyOfTCPEveryClientIsServed(t *testing.T) {
	t.Parallel()
	n, proxy := behind(t, haproxy+"  bind PROXY:9848\n  server node NODE:9848\n", "/usr/sbin/haproxy", "-db", "-f")
	accepted := registerEach(t, proxy, 3)
	require.Len(t, accepted, 3)
	n.WaitHealthy("orders", accepted...)
	n.Run("doctor", "--server", proxy)
}

func TestAProxyThatMixesClientsIsRefused(t *testing.T) {
	t.Parallel()
	const mixing = haproxy + "  mode http\n  http-reuse always\n  bind PROXY:9848 proto h2\n  server node NODE:9848 proto h2\n"
	n, proxy := behind(t, mixing, "/usr/sbin/haproxy", "-db", "-f")
	accepted := registerEach(t, proxy, 3)
	listed, err := n.Healthy("orders")
	require.NoError(t, err)
	require.ElementsMatch(t, accepted, listed)
	require.Len(t, accepted, 1, "only the first had the connection to itself")
	require.Contains(t, n.Log.String(), "a proxy mixes them: forward the gRPC port as plain TCP")

	// The doctor tells before any application comes.
	n, proxy = behind(t, mixing, "/usr/sbin/haproxy", "-db", "-f")
	result := n.TryRun("doctor", "--server", proxy)
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stdout, "a proxy mixes them")
}

func TestAProxyThatSpreadsAClientsCallsIsRefused(t *testing.T) {
	t.Parallel()
	n, proxy := behind(t, `daemon off; master_process off; pid DIR/pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path DIR; proxy_temp_path DIR; fastcgi_temp_path DIR; uwsgi_temp_path DIR; scgi_temp_path DIR;
  server { listen PROXY:8848; location / { proxy_pass http://NODE:8848; } }
  server { listen PROXY:9848 http2; location / { grpc_pass grpc://NODE:9848; } }
}`, "/usr/sbin/nginx", "-e", "stderr", "-c")
	require.Empty(t, registerEach(t, proxy, 1))
	require.Contains(t, n.Log.String(), "a proxy spreads each client's calls: forward the gRPC port as plain TCP")
	result := n.TryRun("doctor", "--server", proxy)
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stdout, "a proxy spreads")
}
