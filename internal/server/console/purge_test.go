package console_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHistoryIsPurgedAfterAQuestion(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	for _, content := range []string{"a: 1\n", "a: 2\n", "a: 3\n"} {
		s.put(settings, content)
	}
	v, purge := s.stranger(), at("/config/purge", settings)
	require.Contains(t, v.get(at("/config/history", settings)).body, "/config/purge")
	require.Contains(t, v.get(purge).body, "2 versions are erased")
	v.do(purge, form())
	require.Contains(t, v.get(purge).body, "0 versions are erased")
	require.Equal(t, "a: 3\n", s.show(settings).Content)
}
