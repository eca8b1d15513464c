package nacos_test

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/nacos/wire"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

var secondPeer = flag.String("second-peer", "", "gRPC `address` of another node of the cluster of -peer")

// threeNodes starts a cluster and returns its nodes, the leader first.
func threeNodes(b *testing.B) []*nodetest.Node {
	nodes := nodetest.Cluster(b, 3)
	status, err := nodes[0].Ops().Cluster.Status(b.Context(), auth.Caller{})
	require.NoError(b, err)
	leader := slices.IndexFunc(nodes, func(n *nodetest.Node) bool { return n.HTTPAddress() == status.Leader })
	require.NotEqual(b, -1, leader, "there is no leader")
	nodes[0], nodes[leader] = nodes[leader], nodes[0]
	return nodes
}

func connect(b *testing.B, address string) *nacostest.Conn {
	c, err := nacostest.Dial(b.Context(), address, nacostest.Options{})
	require.NoError(b, err)
	b.Cleanup(c.Close)
	return c
}

// BenchmarkClusterRegisterToSubscriber is BenchmarkRegisterToSubscriber with the
// two clients on different nodes. The baseline has them on the same one.
func BenchmarkClusterRegisterToSubscriber(b *testing.B) {
	nodes := threeNodes(b)
	b.Run("same node", func(b *testing.B) { benchmarkRegister(b, nodes[1].GRPCAddress(), nodes[1].GRPCAddress()) })
	b.Run("another node", func(b *testing.B) { benchmarkRegister(b, nodes[1].GRPCAddress(), nodes[2].GRPCAddress()) })
	if *secondPeer != "" {
		b.Run("peer", func(b *testing.B) { benchmarkRegister(b, *peer, *secondPeer) })
	}
}

// BenchmarkClusterPublish times a publish of 1 KB from one client. The baseline
// is one write and flush of as much to the same disk.
func BenchmarkClusterPublish(b *testing.B) {
	content := strings.Repeat("x", 1000)
	b.Run("fsync", func(b *testing.B) {
		file, err := os.Create(filepath.Join(b.TempDir(), "file"))
		require.NoError(b, err)
		defer file.Close()
		measure(b, func(int) {
			_, err := file.WriteString(content)
			require.NoError(b, err)
			require.NoError(b, file.Sync())
		})
	})
	publish := func(b *testing.B, address string) {
		c := connect(b, address)
		measure(b, func(n int) { require.NoError(b, c.Publish(b.Context(), "bench", content+strconv.Itoa(n))) })
	}
	b.Run("lone node", func(b *testing.B) { publish(b, nodetest.Start(b).GRPCAddress()) })
	nodes := threeNodes(b)
	b.Run("leader", func(b *testing.B) { publish(b, nodes[0].GRPCAddress()) })
	b.Run("follower", func(b *testing.B) { publish(b, nodes[1].GRPCAddress()) })
	if *peer != "" {
		b.Run("peer", func(b *testing.B) { publish(b, *peer) })
	}
}

// BenchmarkClusterIdleTraffic reports the bytes a second in all calls among three
// nodes, while connected clients each hold an instance and a subscription.
func BenchmarkClusterIdleTraffic(b *testing.B) {
	for _, clients := range []int{0, 100, 2000} {
		b.Run("clients="+strconv.Itoa(clients), func(b *testing.B) {
			nodes := threeNodes(b)
			for i := range clients {
				c, service := connect(b, nodes[i%3].GRPCAddress()), "service"+strconv.Itoa(i/5)
				require.NoError(b, c.Register(b.Context(), service, wire.NewInstance("127.0.0.1", 20000+i)))
				_, err := c.Subscribe(b.Context(), service)
				require.NoError(b, err)
			}
			time.Sleep(3 * time.Second) // The last registrations spread.
			before, began := peerBytes(b, nodes), time.Now()
			for b.Loop() {
				time.Sleep(time.Second)
			}
			b.ReportMetric((peerBytes(b, nodes)-before)/time.Since(began).Seconds(), "peer-B/s")
		})
	}
}

func peerBytes(b *testing.B, nodes []*nodetest.Node) (sum float64) {
	for _, n := range nodes {
		request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, n.URL()+"/metrics", nil)
		require.NoError(b, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(b, err)
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(response.Body)
		require.NoError(b, err)
		require.NoError(b, response.Body.Close())
		for _, series := range families["rollcall_peer_bytes_total"].GetMetric() {
			sum += series.GetCounter().GetValue()
		}
	}
	return sum
}
