package nacos_test

import (
	"flag"
	"slices"
	"testing"
	"time"
)

var peer = flag.String("peer", "", "gRPC `address` of a running server without logins, such as Nacos, to measure as well")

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
