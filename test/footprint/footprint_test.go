// Package footprint measures what the built binary costs while it does nothing.
package footprint

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// idleTime lets the work of starting end, and the periodic work begin.
const idleTime = 10 * time.Second

// BenchmarkIdleMemory reports the resident memory of an empty node, and the
// part of it that is not mapped from files such as the binary. The first command
// makes the node build /api/v1. Run it with -benchtime 1x.
func BenchmarkIdleMemory(b *testing.B) {
	b.Run("fresh", func(b *testing.B) { measureIdle(b, harness.StartNode(b)) })
	b.Run("after-a-command", func(b *testing.B) {
		node := harness.StartNode(b)
		node.Run("service", "list")
		measureIdle(b, node)
	})
}

func measureIdle(b *testing.B, node *harness.Node) {
	for b.Loop() {
		time.Sleep(idleTime)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.PID()))
	require.NoError(b, err)
	for field, unit := range map[string]string{"VmRSS:": "resident-MB", "RssAnon:": "anonymous-MB"} {
		_, rest, _ := strings.Cut(string(status), field)
		var kibibytes float64
		_, err := fmt.Sscan(rest, &kibibytes)
		require.NoError(b, err)
		b.ReportMetric(kibibytes*1024/1e6, unit)
	}
	b.ReportMetric(0, "ns/op")
}
