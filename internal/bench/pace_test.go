package bench

import (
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
		trial.paced(t.Context(), 10*time.Second, func(_, n int, due time.Time) {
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
		require.NoError(t, out.arrived(2, 1, lacking))
		require.NoError(t, out.arrived(2, 1, lacking))
		out.begin(1, time.Now())
		require.NoError(t, out.arrived(2, 1, 2))
		require.Empty(t, out.took.take())
		time.Sleep(time.Second)
		require.NoError(t, out.arrived(0, 1, 2)) // One push for both changes.
		require.Equal(t, []time.Duration{2 * time.Second, time.Second}, out.took.take())
		require.Zero(t, out.underWay.Load())
	})
}
