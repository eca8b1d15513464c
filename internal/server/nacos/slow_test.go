package nacos_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// behind names the subscribers of a service that have not acknowledged its list.
func (s server) behind(service string) (ips []string) {
	all, err := ops.ListSubscribers.Do(s.t.Context(), s.Ops(), auth.Caller{}, nacos.ServiceKey("", "", service))
	require.NoError(s.t, err)
	for _, subscriber := range all {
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

// A crowd is a service of 500 instances, one of which changes its weight, and its subscribers.
type crowd struct {
	tb       testing.TB
	address  string
	provider *nacostest.Conn
	changing wire.Instance
}

func newCrowd(tb testing.TB, address string) *crowd {
	c := &crowd{tb: tb, address: address, changing: wire.NewInstance("127.0.0.1", 1)}
	c.provider = c.dial(nacostest.Options{})
	fleet := make([]wire.Instance, 499)
	for n := range fleet {
		fleet[n] = wire.NewInstance("127.0.0.2", n+1)
	}
	require.NoError(tb, c.dial(nacostest.Options{}).RegisterBatch(tb.Context(), "cart", fleet...))
	return c
}

func (c *crowd) dial(opts nacostest.Options) *nacostest.Conn {
	conn, err := nacostest.Dial(c.tb.Context(), c.address, opts)
	require.NoError(c.tb, err)
	c.tb.Cleanup(conn.Close)
	return conn
}

// subscribe adds subscribers at 127.0.net.x, which read only once reading is
// closed. It returns a test of whether all of them have the latest weight.
func (c *crowd) subscribe(count, net int, reading <-chan struct{}) (current func() bool) {
	weights := make([]atomic.Int64, count)
	for n := range weights {
		_, err := c.dial(nacostest.Options{ClientIP: fmt.Sprintf("127.0.%d.%d", net, n), OnPush: func(p *wire.Payload) bool {
			select {
			case <-reading:
			case <-c.tb.Context().Done():
			}
			weights[n].Store(firstWeight(p.Body))
			return true
		}}).Subscribe(c.tb.Context(), "cart")
		require.NoError(c.tb, err)
	}
	return func() bool {
		for n := range weights {
			if weights[n].Load() != int64(c.changing.Weight) {
				return false
			}
		}
		return true
	}
}

func (c *crowd) change(times int) {
	for range times {
		c.changing.Weight++
		require.NoError(c.tb, c.provider.Register(c.tb.Context(), "cart", c.changing))
	}
}

func now() <-chan struct{} {
	passed := make(chan struct{})
	close(passed)
	return passed
}

// The test is not parallel, since it weighs the heap of the whole process.
func TestSubscribersThatStopReadingCostOnlyThemselves(t *testing.T) {
	s := server{Node: nodetest.Start(t), t: t}
	c, resume := newCrowd(t, s.GRPCAddress()), make(chan struct{})
	stalledAreCurrent := c.subscribe(10, 1, resume)

	// A queue of these lists would be 160 MB even if the stalled shared it. Retries
	// fill at most the flow-control windows, which hold 1 MiB each.
	before := liveHeap()
	c.change(1000)
	require.Less(t, liveHeap()-before, int64(30<<20))

	readersAreCurrent := c.subscribe(40, 2, now())
	c.change(10)
	eventually(t, readersAreCurrent)
	eventually(t, func() bool {
		behind := s.behind("cart")
		return len(behind) == 10 && behind[0] == "127.0.1.0" && behind[9] == "127.0.1.9"
	}, "just the stalled are named")

	close(resume)
	eventually(t, stalledAreCurrent)
}

// BenchmarkPushBesideStalledSubscribers times a change of a list of 500 until
// 40 subscribers have it, alone and beside 10 that have stopped reading.
func BenchmarkPushBesideStalledSubscribers(b *testing.B) {
	for _, stalled := range []int{0, 10} {
		b.Run(fmt.Sprint("stalled=", stalled), func(b *testing.B) {
			c := newCrowd(b, nodetest.Start(b).GRPCAddress())
			c.subscribe(stalled, 1, nil)
			current := c.subscribe(40, 2, now())
			measure(b, func(int) {
				for c.change(1); !current(); {
					time.Sleep(100 * time.Microsecond)
				}
			})
			b.ReportMetric(float64(liveHeap())/1e6, "heap-MB")
		})
	}
}

// firstWeight finds the instance that changes, which sorts first, without decoding the list.
func firstWeight(list []byte) (weight int64) {
	_, rest, _ := bytes.Cut(list, []byte(`"weight":`))
	number, _, _ := bytes.Cut(rest, []byte(".0,"))
	weight, _ = strconv.ParseInt(string(number), 10, 64) // A push without a list gives 0.
	return weight
}
