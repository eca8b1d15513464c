package gctune

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyASmallBusyHeapGetsMoreRoom(t *testing.T) {
	const mib = 1 << 20
	require.Equal(t, 50, pace(8*mib, mib/10), "idle")
	require.Equal(t, 200, pace(8*mib, 17*mib))
	require.Equal(t, 400, pace(8*mib, 500*mib), "the room is bounded")
	require.Equal(t, 50, pace(500*mib, 500*mib), "large")
}
