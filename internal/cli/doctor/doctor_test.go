package doctor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/certs"
	"github.com/rollcall-registry/rollcall/internal/base/certs/certstest"
	"github.com/rollcall-registry/rollcall/internal/cli"
	"github.com/rollcall-registry/rollcall/internal/cli/doctor"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

var admin = auth.Credentials{Username: auth.FirstAdmin, Password: "the password"}

func closed(s *node.Settings) { s.Auth, s.AdminPassword = "on", admin.Password }

func client(credentials auth.Credentials, addresses ...string) doctor.Options {
	options := doctor.Options{ContextPath: "/nacos", GRPCOffset: 1000, Timeout: time.Minute, Now: time.Now}
	for _, address := range addresses {
		options.Servers = append(options.Servers, doctor.Server{URL: &url.URL{Scheme: "http", Host: address}, Credentials: credentials})
	}
	return options
}

// requireFaults waits until the faults that are found are those wanted, each
// given as "check: some words". A cluster on a busy machine has passing ones too.
func requireFaults(t *testing.T, options doctor.Options, want ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		faults := slices.DeleteFunc(doctor.Examine(t.Context(), options), func(f doctor.Finding) bool { return f.Verdict != doctor.Fault })
		require.Len(c, faults, len(want))
		for i, f := range faults {
			check, words, _ := strings.Cut(want[i], ": ")
			require.EqualValues(c, check, f.Check, f.Detail)
			require.Contains(c, f.Detail, words)
		}
	}, time.Minute, 50*time.Millisecond)
}

// serveAt runs an HTTP server until the test ends.
func serveAt(t *testing.T, address string, handler http.Handler) {
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
}

// balancer returns the address of a proxy that forwards the HTTP port alone, in turn.
func balancer(t *testing.T, edit func([]byte) []byte, nodes ...*nodetest.Node) string {
	address, turn := nodetest.Address(), new(atomic.Int32)
	serveAt(t, address, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: nodes[int(turn.Add(1))%len(nodes)].HTTPAddress()})
		},
		ModifyResponse: func(r *http.Response) error {
			body, err := io.ReadAll(r.Body)
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(edit(body))), -1
			r.Header.Del("Content-Length")
			return err
		},
	})
	return address
}

func grpcPortOf(address string) string {
	tcp, _ := net.ResolveTCPAddr("tcp", address)
	tcp.Port += 1000
	return tcp.String()
}

func TestASoundClusterPassesEveryCheckForAnyUser(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3, closed)
	require.Eventually(t, func() bool {
		_ = nodetest.Change(t, nodes[0], ops.CreateUser, auth.Caller{Credentials: admin}, ops.Body(ops.NewUser{Name: "cart", Password: "cart-secret"}))
		findings := doctor.Examine(t.Context(), client(auth.Credentials{Username: "cart", Password: "cart-secret"}, nodes[0].HTTPAddress(), nodes[1].HTTPAddress()))
		t.Log(findings)
		return len(findings) == 20 && !slices.ContainsFunc(findings, func(f doctor.Finding) bool {
			return f.Verdict != doctor.OK && f.Check != doctor.Namespace
		})
	}, time.Minute, 50*time.Millisecond)

	require.NoError(t, nodes[2].Stop())
	requireFaults(t, client(admin, nodes[0].HTTPAddress(), nodes[2].HTTPAddress()), "cluster: 1 of 3 nodes do not answer", "http: nothing listens")
	require.NoError(t, nodes[1].Stop())
	requireFaults(t, client(admin, nodes[0].HTTPAddress()), "cluster: there is no leader")
}

func TestFaultsOfTheGRPCPort(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, closed)
	address := balancer(t, slices.Clone, n)
	requireFaults(t, client(admin, address), "grpc: "+grpcPortOf(address)+", the HTTP port +1000, is not reachable")
	serveAt(t, grpcPortOf(address), http.NotFoundHandler())
	requireFaults(t, client(admin, address), "grpc: forward it as plain TCP, not as HTTP")

	address = balancer(t, slices.Clone, n)
	nodetest.Start(t, closed, func(s *node.Settings) { s.GRPCListen = grpcPortOf(address) })
	requireFaults(t, client(admin, address), "grpc: may lead to another cluster")
}

func TestFaultsOfTheClient(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, closed)
	requireFaults(t, client(auth.Credentials{}, n.HTTPAddress()), "login: no credentials")
	requireFaults(t, client(auth.Credentials{Username: auth.FirstAdmin, Password: "nacos"}, n.HTTPAddress()), "login: wrong credentials")
	requireFaults(t, client(auth.Credentials{Token: "a.b.c"}, n.HTTPAddress()), "login: refuses the token")

	observing := nodetest.Start(t, closed, func(s *node.Settings) { s.Auth = "observe" })
	requireFaults(t, client(auth.Credentials{}, observing.HTTPAddress()))

	options := client(admin, n.HTTPAddress())
	options.ContextPath = "/"
	requireFaults(t, options, "http: the context path is wrong")

	_, err := ops.CreateNamespace.Do(t.Context(), n.Ops(), auth.Caller{Credentials: admin}, ops.Body(config.Namespace{ID: "7f3a", Name: "prod"}))
	require.NoError(t, err)
	options.ContextPath, options.Namespace = "/nacos", "prod"
	requireFaults(t, options, "namespace: SDKs need its ID: 7f3a")
}

