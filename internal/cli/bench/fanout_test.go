package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnOldPushAfterTheNewestIsCaught(t *testing.T) {
	out := newTestTrial(Load{Subscribers: 2, Connections: 2}).newFanOut(1)
	first, second := out.begin(0, time.Now()), out.begin(0, time.Now())
	require.NoError(t, out.arrived(0, 0, second))
	require.ErrorContains(t, out.current(), "2 changes did not reach")

	require.NoError(t, out.arrived(1, 0, second))
	require.NoError(t, out.arrived(1, 0, second))
	require.NoError(t, out.current(), "a repeat does no harm")

	require.NoError(t, out.arrived(1, 0, first))
	require.NoError(t, out.arrived(1, 0, first))
	require.ErrorIs(t, out.current(), errWrong)

	require.NoError(t, out.arrived(1, 0, second))
	require.NoError(t, out.current())
}
