package config_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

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
