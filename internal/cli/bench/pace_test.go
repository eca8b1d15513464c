package bench

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func newTestTrial(load Load) *trial {
	return &trial{Load: load, opts: &Options{Patience: time.Minute, Progress: func(string) {}}, result: new(Result)}
}

func (t *trial) value(name string) float64 {
	for _, f := range t.figures {
		if f.Name == name {
			return f.Median
		}
	}
	return -1
}

// One call of 1,000 takes 2 s. Timed from its own start, it would not reach the 99th percentile.
func TestAStallCountsAgainstEveryCallItHeldUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trial := newTestTrial(Load{Concurrency: 1, Rate: 100})
		var took latencies
		trial.paced(t.Context(), 10*time.Second, &took, func(_, n int, due time.Time) {
			if n == 500 {
				time.Sleep(2 * time.Second)
			}
			took.since(due)
		})
		trial.reportLatency(took.take())
		require.Zero(t, trial.value("p50"))
		require.InDelta(t, 1900, trial.value("p99"), 1)
		require.InDelta(t, 2000, trial.value("max"), 1)
	})
}

func TestAChangeEndsWithItsLastSubscriber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := newTestTrial(Load{Subscribers: 2, Connections: 3}).newFanOut(2)
		// Topic 1 has the clients 2 and 0.
		require.ErrorIs(t, out.arrived(1, 1, 0), errWrong)
		require.ErrorIs(t, out.arrived(2, 1, 1), errWrong)
		out.begin(1, time.Now())
		time.Sleep(time.Second)
		require.NoError(t, out.arrived(2, 1, 1))
		require.NoError(t, out.arrived(2, 1, 1))
		out.begin(1, time.Now())
		require.NoError(t, out.arrived(2, 1, 2))
		require.Empty(t, out.took.take())
		time.Sleep(time.Second)
		require.NoError(t, out.arrived(0, 1, 2)) // One push for both changes.
		require.Equal(t, []time.Duration{2 * time.Second, time.Second}, out.took.take())
		require.Zero(t, out.underWay.Load())
	})
}

func TestFailuresDoNotFlatterTheLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trial := newTestTrial(Load{Concurrency: 1, Rate: 10, Duration: time.Second})
		trial.measureCalls(t.Context(), func(int) (int, error) { return 0, errors.New("refused") })
		require.InDelta(t, 60_000, trial.value("p50"), 1)

		out := newTestTrial(Load{Subscribers: 1, Connections: 1}).newFanOut(1)
		out.begin(0, time.Now())
		time.Sleep(time.Minute)
		out.giveUp()
		require.Equal(t, []time.Duration{time.Minute}, out.took.take())
	})
}

func TestEveryVersionOfAListCanBeToldApart(t *testing.T) {
	fleet := newTestTrial(Load{Instances: 3, ServiceSize: 3}).newFleet(nil)
	lists := &versions{fleet: fleet, latest: make([]atomic.Pointer[readList], 1)}
	for want, revs := range []map[int]int{{0: 0, 1: 0, 2: 0}, {1: 0, 2: 0}, {0: 2, 1: 0, 2: 0}, {0: 2, 2: 0}, {0: 2, 1: 4, 2: 0}, {1: 4, 2: 0}} {
		list := []byte(`{"hosts":[`)
		for i, rev := range revs {
			list = fmt.Appendf(list, `{"ip":"%v","metadata":{"rev":"%09d"}},`, addressOf(i), rev)
		}
		for range 2 {
			got, err := lists.of(append(list, "]}"...), 0)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	}
}
