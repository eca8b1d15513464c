package client_test

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/client"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type pair struct{ rules, limits string }

func newPair(t *testing.T, c *client.Client) *client.Value[pair] {
	t.Helper()
	set, err := client.NewSet(t.Context(), c, client.Key{DataID: "manifest.json"}, []string{"rules", "limits"}, func(contents map[string]string) (pair, error) {
		_, err := strconv.Atoi(contents["limits"])
		return pair{contents["rules"], contents["limits"]}, err
	})
	require.NoError(t, err)
	return set
}

func manifestOf(version int) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(version)))
	return fmt.Sprintf(`{"format":"rollcall-release/1","version":%d,"configs":{"rules":{"sha256":"%x"},"limits":{"sha256":"%[2]x"}}}`, version, sum)
}

// watchForMixes reads from two goroutines until the test ends.
func watchForMixes(t *testing.T, read func() pair) *atomic.Bool {
	t.Helper()
	var mixed atomic.Bool
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(100 * time.Microsecond) {
				if p := read(); p.rules != p.limits {
					mixed.Store(true)
				}
			}
		})
	}
	t.Cleanup(readers.Wait)
	return &mixed
}

func TestSetSwitchesOnlyWhenAllMatch(t *testing.T) {
	t.Parallel()
	for _, order := range [][2]string{{"rules", "limits"}, {"limits", "rules"}} {
		t.Run(order[0]+" first", func(t *testing.T) {
			t.Parallel()
			c := connect(t, nodetest.Start(t).HTTPAddress())
			publish(t, c, "rules", "1")
			publish(t, c, "limits", "1")
			publish(t, c, "manifest.json", manifestOf(1))
			set := newPair(t, c)
			var apart [2]*client.Value[string]
			for i, dataID := range []string{"rules", "limits"} {
				var err error
				apart[i], err = client.NewValue(t.Context(), c, client.Key{DataID: dataID}, func(s string) (string, error) { return s, nil })
				require.NoError(t, err)
			}
			mixedInSet := watchForMixes(t, set.Load)
			mixedApart := watchForMixes(t, func() pair { return pair{apart[0].Load(), apart[1].Load()} })
			step := func(dataID, content string, state client.State, release int) {
				t.Helper()
				publish(t, c, dataID, content)
				eventually(t, string(state), func() bool { return set.Status().State == state })
				require.Equal(t, release, set.Status().Release)
				require.Equal(t, pair{strconv.Itoa(release), strconv.Itoa(release)}, set.Load())
			}

			step(order[0], "2", client.Waiting, 1)
			eventually(t, "a mixed pair without the manifest", mixedApart.Load)
			step("manifest.json", manifestOf(2), client.Waiting, 1)
			step(order[1], "7", client.HashConflict, 1)
			step(order[1], "2", client.Applied, 2)
			require.False(t, mixedInSet.Load())
		})
	}
}

func TestSetFollowsAndReportsOnReleases(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	release := func(content string) {
		_, err := ops.PutRelease.Do(t.Context(), n.Ops(), auth.Caller{}, ops.ReleaseRequest{
			ConfigName: ops.NameConfig(serverKey("manifest.json")), Body: editor.Release{Files: []editor.File{{DataID: "rules", Content: content}, {DataID: "limits", Content: content}}},
		})
		require.NoError(t, err)
	}
	release("1")
	set := newPair(t, connect(t, n.HTTPAddress()))
	mixed := watchForMixes(t, set.Load)
	for version := 2; version <= 20; version++ {
		release(strconv.Itoa(version))
	}
	awaitStatus(t, n, "manifest.json", listen.Applied, 20)
	awaitStatus(t, n, "rules", listen.Applied, 20)
	release("bad")
	require.Equal(t, 20, awaitStatus(t, n, "manifest.json", listen.Rejected, 21).Running)
	require.Equal(t, pair{"20", "20"}, set.Load())
	require.False(t, mixed.Load())
}
