package mesh_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	ads "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
	mcp "istio.io/api/mcp/v1alpha1"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestIstiodHearsEachStep(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v1", "v1alpha3"} {
		s, entries := start(t), "networking.istio.io/"+version+"/ServiceEntry"
		s.put(key("orders"), "127.0.0.1", 1)
		s.put(key("orders"), "127.0.0.2", 1)
		w := s.world("")
		for _, typeURL := range []string{"core/v1alpha1/MeshConfig", "networking.istio.io/v1/Gateway", entries} {
			w.nonces[typeURL] = time.Now().String()
			w.ask(typeURL)
		}
		require.Empty(t, w.take("networking.istio.io/v1/Gateway"))
		versions := map[string]bool{}
		next := func() []*networking.WorkloadEntry {
			var resource mcp.Resource
			var entry networking.ServiceEntry
			require.NoError(t, w.take(entries)[0].UnmarshalTo(&resource))
			require.NoError(t, resource.GetBody().UnmarshalTo(&entry))
			require.Equal(t, "rollcall/http."+ordersHost, resource.GetMetadata().GetName())
			require.False(t, versions[resource.GetMetadata().GetVersion()], "istiod skips a version that it knows")
			versions[resource.GetMetadata().GetVersion()] = true
			return entry.GetEndpoints()
		}
		require.Len(t, next(), 2)
		s.put(key("orders"), "127.0.0.1", 0.5)
		require.EqualValues(t, 50, next()[0].GetWeight())
		s.put(key("orders"), "127.0.0.1", 0.5, "version", "v2")
		require.Equal(t, "v2", next()[0].GetLabels()["version"])
		s.remove(key("orders"), "127.0.0.1")
		require.Len(t, next(), 1)
		s.remove(key("orders"), "127.0.0.2")
		require.Empty(t, next())
	}
}

// Each expect is also a check that nothing else was sent before it.
func TestStateOfTheWorld(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.world("envoy")
	w.ask(cds)
	require.Empty(t, w.take(cds))
	w.ask(eds, ordersCluster)
	require.Empty(t, endpoints(t, w.take(eds)[0]))
	w.ask(lds)
	require.Len(t, w.take(lds), 1)
	w.ask(rds, "rollcall")
	w.take(rds)

	s.put(key("orders"), "127.0.0.1", 1)
	require.Len(t, w.take(cds), 1)
	require.Equal(t, []string{"127.0.0.1 100"}, endpoints(t, w.take(eds)[0]))
	w.take(rds)

	s.put(key("orders"), "127.0.0.1", 1, "label", "that Envoy is not sent")
	s.remove(key("orders"), "127.0.0.1")
	require.Empty(t, endpoints(t, w.take(eds)[0]))

	require.NoError(t, nodetest.Change(t, s.Node, ops.DeleteService, s.caller, key("orders")))
	w.take(rds)
	require.Empty(t, w.take(cds), "a cluster goes after the routes to it")
}

func TestNamesThatDoNotExistYet(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.world("gRPC Go")
	w.ask(lds, ordersHost)
	require.Empty(t, w.take(lds))
	s.put(key("other"), "127.0.0.1", 1)
	s.put(key("orders"), "127.0.0.1", 1)
	require.Len(t, w.take(lds), 1)
	w.ask(lds, ordersHost, ordersHost+":80", ordersHost+":81")
	require.Len(t, w.take(lds), 2)
}

func TestABareHostKeepsItsGRPCPort(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.put(key("orders"), "127.0.0.1", 1, "protocol", "grpc")
	s.put(key("orders"), "127.0.0.2", 1)
	w := s.world("gRPC Go")
	w.ask(rds, ordersHost)
	routes := w.take(rds)
	require.Len(t, routes, 1)
	require.Contains(t, string(routes[0].GetValue()), "outbound|50051||"+ordersHost)
}

func TestAnEndlessNameIsRefused(t *testing.T) {
	t.Parallel()
	w := start(t).world("envoy")
	w.ask(eds, strings.Repeat("x", 2000))
	_, err := w.Recv()
	require.Equal(t, codes.InvalidArgument, status.Code(err))
}

func TestDelta(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.put(key("orders"), "127.0.0.1", 1)
	s.put(key("billing"), "127.0.0.1", 1)
	open := func(first *ads.DeltaDiscoveryRequest) func(*ads.DeltaDiscoveryRequest) *ads.DeltaDiscoveryResponse {
		ctx, client := s.dial()
		stream, err := client.DeltaAggregatedResources(ctx)
		require.NoError(t, err)
		require.NoError(t, stream.Send(first))
		return func(request *ads.DeltaDiscoveryRequest) *ads.DeltaDiscoveryResponse {
			if request != nil {
				require.NoError(t, stream.Send(request))
			}
			response, err := stream.Recv()
			require.NoError(t, err)
			return response
		}
	}
	next := open(&ads.DeltaDiscoveryRequest{TypeUrl: eds, ResourceNamesSubscribe: []string{ordersCluster, "unknown"}})
	first := next(nil)
	require.Equal(t, []string{"unknown"}, first.GetRemovedResources())
	again := next(&ads.DeltaDiscoveryRequest{TypeUrl: eds, ResourceNamesSubscribe: []string{ordersCluster}, ResponseNonce: "outdated"})
	require.Equal(t, first.GetResources()[0].GetVersion(), again.GetResources()[0].GetVersion())
	s.put(key("billing"), "127.0.0.2", 1)
	s.put(key("orders"), "127.0.0.1", 2)
	require.Equal(t, []string{"127.0.0.1 200"}, endpoints(t, next(nil).GetResources()[0].GetResource()))

	has := map[string]string{"gone": "1"}
	for _, cluster := range next(&ads.DeltaDiscoveryRequest{TypeUrl: cds}).GetResources() {
		has[cluster.GetName()] = cluster.GetVersion()
	}
	has[ordersCluster] = "older"
	s.Restart()
	s.put(key("orders"), "127.0.0.1", 1)
	s.put(key("billing"), "127.0.0.1", 1)
	resumed := open(&ads.DeltaDiscoveryRequest{TypeUrl: cds, InitialResourceVersions: has})(nil)
	require.Len(t, resumed.GetResources(), 1, "versions survive a restart")
	require.Equal(t, []string{"gone"}, resumed.GetRemovedResources())
}

