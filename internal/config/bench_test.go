package config_test

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/nacos/wire"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

var peerAddress = flag.String("peer", "", "gRPC address of another server, such as Nacos, to measure beside Rollcall")

// BenchmarkPublishToLastListener measures from the start of a publish until
// the last listener has the content. One listener is the baseline.
func BenchmarkPublishToLastListener(b *testing.B) {
	for _, c := range []struct {
		name      string
		listeners int
		follow    follower
	}{{"one", 1, followBare}, {"1000-bare", 1000, followBare}, {"1000-grpc-go", 1000, follow}} {
		for _, size := range []int{1, 3} {
			b.Run(fmt.Sprintf("%s/nodes=%d", c.name, size), func(b *testing.B) {
				var addresses []string
				for _, n := range nodetest.Cluster(b, size) {
					addresses = append(addresses, n.GRPCAddress())
				}
				fanOut(b, addresses, c.listeners, c.follow)
			})
		}
		if *peerAddress != "" {
			b.Run(c.name+"/peer", func(b *testing.B) { fanOut(b, []string{*peerAddress}, c.listeners, c.follow) })
		}
	}
}

type follower func(b *testing.B, address, dataID string, i int, fetched, settled *sync.WaitGroup)

func fanOut(b *testing.B, addresses []string, listeners int, follow follower) {
	dataID := fmt.Sprint("fan-out-", time.Now().UnixNano())
	var fetched, settled sync.WaitGroup
	for i := range listeners {
		follow(b, addresses[i%len(addresses)], dataID, i, &fetched, &settled)
	}
	publisher, err := nacostest.Dial(b.Context(), addresses[0], nacostest.Options{})
	require.NoError(b, err)
	defer publisher.Close()
	var took []time.Duration
	for b.Loop() {
		fetched.Add(listeners)
		settled.Add(listeners)
		start := time.Now()
		require.NoError(b, publisher.Publish(b.Context(), dataID, fmt.Sprintf("%01024d", len(took))))
		fetched.Wait()
		took = append(took, time.Since(start))
		settled.Wait()
	}
	b.ReportMetric(median(took), "p50-ms")
	b.ReportMetric(slices.Max(took).Seconds()*1000, "max-ms")
}

// follow takes an SDK's steps after each push: listen, fetch, listen again.
func follow(b *testing.B, address, dataID string, i int, fetched, settled *sync.WaitGroup) {
	pushed := make(chan struct{}, 1)
	ctx := b.Context()
	conn, err := nacostest.Dial(ctx, address, nacostest.Options{
		ClientIP: fmt.Sprintf("127.0.%d.%d", i/250, 1+i%250),
		OnConfig: func(wire.Config) {
			select {
			case pushed <- struct{}{}:
			default:
			}
		},
	})
	require.NoError(b, err)
	b.Cleanup(conn.Close)
	_, err = conn.Listen(ctx, dataID, "")
	require.NoError(b, err)
	go func() {
		for md5 := ""; ; {
			select {
			case <-conn.Done():
				return
			case <-pushed:
			}
			if changed, err := conn.Listen(ctx, dataID, md5); err == nil && !changed || ctx.Err() != nil {
				continue
			}
			answer, err := conn.Get(ctx, dataID)
			fetched.Done()
			if md5 = config.MD5([]byte(answer.Content)); err == nil {
				_, err = conn.Listen(ctx, dataID, md5)
			}
			if err != nil {
				b.Error(err)
			}
			settled.Done()
		}
	}()
}

// BenchmarkPublishAfterChurn shows whether writes slow down: it reports the
// median of the first and of the last 1,000 of 20,000.
func BenchmarkPublishAfterChurn(b *testing.B) {
	for b.Loop() {
		n := nodetest.Start(b)
		openPolls(b, n)
		took := make([]time.Duration, 20_000)
		for i := range took {
			start := time.Now()
			churn(b, n, 1, 1)
			took[i] = time.Since(start)
		}
		b.ReportMetric(median(took[:1000]), "first-ms")
		b.ReportMetric(median(took[len(took)-1000:]), "last-ms")
		b.ReportMetric(float64(diskUse(b, n)>>20), "disk-MiB")
	}
}

func median(took []time.Duration) float64 {
	return slices.Sorted(slices.Values(took))[len(took)/2].Seconds() * 1000
}
