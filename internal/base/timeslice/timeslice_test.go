package timeslice_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
)

// A busyLock lets somebody else in each time that it is released.
type busyLock struct {
	held    bool
	between func()
}

func (l *busyLock) Lock() { l.held = true }

func (l *busyLock) Unlock() {
	l.held = false
	l.between()
}

func TestCollectSeesWhatStaysAndHoldsItsLockForOneSlice(t *testing.T) {
	for _, size := range []int{0, 1, timeslice.Size, timeslice.Size + 1, 40 * timeslice.Size} {
		table := map[int]bool{}
		for n := range size {
			table[n] = true
		}
		staying, inHold, passing := slices.Sorted(maps.Keys(table)), 0, 0
		lock := &busyLock{between: func() {
			inHold = 0
			for range timeslice.Size / 2 { // Enough to make the map grow under the range.
				passing--
				table[passing] = true
			}
			delete(table, passing/2-1)
		}}
		got := timeslice.Collect(lock, func(yield func(int) bool) {
			for n := range table {
				inHold++
				require.True(t, lock.held)
				require.LessOrEqual(t, inHold, timeslice.Size)
				yield(n)
			}
		})
		require.False(t, lock.held)
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(got), func(i, j int) { got[i], got[j] = got[j], got[i] })
		timeslice.Sort(got, cmp.Compare)
		require.True(t, slices.Equal(staying, slices.DeleteFunc(got, func(n int) bool { return n < 0 })), size)
	}
}
