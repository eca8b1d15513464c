package nacos_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func connect(b *testing.B, address string) *nacostest.Conn {
	c, err := nacostest.Dial(b.Context(), address, nacostest.Options{})
	require.NoError(b, err)
	b.Cleanup(c.Close)
	return c
}

// BenchmarkClusterIdleTraffic reports the bytes a second in all calls among three
// nodes, while connected clients each hold an instance and a subscription.
func BenchmarkClusterIdleTraffic(b *testing.B) {
	for _, clients := range []int{0, 100, 2000} {
		b.Run("clients="+strconv.Itoa(clients), func(b *testing.B) {
			nodes := nodetest.Cluster(b, 3)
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
