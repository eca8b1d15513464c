package nacos_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/nacos"
	"github.com/rollcall-registry/rollcall/internal/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/nacos/wire"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

// behind names the subscribers of a service that have not acknowledged its list.
func (s server) behind(service string) (ips []string) {
	replies, err := s.Ops().Naming.Inspect(s.t.Context(), auth.Caller{}, naming.Question{Service: nacos.ServiceKey("", "", service)})
	require.NoError(s.t, err)
	for _, subscriber := range replies[0].Answer.Subscribers {
		if !subscriber.Current {
			ips = append(ips, subscriber.Client.IP)
		}
	}
	slices.Sort(ips)
	return ips
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second one empties the buffer pools.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// The test is not parallel, since it weighs the heap of the whole process.
func TestSubscribersThatStopReadingCostOnlyThemselves(t *testing.T) {
	const instances, readers, stalled, changes = 500, 40, 10, 100
	s, ctx := server{Node: nodetest.Start(t), t: t}, t.Context()
	fleet := make([]wire.Instance, instances-1)
	for n := range fleet {
		fleet[n] = wire.NewInstance("127.0.0.2", n+1)
	}
	require.NoError(t, s.dial(nacostest.Options{}).RegisterBatch(ctx, "cart", fleet...))

	// The instance that changes sorts first, so a reader finds it without decoding the list.
	weights, stalledIPs, resume := make([]atomic.Int64, readers+stalled), []string{}, make(chan struct{})
	for n := range weights {
		opts := nacostest.Options{ClientIP: fmt.Sprintf("127.0.1.%d", 100+n), OnPush: func(p *wire.Payload) bool {
			if n < stalled {
				select {
				case <-resume:
				case <-ctx.Done():
				}
			}
			weights[n].Store(firstWeight(p.Body))
			return true
		}}
		if n < stalled {
			stalledIPs = append(stalledIPs, opts.ClientIP)
		}
		_, err := s.dial(opts).Subscribe(ctx, "cart")
		require.NoError(t, err)
	}

	provider, changing := s.dial(nacostest.Options{}), wire.NewInstance("127.0.0.1", 1)
	haveLatest := func(weights []atomic.Int64) func() bool {
		return func() bool {
			for n := range weights {
				if weights[n].Load() != int64(changing.Weight) {
					return false
				}
			}
			return true
		}
	}
	churn := func() int64 {
		for range changes {
			changing.Weight++
			require.NoError(t, provider.Register(ctx, "cart", changing))
		}
		eventually(t, haveLatest(weights[stalled:]), "the readers must end with the last state")
		eventually(t, func() bool { return slices.Equal(s.behind("cart"), stalledIPs) }, "the stalled must be named")
		return liveHeap()
	}
	before := churn()
	churn()
	// Were the lists queued for the stalled, that would be 2*100 of 170 KB each,
	// even if shared. Their retries fill at most their windows, of 1 MiB each.
	require.Less(t, churn()-before, int64(25<<20))

	close(resume)
	eventually(t, haveLatest(weights), "the stalled must catch up")
}

func firstWeight(list []byte) (weight int64) {
	_, rest, _ := bytes.Cut(list, []byte(`"weight":`))
	number, _, _ := bytes.Cut(rest, []byte(","))
	weight, _ = strconv.ParseInt(string(number), 10, 64) // A push without a list gives 0.
	return weight
}
