package clock_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

func TestRunningLeavesOutAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running := clock.NewRunning()
		ctx, stop := context.WithTimeout(t.Context(), 10*time.Second)
		defer stop()
		running.Run(ctx)
		require.Equal(t, 10*time.Second, running.Now().Ran)
		time.Sleep(45 * time.Second) // Nothing keeps the pulse, as in a stopped process.
		now := running.Now()
		require.Equal(t, 10*time.Second, now.Ran)
		require.Equal(t, 45*time.Second, now.Paused())
	})
}

func TestStampsFollowTheFastestClockAndNeverFall(t *testing.T) {
	var stamper clock.Stamper
	wall := time.Unix(1e9, 0)
	stamper.Learn(clock.Instant{Wall: wall}, "fast", wall.Add(5*time.Second))
	stamper.Learn(clock.Instant{Wall: wall}, "slow", wall.Add(-5*time.Second))
	first := stamper.Next(clock.Instant{Wall: wall.Add(time.Second), Ran: time.Second})
	require.Equal(t, clock.StampOf(wall.Add(6*time.Second)), first)
	require.Greater(t, stamper.Next(clock.Instant{Wall: wall.Add(-time.Hour), Ran: time.Second}), first)
}
