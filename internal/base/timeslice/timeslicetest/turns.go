// Package timeslicetest shows, without a clock, that long work lets others pass.
package timeslicetest

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// itemsPerTurn is twice a slice, so a turn that is lost now and then does not count.
const itemsPerTurn = 512

// RequireTurns requires that work, which looks at so many items, lets other run
// all along. other must need the lock that work takes. There is one core meanwhile,
// so other gets a turn only when work gives way, and the test must not be parallel.
func RequireTurns(t *testing.T, items int, work, other func()) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var done atomic.Bool
	go func() {
		defer done.Store(true)
		work()
	}()
	turns := 0
	for runtime.Gosched(); !done.Load(); runtime.Gosched() {
		other()
		turns++
	}
	require.GreaterOrEqual(t, turns, items/itemsPerTurn, "calls that passed during the work")
}
