package nacos_test

import (
	"crypto/rand"
	"flag"
	"io"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/nacos/wire"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

var peer = flag.String("peer", "", "gRPC `address` of a running server without logins, such as Nacos, to measure as well")

// BenchmarkRegisterToSubscriber times a change from the start of one client's
// register call until another client has the list with it, on an idle server.
// The baseline is a bare TCP round trip, which crosses loopback as often.
func BenchmarkRegisterToSubscriber(b *testing.B) {
	b.Run("loopback", benchmarkRoundTrip)
	b.Run("rollcall", func(b *testing.B) {
		address := nodetest.Start(b).GRPCAddress()
		benchmarkRegister(b, address, address)
	})
	if *peer != "" {
		b.Run("peer", func(b *testing.B) { benchmarkRegister(b, *peer, *peer) })
	}
}

func benchmarkRegister(b *testing.B, providerAt, subscriberAt string) {
	service, seen := "bench-"+rand.Text(), make(chan string, 1024)
	subscriber, err := nacostest.Dial(b.Context(), subscriberAt, nacostest.Options{OnService: func(list wire.ServiceInfo) {
		for _, host := range list.Hosts {
			seen <- host.Metadata["change"]
		}
	}})
	require.NoError(b, err)
	defer subscriber.Close()
	provider, err := nacostest.Dial(b.Context(), providerAt, nacostest.Options{})
	require.NoError(b, err)
	defer provider.Close()
	_, err = subscriber.Subscribe(b.Context(), service)
	require.NoError(b, err)

	instance := wire.NewInstance("127.0.0.1", 1)
	measure(b, func(n int) {
		instance.Metadata = wire.StringMap{"change": strconv.Itoa(n)}
		require.NoError(b, provider.Register(b.Context(), service, instance))
		for arrived := ""; arrived != instance.Metadata["change"]; {
			arrived = receive(b, seen)
		}
	})
}

func benchmarkRoundTrip(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(b, err)
	defer client.Close()
	echo, err := listener.Accept()
	require.NoError(b, err)
	defer echo.Close()
	go func() { _, _ = io.Copy(echo, echo) }()

	message := make([]byte, 600)
	measure(b, func(int) {
		_, err := client.Write(message)
		require.NoError(b, err)
		_, err = io.ReadFull(client, message)
		require.NoError(b, err)
	})
}

// measure reports the median and the 99th percentile of step.
func measure(b *testing.B, step func(n int)) {
	var times []time.Duration
	for b.Loop() {
		begin := time.Now()
		step(len(times))
		times = append(times, time.Since(begin))
	}
	slices.Sort(times)
	for unit, percent := range map[string]int{"p50-ms": 50, "p99-ms": 99} {
		b.ReportMetric(times[len(times)*percent/100].Seconds()*1000, unit)
	}
}
