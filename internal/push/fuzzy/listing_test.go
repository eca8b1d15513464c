package fuzzy_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice/timeslicetest"
	"github.com/rollcall-registry/rollcall/internal/push"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
)

func TestOthersPassWhileAWatchSearchesItsNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 10_000
		hub, server, set := startHub(t)
		for n := range keys {
			set(fmt.Sprint("key-", n), true)
		}
		client, turn := newKeySet(), 0
		session, other := hub.Open(push.Waiting(t.Context(), client.apply)), hub.Open(nil)
		defer session.Close()
		pattern := fuzzy.Pattern(key("key-1*"))
		timeslicetest.RequireTurns(t, keys, func() {
			require.NoError(t, session.Watch(fuzzy.Request{Pattern: pattern, Starting: true}, anything))
		}, func() {
			other.Cancel(pattern)
			turn++
			set(fmt.Sprint("key-", 1000+turn), false)
			set(fmt.Sprint("key-1-", turn), true)
		})
		synctest.Wait()
		want := slices.DeleteFunc(server.all(), func(k fuzzy.Key) bool { return !pattern.Matches(k) })
		require.ElementsMatch(t, want, client.all())
	})
}
