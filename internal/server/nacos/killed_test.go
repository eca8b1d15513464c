package nacos_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"encoding/json"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func TestAThousandKilledClientsLeaveBecauseTheirPortsRefuse(t *testing.T) {
	s := start(t)
	killClients(t, s.GRPCAddress(), 1000)
	response, err := http.Get(s.URL() + "/api/v1/timeline?kind=removed&limit=1000")
	require.NoError(t, err)
	defer response.Body.Close()
	var page struct{ Events []struct{ Detail string } }
	require.NoError(t, json.NewDecoder(response.Body).Decode(&page))
	removals := fmt.Sprint(page.Events)
	// On a starved machine even a refusal can take longer than a probe waits.
	require.Equal(t, 1000, strings.Count(removals, "its port "), "removals on a probe's evidence")
	require.Contains(t, removals, "its port refuses")
}

func TestABatchNamesAnAddressInFewClusters(t *testing.T) {
	c := start(t).dial(nacostest.Options{})
	batch := make([]wire.Instance, 101)
	for i := range batch {
		batch[i] = wire.NewInstance("127.0.0.1", 1)
		batch[i].ClusterName = fmt.Sprint("c", i)
	}
	require.NoError(t, c.RegisterBatch(t.Context(), "orders", batch[:100]...))
	require.ErrorContains(t, c.RegisterBatch(t.Context(), "orders", batch...), "more than 100 times")
}

// BenchmarkKilledClientsLeave times the deaths of many providers at once, from
// the first closed socket until a subscriber has the list without any of them.
// The baseline is the death of one.
func BenchmarkKilledClientsLeave(b *testing.B) {
	servers := []struct{ name, address string }{{"rollcall", nodetest.Start(b).GRPCAddress()}}
	if *peer != "" {
		servers = append(servers, struct{ name, address string }{"peer", *peer})
	}
	for _, server := range servers {
		for _, clients := range []int{1, 1000} {
			b.Run(fmt.Sprint(server.name, "/", clients), func(b *testing.B) {
				var sum, longest time.Duration
				for b.Loop() {
					took := killClients(b, server.address, clients)
					sum, longest = sum+took, max(longest, took)
				}
				b.ReportMetric(0, "ns/op") // It would count the connecting.
				b.ReportMetric(sum.Seconds()*1000/float64(b.N), "mean-ms")
				b.ReportMetric(longest.Seconds()*1000, "max-ms")
			})
		}
	}
}

// killClients registers providers whose ports refuse, each over a connection of
// its own, closes them all, and returns how long a subscriber still listed any.
func killClients(t testing.TB, address string, count int) time.Duration {
	service, seen := "killed-"+rand.Text(), new(cache)
	dial := func(opts nacostest.Options) *nacostest.Conn {
		c, err := nacostest.Dial(t.Context(), address, opts)
		require.NoError(t, err)
		t.Cleanup(c.Close)
		return c
	}
	await := func(size int) {
		require.Eventually(t, func() bool { return len(seen.get().Hosts) == size }, patience, time.Millisecond, "a list of %d", size)
	}
	providers := make([]*nacostest.Conn, count)
	for i := range providers {
		// Python's replay time is the longest, so the end of a hold cannot pass for a probe's work.
		providers[i] = dial(nacostest.Options{Agent: "Nacos-Python-Client:v2.0.9"})
		require.NoError(t, providers[i].Register(t.Context(), service, wire.NewInstance(fmt.Sprintf("127.1.%d.%d", i/250, i%250+1), 1)))
	}
	subscriber := dial(nacostest.Options{OnService: seen.put})
	defer subscriber.Close()
	list, err := subscriber.Subscribe(t.Context(), service)
	require.NoError(t, err)
	seen.put(list)
	await(count)

	began := time.Now()
	for _, c := range providers {
		go c.Close()
	}
	await(0)
	return time.Since(began)
}
