// Package resident keeps down the memory that a node holds beyond its data.
package resident

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/rollcall-registry/rollcall/internal/clock"
)

// Go lets a heap grow to twice what is live. From largeHeap on it may grow by
// half: it is then mostly instances, which stay. Below that, collecting more
// often would cost a tenth of the node's CPU time and save little.
const (
	largeHeap                  = 64 << 20
	smallPercent, largePercent = 100, 50
)

// Keep is for the server's process, once it has started. It gives back what only
// the start needed, which an idle node would keep for good. Until ctx ends it
// then paces the garbage collector, unless the operator has set GOGC.
func Keep(ctx context.Context) {
	debug.FreeOSMemory()
	if os.Getenv("GOGC") != "" {
		return
	}
	live, current := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, smallPercent
	clock.Every(ctx, time.Second, func() {
		metrics.Read(live)
		percent := smallPercent
		if live[0].Value.Uint64() >= largeHeap {
			percent = largePercent
		}
		if percent != current { // Setting it stops the world.
			current = percent
			debug.SetGCPercent(percent)
		}
	})
}