func TestDrainWaitsForTheAckOfAnXDSClient(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.put(key("orders"), "127.0.0.1", 1)
	s.put(key("orders"), "127.0.0.2", 1)
	require.NoError(t, nodetest.Change(t, s.Node, ops.UpdateService, s.caller, ops.ServiceSettings{ServiceKey: key("orders"), Values: naming.ServiceValues{Metadata: map[string]string{"mesh.port.http": "web"}}}))
	w := s.world("envoy")
	w.ask(eds, ordersCluster)
	w.take(eds)
	drain := func(timeout time.Duration) drain.Verdict {
		result, err := ops.Drain.Do(t.Context(), s.Ops(), s.caller, ops.Draining{Target: naming.Target{Address: "127.0.0.1"}, Timeout: ops.Duration{Duration: timeout}})
		require.NoError(t, err)
		return result
	}
	require.Equal(t, "proxy", drain(0).Behind[0].Client.App)

	require.Equal(t, []string{"127.0.0.2 100"}, endpoints(t, w.expect(eds)[0]))
	require.NoError(t, w.Send(&ads.DiscoveryRequest{
		TypeUrl: eds, ResourceNames: w.names[eds], ResponseNonce: w.nonces[eds], ErrorDetail: status.New(codes.InvalidArgument, "no").Proto(),
	}))
	require.False(t, drain(200*time.Millisecond).Proven, "a rejection proves nothing")

	s.put(key("orders"), "127.0.0.2", 2)
	require.Equal(t, []string{"127.0.0.2 200"}, endpoints(t, w.take(eds)[0]), "what was rejected is not repeated")
	require.Equal(t, 1, drain(time.Minute).Acknowledged)

	explanation, err := ops.Explain.Do(t.Context(), s.Ops(), s.caller, ops.Explaining{Target: naming.Target{Service: "orders"}, Since: ops.Duration{Duration: time.Hour}})
	require.NoError(t, err)
	report := explanation.Services[0]
	require.Equal(t, naming.ViaXDS, report.Subscribers[0].Via)
	require.Equal(t, []string{ordersHost + ":80"}, report.Mesh.Hosts)
	require.Contains(t, report.Mesh.Problems[0], `mesh.port.http="web" is no port`)
}

func TestClientThatNeverAcksIsSentLittle(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.put(key("orders"), "127.0.0.1", 1)
	deaf, quick := s.world("envoy"), s.world("envoy")
	deaf.ask(eds, ordersCluster)
	quick.ask(eds, ordersCluster)
	quick.take(eds)
	for weight := 2; weight <= 100; weight++ {
		s.put(key("orders"), "127.0.0.1", float64(weight))
		quick.take(eds)
	}
	deaf.expect(eds)
	responses := 1
	for deaf.ask(eds, ordersCluster); endpoints(t, deaf.take(eds)[0])[0] != "127.0.0.1 10000"; {
		responses++
	}
	require.Less(t, responses, 20)
}

// BenchmarkOneChangeAmong5000 times a change of weight from the call to the
// client, which watches every service. The baseline is its first, full answer.
func BenchmarkOneChangeAmong5000(b *testing.B) {
	s := start(b)
	names := make([]string, 5000)
	for i := range names {
		for host := 1; host <= 3; host++ {
			s.put(key(fmt.Sprint("s", i)), fmt.Sprint("127.0.0.", host), 1)
		}
		names[i] = fmt.Sprintf("outbound|80||s%d.default-group.public.nacos", i)
	}
	w, began := s.world("envoy"), time.Now()
	w.ask(eds, names...)
	require.Len(b, w.expect(eds), len(names))
	full := time.Since(began)

	var took []time.Duration
	var pushed []*anypb.Any
	rebuilds := func() (count float64) {
		response, err := http.Get(s.URL() + "/metrics")
		require.NoError(b, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(b, err)
		_, value, _ := strings.Cut(string(text), "\nrollcall_mesh_rebuilds_total ")
		_, err = fmt.Sscan(value, &count)
		require.NoError(b, err)
		return count
	}
	rebuilt := rebuilds()
	for b.Loop() {
		w.ask(eds, names...)
		began = time.Now()
		s.put(key("s0"), "127.0.0.1", float64(2+len(took)%2))
		pushed = w.expect(eds)
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	b.ReportMetric((rebuilds()-rebuilt)/float64(len(took)), "rebuilds/op")
	b.ReportMetric(float64(len(pushed)), "resources/op")
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(full.Seconds()*1000, "all-services-ms")
}
