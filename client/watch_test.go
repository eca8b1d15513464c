package client_test

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/client"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

var limit = client.Key{DataID: "limit"}

func recheck(every time.Duration) func(*client.Options) {
	return func(o *client.Options) { o.Recheck = every }
}

// newLimit follows a limit of 1, which the server knows to be applied.
func newLimit(t *testing.T, changes ...func(*client.Options)) (*nodetest.Node, *client.Client, *client.Value[int]) {
	t.Helper()
	n := nodetest.Start(t)
	c := connect(t, n.HTTPAddress(), changes...)
	publish(t, c, "limit", "1")
	value, err := client.NewValue(t.Context(), c, limit, strconv.Atoi)
	require.NoError(t, err)
	awaitStatus(t, n, "limit", listen.Applied, 1)
	return n, c, value
}

func TestRecheckMakesUpForALostPushAndALostSnapshot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	n, c, value := newLimit(t, in(dir), recheck(time.Second))
	require.NoError(t, c.LosePushes(t.Context(), limit))
	publish(t, c, "limit", "2")
	awaitStatus(t, n, "limit", listen.Applied, 2)
	require.Equal(t, 2, value.Load())

	snapshot := filepath.Join(dir, "snapshots", "public", "DEFAULT_GROUP", "limit")
	require.NoError(t, os.Remove(snapshot))
	eventually(t, "a new snapshot", func() bool { saved, _ := os.ReadFile(snapshot); return string(saved) == "2" })
}

func TestANewWatchLeavesNoOlderOneBehind(t *testing.T) {
	t.Parallel()
	_, c, value := newLimit(t, recheck(time.Hour))
	require.NoError(t, c.LosePushes(t.Context(), limit))
	publish(t, c, "limit", "2")
	require.NoError(t, c.Watch(t.Context(), limit, func(client.Config) error { return nil }))
	eventually(t, "the older watch", func() bool { return value.Load() == 2 })
}

func TestARejectionSaysWhatStillRuns(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	c := connect(t, n.HTTPAddress())
	publish(t, c, "limit", "1")
	require.NoError(t, c.Watch(t.Context(), limit, func(config client.Config) error {
		if config.Content != "1" {
			return errors.New(strings.Repeat("long and not UTF-8: \xff", 1<<20))
		}
		publish(t, c, "limit", "two") // It comes before the first could be reported.
		return nil
	}))
	require.Equal(t, 1, awaitStatus(t, n, "limit", listen.Rejected, 2).Running)
}

func TestAFailoverFileThatIsNotInForceSaysWhy(t *testing.T) {
	t.Parallel()
	n, c, value := newLimit(t)
	for content, cause := range map[string]string{"\ufeff99": "byte order mark", "99\r\n": "CRLF", "99\n": `"99\n"`} {
		override(t, c, limit, content)
		eventually(t, cause, func() bool { return strings.Contains(awaitStatus(t, n, "limit", listen.Overridden, 1).Error, cause) })
		require.Equal(t, 1, value.Load())
		require.ErrorContains(t, value.Status().Err, cause)
	}
	override(t, c, limit, "99")
	eventually(t, "the mended file", func() bool { return awaitStatus(t, n, "limit", listen.Overridden, 1).Error == c.FailoverPath(limit) })
	require.Equal(t, 99, value.Load())

	override(t, c, limit, "\xff\xfe9\x009\x00")
	awaitStatus(t, n, "limit", listen.Applied, 1)
	config, err := c.Get(t.Context(), limit)
	require.NoError(t, err)
	require.Equal(t, client.Config{Content: "1", Source: client.FromServer}, config, "UTF-16 is no config")
}

func TestAFailoverFileInASetNeedsItsDigest(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	c := connect(t, n.HTTPAddress())
	publish(t, c, "rules", "1")
	publish(t, c, "limits", "1")
	publish(t, c, "manifest.json", manifestOf(1))
	set := newPair(t, c)

	override(t, c, client.Key{DataID: "rules"}, "2")
	eventually(t, "the reason", func() bool {
		return strings.Contains(awaitStatus(t, n, "rules", listen.Overridden, 1).Error, "not in force")
	})
	require.Equal(t, pair{"1", "1"}, set.Load())

	override(t, c, client.Key{DataID: "limits"}, "2")
	override(t, c, client.Key{DataID: "manifest.json"}, "\ufeff"+manifestOf(2)+"\r\n")
	eventually(t, "the overriding set", func() bool { return set.Load() == pair{"2", "2"} })
}
