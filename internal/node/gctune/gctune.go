// Package gctune keeps down the memory that a node holds beyond its data.
package gctune

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

const (
	// step is the least that the heap may grow between collections, in percent of
	// what is live. Go's own 100 is too much for a heap of instances, which stay.
	step = 50
	// busySlack is what a small heap may grow by while the node is busy. Else it
	// would be collected many times a second, which costs a tenth of the CPU time.
	busySlack = 32 << 20
)

// Keep is for the server's process, once it has started. It gives back what only
// the start needed, which an idle node would keep for good. Until ctx ends it
// then paces the garbage collector, unless the operator has set GOGC.
func Keep(ctx context.Context) {
	debug.FreeOSMemory()
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	current := 0
	clock.Every(ctx, time.Second, func() {
		before := samples[1].Value.Uint64()
		metrics.Read(samples)
		if percent := pace(samples[0].Value.Uint64(), samples[1].Value.Uint64()-before); percent != current {
			current = percent
			debug.SetGCPercent(percent) // It stops the world.
		}
	})
}

// pace returns the GOGC at which what was allocated in a second takes one
// collection, as far as busySlack allows.
func pace(live, allocated uint64) int {
	return max(step, int(100*min(allocated, busySlack)/max(live, 1))/step*step)
}
