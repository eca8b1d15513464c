package mesh_test

import (
	"log/slog"
	"net/netip"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/certs"
	"github.com/rollcall-registry/rollcall/internal/base/certs/certstest"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

const password = "the administrator's"

var admin = auth.Caller{Credentials: auth.Credentials{Username: "nacos", Password: password}}

func TestOnlyTheNamedNamespacesShowAndOverTLS(t *testing.T) {
	t.Parallel()
	var files certs.Files
	s := start(t, func(s *node.Settings) {
		files = certstest.NewAuthority(t).Issue("node", netip.MustParseAddrPort(s.XDSListen).Addr().String())
		s.Auth, s.AdminPassword, s.MeshNamespaces, s.TLSCert, s.TLSKey = "on", password, []string{"public"}, files.Cert, files.Key
	})
	s.caller = admin
	s.put(key("orders"), "127.0.0.1", 1)
	s.put(catalog.ServiceKey{Namespace: "pay", Name: "payment"}, "127.0.0.2", 1)
	trust, err := certs.Client(certs.Files{CA: files.CA})
	require.NoError(t, err)
	w := s.world("envoy", grpc.WithTransportCredentials(credentials.NewTLS(trust)))
	w.ask(cds)
	require.Len(t, w.take(cds), 1)
	w.ask(eds, "outbound|80||payment.default-group.pay.nacos")
	require.Empty(t, endpoints(t, w.take(eds)[0]))
	for _, name := range []string{"payment.default-group.pay.nacos", "pay.nacos", "7f000002.addr.nacos"} {
		require.Equal(t, dns.RcodeNameError, s.query("udp", name, dns.TypeA).Rcode, name)
	}

	require.NoError(t, s.Stop())
	s.Settings.MeshNamespaces = nil
	_, err = node.Start(s.Settings, slog.New(slog.DiscardHandler))
	require.ErrorContains(t, err, "--mesh-namespaces")
}

func TestNoAnswerBeforeTheNodeHasItsData(t *testing.T) {
	t.Parallel()
	s := start(t)
	require.NoError(t, s.Stop())
	s.Settings.DataDir, s.Settings.ClusterSecret = t.TempDir(), "a secret that only this test knows"
	s.Settings.Peers = []string{s.Settings.Listen, nodetest.Address()} // The other never starts.
	waiting, err := node.Start(s.Settings, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer func() { require.NoError(t, waiting.Stop()) }()

	require.Equal(t, dns.RcodeServerFailure, s.query("tcp", ordersHost, dns.TypeA).Rcode)
	_, err = s.world("envoy").Recv()
	require.Equal(t, codes.Unavailable, status.Code(err))
}

func TestRemoteAnswersAsTheModelDoes(t *testing.T) {
	t.Parallel()
	s := server{Node: nodetest.Start(t, func(s *node.Settings) { s.Auth, s.AdminPassword = "on", password }), t: t, caller: admin}
	s.put(key("orders"), "127.0.0.1", 1, "zone", "a", "management.port", "9090")
	s.put(key("orders"), "127.0.0.2", 1)
	ctx, proxy := t.Context(), discovery.Proxy{IP: "127.0.0.1"}
	answers := func(d discovery.ServiceDiscovery) (all []any) {
		add := func(answer any, err error) {
			require.NoError(t, err)
			all = append(all, answer)
		}
		add(d.Services(ctx))
		add(d.GetService(ctx, ordersHost))
		add(d.InstancesByPort(ctx, ordersHost, 80, discovery.LabelSets{{"zone": "a"}}))
		add(d.GetProxyServiceInstances(ctx, proxy))
		add(d.GetProxyLocality(ctx, proxy))
		add(d.ManagementPorts(ctx, proxy.IP))
		add(d.WorkloadHealthCheckInfo(ctx, proxy.IP))
		return all
	}
	var local []any
	add := func(answer any, err error) {
		require.NoError(t, err)
		local = append(local, answer)
	}
	host, address := ops.MeshHost{Hostname: ordersHost}, ops.MeshAddress{IP: proxy.IP}
	add(ops.MeshServices.Do(ctx, s.Ops(), admin, ops.None{}))
	found, err := ops.MeshService.Do(ctx, s.Ops(), admin, host)
	add(found.Service, err)
	add(ops.MeshInstances.Do(ctx, s.Ops(), admin, ops.MeshPort{MeshHost: host, Port: 80, Labels: `[{"zone": "a"}]`}))
	add(ops.MeshProxyInstances.Do(ctx, s.Ops(), admin, address))
	add(ops.MeshProxyLocality.Do(ctx, s.Ops(), admin, address))
	add(ops.MeshManagementPorts.Do(ctx, s.Ops(), admin, address))
	add(ops.MeshHealthChecks.Do(ctx, s.Ops(), admin, address))
	require.Equal(t, local, answers(discovery.Remote{Server: s.URL(), Username: "nacos", Password: password}))

	require.NoError(t, nodetest.Change(t, s.Node, ops.CreateUser, admin, ops.Body(ops.NewUser{Name: "ann", Password: "one without rights"})))
	for i, hidden := range answers(discovery.Remote{Server: s.URL(), Username: "ann", Password: "one without rights"}) {
		require.Empty(t, hidden)
		require.NotEmpty(t, local[i])
	}
	_, err = discovery.Remote{Server: s.URL()}.Services(ctx)
	require.ErrorContains(t, err, "401")
}
