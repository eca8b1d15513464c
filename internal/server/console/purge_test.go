package console_test

import (
	"net/http"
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
	shown := v.hidden(purge, "plan")
	s.put(settings, "a: 4\n")
	require.Contains(t, v.post(purge, form("plan", shown)).body, "3 versions are erased", "it asks again")
	v.do(purge, form("plan", v.hidden(purge, "plan")))
	require.Contains(t, v.get(purge).body, "0 versions are erased")
	require.Equal(t, "a: 4\n", s.show(settings).Content)
}

func TestOneVersionIsPurgedFromItsPage(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	for _, content := range []string{"a: 1\n", "a: 2\n", "a: 3\n"} {
		s.put(settings, content)
	}
	v, page := s.stranger(), at("/config/version", settings)+"&version="
	require.NotContains(t, v.get(page+"3").body, `id="purge"`, "it is served")
	require.Contains(t, v.get(page+"2").body, `id="purge"`)
	purge := at("/config/purge", settings) + "&version=2"
	require.Contains(t, v.get(purge).body, "Erase version 2 of orders.yaml?")
	v.do(purge, form())
	require.Equal(t, http.StatusNotFound, v.get(page+"2").status)
	require.Equal(t, http.StatusOK, v.get(page+"1").status)
}