func TestClockSkew(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	options := client(auth.Credentials{}, n.HTTPAddress())
	options.Now = func() time.Time { return time.Now().Add(5 * time.Minute) }
	requireFaults(t, options, "clock: clock skew: this machine's clock is 5m0s ahead of")
	options.Now = func() time.Time { return time.Now().Add(-time.Minute) }
	requireFaults(t, options, "clock: 1m0s behind")

	// Nodes in one process share a clock. How they measure it is tested in package cluster.
	skewed := func(body []byte) []byte {
		return bytes.Replace(body, []byte(`"clockSkewMs":0`), []byte(`"clockSkewMs":90000`), 1)
	}
	requireFaults(t, client(auth.Credentials{}, balancer(t, skewed, n)), "grpc: not reachable", "clock: the nodes' clocks are 1m30s apart")
}

func TestNodesThatNeverFormedACluster(t *testing.T) {
	t.Parallel()
	a, b := nodetest.Start(t), nodetest.Start(t)
	requireFaults(t, client(auth.Credentials{}, a.HTTPAddress(), b.HTTPAddress()), "agreement: in 2 separate clusters")
	requireFaults(t, client(auth.Credentials{}, balancer(t, slices.Clone, a, b)), "grpc: not reachable", "agreement: in 2 separate clusters")
}

func TestNodesThatDisagree(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 2)
	require.NoError(t, nodes[1].Stop())
	db, err := bbolt.Open(filepath.Join(nodes[1].Settings.DataDir, "state.db"), 0o600, nil)
	require.NoError(t, err)
	// The file is sound, as the first version would write it, but has an empty record that the other node lacks.
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		odd, err := tx.CreateBucket([]byte("/odd"))
		require.NoError(t, err)
		require.NoError(t, odd.Put([]byte("/key"), nil))
		meta, key := tx.Bucket([]byte("meta")), []byte("position")
		var header map[string]uint64
		require.NoError(t, json.Unmarshal(meta.Get(key), &header))
		header["digest"] += xxhash.NewWithSeed(xxhash.Sum64String("odd\x00key")).Sum64()
		delete(header, "checksum")
		raw, err := json.Marshal(header)
		require.NoError(t, err)
		return meta.Put(key, raw)
	}))
	require.NoError(t, db.Close())
	nodes[1].Restart()
	requireFaults(t, client(auth.Credentials{}, nodes[0].HTTPAddress()), "agreement: the nodes disagree: they hold different durable data")

	response, err := http.Get(nodes[0].URL() + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Contains(t, string(metrics), "\nrollcall_cluster_durable_data_differs 1")
}

func TestFaultsOfTLS(t *testing.T) {
	t.Parallel()
	var files certs.Files
	n := nodetest.Start(t, func(s *node.Settings) {
		host, _, _ := net.SplitHostPort(s.Listen)
		files = certstest.NewAuthority(t).Issue("node", host)
		s.TLSCert, s.TLSKey = files.Cert, files.Key
	})
	options := client(auth.Credentials{}, n.HTTPAddress())
	requireFaults(t, options, "http: the port speaks TLS")
	options.Servers[0].URL.Scheme = "https"
	requireFaults(t, options, "http: the certificate is not accepted")
	code, printed := command(t.Context(), "--server", "https://"+n.HTTPAddress(), "--ca-cert", files.CA)
	require.Zero(t, code, printed)
}

func command(ctx context.Context, args ...string) (code int, printed string) {
	var out strings.Builder
	code = cli.Run(ctx, append([]string{"doctor"}, args...), nil, &out, &out)
	return code, out.String()
}

func TestTheCommand(t *testing.T) {
	n := nodetest.Start(t, closed)
	code, printed := command(t.Context(), "--server", n.URL(), "--only-ready")
	require.Zero(t, code, printed)

	t.Setenv("ROLLCALL_PASSWORD", admin.Password)
	code, printed = command(t.Context(), "--server", fmt.Sprintf("%s, %s/nacos,", n.HTTPAddress(), n.URL()), "--username", admin.Username, "--json")
	require.Zero(t, code, printed)
	var findings []doctor.Finding
	require.NoError(t, json.Unmarshal([]byte(printed), &findings))
	require.Len(t, findings, 20)

	settings := n.Settings
	settings.Listen, settings.DataDir, settings.ClusterSecret = nodetest.Address(), t.TempDir(), "a secret for a cluster that never forms"
	settings.Peers = []string{settings.Listen, nodetest.Address()}
	waiting, err := node.Start(settings, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer func() { require.NoError(t, waiting.Stop()) }()
	code, printed = command(t.Context(), "--server", settings.Listen, "--only-ready")
	require.Equal(t, 1, code)
	require.Regexp(t, `ready +FAULT +the node is not ready`, printed)
}
