package memo_test

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/memo"
)

func TestValuesAreKeptByKeyUntilACollection(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	type other int
	var table memo.Table
	builds := 0
	build := func() int { builds++; return builds }

	require.Equal(t, 1, memo.Get(&table, 7, build))
	require.Equal(t, 2, memo.Get(&table, other(7), build))
	require.Equal(t, 1, memo.Get(&table, 7, build))
	runtime.GC()
	require.Equal(t, 3, memo.Get(&table, 7, build))

	for key := range 100 {
		memo.Get(&table, key, build)
	}
	require.Equal(t, 3, memo.Get(&table, 7, build))
	require.NotEqual(t, memo.Get(&table, 99, build), memo.Get(&table, 99, build), "a full table keeps no more")
}
