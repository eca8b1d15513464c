package node_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/audit"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// BenchmarkAuditGrowth has a config read from 200,000 addresses, a day's whole allowance. It reports
// what the sealed records take in the file and in memory, and the time to search and verify them all.
func BenchmarkAuditGrowth(b *testing.B) {
	const readers = 200_000
	n := nodetest.Start(b, func(s *node.Settings) { s.DataKey = sealtest.Key("a") })
	key := config.Key{Namespace: "production", Group: "DEFAULT_GROUP", DataID: "orders-service.yaml"}
	_, err := ops.PublishConfig.Do(b.Context(), n.Ops(), auth.Caller{}, ops.Publication{Key: key, Content: "x"})
	require.NoError(b, err)
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	empty := heap()
	var status audit.Status
	for i := range readers {
		from := netip.AddrFrom4([4]byte{127, byte(i >> 16), byte(i >> 8), byte(i)})
		caller := auth.Caller{Client: auth.Client{Remote: netip.AddrPortFrom(from, 1), IP: from.String(), App: "orders-service"}}
		_, err := ops.FetchConfig.Do(b.Context(), n.Ops(), caller, ops.ConfigFetch{Key: key})
		require.NoError(b, err)
		for waiting := i%10_000 == 9_999; waiting; waiting = status.Waiting > 0 {
			status, err = ops.AuditStatus.Do(b.Context(), n.Ops(), auth.Caller{}, ops.None{})
			require.NoError(b, err)
		}
	}
	began := time.Now()
	_, err = ops.SearchAudit.Do(b.Context(), n.Ops(), auth.Caller{}, ops.AuditQuery{AuditFilter: ops.AuditFilter{User: "nobody"}})
	require.NoError(b, err)
	b.ReportMetric(time.Since(began).Seconds(), "s/search")
	began = time.Now()
	verified, err := ops.VerifyAudit.Do(b.Context(), n.Ops(), auth.Caller{}, ops.AuditCheck{})
	require.NoError(b, err)
	require.Greater(b, verified.Records, readers)
	b.ReportMetric(time.Since(began).Seconds(), "s/verify")
	b.ReportMetric(heap()-empty, "MiB-heap")

	n.Restart()
	b.ReportMetric(heap()-empty, "MiB-heap-restarted")
	file, err := os.Stat(filepath.Join(n.Settings.DataDir, "state.db"))
	require.NoError(b, err)
	b.ReportMetric(float64(file.Size())/readers, "B-file/record")
	b.ReportMetric(float64(status.Streams[len(status.Streams)-1].Bytes)/readers, "B-counted/record")
}
