package mesh_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpoint "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	ads "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

const (
	lds = "type.googleapis.com/envoy.config.listener.v3.Listener"
	rds = "type.googleapis.com/envoy.config.route.v3.RouteConfiguration"
	cds = "type.googleapis.com/envoy.config.cluster.v3.Cluster"
	eds = "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment"

	ordersHost    = "orders.default-group.public.nacos"
	ordersCluster = "outbound|80||" + ordersHost
)

type server struct {
	*nodetest.Node
	t      testing.TB
	caller auth.Caller
}

func start(t testing.TB, changes ...func(*node.Settings)) server {
	t.Helper()
	on := func(s *node.Settings) { s.XDSListen, s.DNSListen = nodetest.Address(), nodetest.Address() }
	return server{Node: nodetest.Start(t, append([]func(*node.Settings){on}, changes...)...), t: t}
}

func key(name string) catalog.ServiceKey { return catalog.ServiceKey{Name: name} }

// put registers an instance that needs no beat for an hour.
func (s server) put(service catalog.ServiceKey, ip string, weight float64, metadata ...string) {
	s.t.Helper()
	i := catalog.Instance{Weight: weight, Healthy: true, Enabled: true, Ephemeral: true}
	values := map[string]string{"preserved.heart.beat.timeout": "3600000", "preserved.ip.delete.timeout": "3600000"}
	for n := 0; n < len(metadata); n += 2 {
		values[metadata[n]] = metadata[n+1]
	}
	i.Addr, i.Metadata = catalog.Addr{IP: ip, Port: 8080}, catalog.NewMetadata(values)
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.Register, s.caller, ops.ServiceInstance{ServiceKey: service, Instance: i}))
}

func (s server) remove(service catalog.ServiceKey, ip string) {
	s.t.Helper()
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.Deregister, s.caller, ops.ServiceAddress{ServiceKey: service, Addr: catalog.Addr{IP: ip, Port: 8080}, Ephemeral: true}))
}

func (s server) dial(options ...grpc.DialOption) (context.Context, ads.AggregatedDiscoveryServiceClient) {
	s.t.Helper()
	conn, err := grpc.NewClient(s.Settings.XDSListen, append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}, options...)...)
	require.NoError(s.t, err)
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	s.t.Cleanup(func() { cancel(); require.NoError(s.t, conn.Close()) })
	return ctx, ads.NewAggregatedDiscoveryServiceClient(conn)
}

// A world is a state-of-the-world stream.
type world struct {
	ads.AggregatedDiscoveryService_StreamAggregatedResourcesClient
	t      testing.TB
	node   *core.Node
	names  map[string][]string
	nonces map[string]string
}

func (s server) world(agent string, options ...grpc.DialOption) *world {
	s.t.Helper()
	ctx, client := s.dial(options...)
	stream, err := client.StreamAggregatedResources(ctx)
	require.NoError(s.t, err)
	return &world{stream, s.t, &core.Node{Id: "proxy", UserAgentName: agent}, map[string][]string{}, map[string]string{}}
}

// ask names what is wanted of a type, and thereby acknowledges its last response.
func (w *world) ask(typeURL string, names ...string) {
	w.t.Helper()
	w.names[typeURL] = names
	require.NoError(w.t, w.Send(&ads.DiscoveryRequest{Node: w.node, TypeUrl: typeURL, ResourceNames: names, ResponseNonce: w.nonces[typeURL]}))
	w.node = nil
}

// expect reads the next response, which must be of that type, without an ack.
func (w *world) expect(typeURL string) []*anypb.Any {
	w.t.Helper()
	response, err := w.Recv()
	require.NoError(w.t, err)
	require.Equal(w.t, typeURL, response.GetTypeUrl())
	w.nonces[typeURL] = response.GetNonce()
	return response.GetResources()
}

func (w *world) take(typeURL string) []*anypb.Any {
	w.t.Helper()
	defer w.ask(typeURL, w.names[typeURL]...)
	return w.expect(typeURL)
}

// endpoints lists an assignment as "ip weight", after Envoy's own checks of it.
func endpoints(t testing.TB, body *anypb.Any) (all []string) {
	t.Helper()
	var assignment endpoint.ClusterLoadAssignment
	require.NoError(t, body.UnmarshalTo(&assignment))
	require.NoError(t, assignment.ValidateAll())
	for _, group := range assignment.GetEndpoints() {
		for _, e := range group.GetLbEndpoints() {
			all = append(all, fmt.Sprint(e.GetEndpoint().GetAddress().GetSocketAddress().GetAddress(), " ", e.GetLoadBalancingWeight().GetValue()))
		}
	}
	return all
}
