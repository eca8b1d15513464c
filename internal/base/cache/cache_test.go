package cache_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/cache"
)

func TestAFloodOfKeysKeepsTheBoundAndWhatIsRead(t *testing.T) {
	c := cache.New[int, string](10)
	require.Equal(t, "first", c.Add(0, "first"))
	require.Equal(t, "first", c.Add(0, "second"))
	for key := 1; key < 1000; key++ {
		c.Add(key, "flood")
		value, _ := c.Get(0)
		require.Equal(t, "first", value)
	}
	kept := 0
	for key := range 1000 {
		if _, found := c.Get(key); found {
			kept++
		}
	}
	require.Equal(t, 10, kept)
}

func TestAReadAllocatesNothing(t *testing.T) {
	c, key := cache.New[string, int](1), t.Name()
	c.Add(key, 1)
	require.Zero(t, testing.AllocsPerRun(100, func() { c.Get(key) }))
}
