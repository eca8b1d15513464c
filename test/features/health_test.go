package features_test

import (
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// A checked service has persistent instances, registered through the first node
// and watched through the second.
type checked struct {
	*gosdk.Watch
	t       *testing.T
	nodes   harness.Cluster
	service string
}

func registerChecked(t *testing.T, nodes harness.Cluster, service string, providers ...*harness.Provider) checked {
	t.Helper()
	client := gosdk.Naming(t, []string{nodes[0].Addr()})
	var addrs []string
	for _, p := range providers {
		instance := gosdk.Instance(service, p)
		instance.Ephemeral = false
		harness.Eventually(t, "registering "+p.Addr, func() error {
			_, err := client.RegisterInstance(instance)
			return err
		})
		addrs = append(addrs, p.Addr)
	}
	c := checked{gosdk.Subscribe(t, gosdk.Naming(t, []string{nodes[1].Addr()}, gosdk.ApplyEmptyLists), service), t, nodes, service}
	c.Wait(addrs...)
	return c
}

// setCheck also turns on the protect threshold, which shows all instances as
// healthy once none is. So the tests keep a steady one beside the one that fails.
func (c checked) setCheck(checker string) {
	c.t.Helper()
	change(c.t, c.nodes[0], http.MethodPut, "/ns/cluster", url.Values{
		"serviceName": {c.service}, "clusterName": {"DEFAULT"}, "checkPort": {"80"}, "useInstancePort4Check": {"true"}, "healthChecker": {checker},
	})
}

// because waits for an entry on the service's timeline.
func (c checked) because(evidence string) {
	c.t.Helper()
	harness.Eventually(c.t, evidence, func() error {
		_, body, _ := c.nodes[0].Do(http.MethodGet, "/api/v1/timeline", url.Values{"service": {c.service}})
		return contains(body, evidence)
	})
}

// serveHTTP starts an application on a loopback address of its own.
func serveHTTP(t *testing.T, handle http.HandlerFunc) *harness.Provider {
	t.Helper()
	listener, err := net.Listen("tcp", harness.IP()+":0")
	require.NoError(t, err)
	server := &http.Server{Handler: handle}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	addr := listener.Addr().(*net.TCPAddr)
	return &harness.Provider{IP: addr.IP.String(), Port: addr.Port, Addr: addr.String()}
}

func TestTCPChecksGoOnWhenANodeIsLost(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3)
	providers := make([]*harness.Provider, 30) // Some are surely the third node's to check.
	for i := range providers {
		providers[i] = harness.NewProvider(t)
	}
	c := registerChecked(t, nodes, "ledger", providers...)
	nodes[2].Kill()
	for _, p := range providers[1:] {
		p.Close()
	}
	c.Wait(providers[0].Addr)
	c.because("TCP check: the port refuses connections")

	reopened, err := net.Listen("tcp", providers[1].Addr)
	require.NoError(t, err)
	defer reopened.Close()
	c.Wait(providers[0].Addr, providers[1].Addr)
}

func TestHTTPCheckAndThenNone(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3)
	var failing atomic.Bool
	steady := serveHTTP(t, func(http.ResponseWriter, *http.Request) {})
	moody := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		if failing.Load() || r.URL.Path != "/up" || r.Header.Get("X-Probe") != "yes" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	failing.Store(true)
	c := registerChecked(t, nodes, "web", steady, moody)
	c.setCheck(`{"type":"HTTP","path":"/up","headers":"X-Probe:yes|A:1"}`)
	c.because("HTTP check: status 500")
	c.Wait(steady.Addr)
	failing.Store(false)
	c.Wait(steady.Addr, moody.Addr)

	byHand := url.Values{"serviceName": {"web"}, "ip": {steady.IP}, "port": {strconv.Itoa(steady.Port)}, "healthy": {"false"}}
	_, body, err := nodes[2].Do(http.MethodPut, "/nacos/v1/ns/health/instance", byHand)
	require.NoError(t, err)
	require.Contains(t, body, "health check is still working")
	c.setCheck(`{"type":"NONE"}`)
	change(t, nodes[2], http.MethodPut, "/ns/health/instance", byHand)
	c.Wait(moody.Addr)
	harness.Eventually(t, "every node to stop checking", func() error {
		for _, node := range nodes {
			_, metrics, _ := node.Do(http.MethodGet, "/metrics", nil)
			if contains(metrics, "rollcall_health_checked_instances 0\n") != nil {
				return fmt.Errorf("%s still checks", node.IP)
			}
		}
		return nil
	})
}

func TestMySQLCheckOnMariaDB(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3)
	const password = "a-password-of-the-check"
	steady, _ := startMariaDB(t, password)
	moody, db := startMariaDB(t, password)
	execute := func(statement string) {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	c := registerChecked(t, nodes, "orders-db", steady, moody)
	execute("set global read_only = on")
	c.setCheck(`{"type":"MYSQL","user":"checker","pwd":"` + password + `","cmd":"show global variables where variable_name='read_only'"}`)
	c.because("MYSQL check: the server is read-only")
	c.Wait(steady.Addr)

	c.setCheck(`{"type":"MYSQL","user":"checker","pwd":"` + password + `","cmd":"select * from shop.orders"}`)
	c.Wait(steady.Addr, moody.Addr)
	execute("drop table shop.orders")
	c.because("MYSQL check: MySQL error 1146")
	c.Wait(steady.Addr)

	_, body, err := nodes[0].Do(http.MethodGet, "/nacos/v1/ns/service", url.Values{"serviceName": {c.service}})
	require.NoError(t, err)
	require.Contains(t, body, "checker")
	require.NotContains(t, body+nodes[0].Log.String(), password)
}

// startMariaDB starts a server with the user "checker" and the table shop.orders.
func startMariaDB(t *testing.T, password string) (*harness.Provider, *sql.DB) {
	t.Helper()
	return harness.StartMariaDB(t, "checker", password, "create database shop;\ncreate table shop.orders as select 1 as id;\n")
}
