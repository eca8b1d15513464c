package node_test

import (
	"archive/zip"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
	"github.com/rollcall-registry/rollcall/internal/naming/journal"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const format1 = "testdata/format1-full/"

func unpackFormat1(t *testing.T) (dir string) {
	archive, err := zip.OpenReader(format1 + "data.zip")
	require.NoError(t, err)
	defer archive.Close()
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, archive))
	return dir
}

// startOn returns the holder of the fixture's token, on a node with the data in dir.
func startOn(t *testing.T, dir string) visitor {
	token, err := os.ReadFile(format1 + "token")
	require.NoError(t, err)
	n := nodetest.Start(t, func(s *node.Settings) { s.DataDir, s.Auth = dir, "observe" })
	return visitor{t, n, strings.TrimSpace(string(token))}
}

// assertCovers allows got to have fields that want lacks.
func assertCovers(t *testing.T, want, got any, path string) {
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for name, value := range want {
			assertCovers(t, value, object[name], path+" "+name)
		}
	case []any:
		if list, _ := got.([]any); assert.Len(t, list, len(want), path) {
			for i, value := range want {
				assertCovers(t, value, list[i], fmt.Sprint(path, " ", i))
			}
		}
	default:
		assert.Equal(t, want, got, path)
	}
}

func requireDurableFormat1(t *testing.T, root visitor) {
	text, err := os.ReadFile(format1 + "answers.json")
	require.NoError(t, err)
	var answers map[string]any
	require.NoError(t, json.Unmarshal(text, &answers))
	require.NotEmpty(t, answers)
	for path, want := range answers {
		status, answer := root.ask("GET "+path, "")
		require.Equal(t, http.StatusOK, status, "%s: %s", path, answer)
		var got any
		require.NoError(t, json.Unmarshal([]byte(answer), &got))
		assertCovers(t, want, got, path)
	}

	cart := auth.Caller{Credentials: auth.Credentials{Username: "cart", Password: "cart-password-2"}}
	logIn(t, root.node, cart)
	nacos := auth.Caller{Credentials: auth.Credentials{Token: root.token}}
	for name, want := range map[string]bool{"nightly": true, "freed": false} {
		taken, err := ops.ReleaseLock.Do(t.Context(), root.node.Ops(), nacos, ops.LockRequest{Key: name})
		require.NoError(t, err)
		require.Equal(t, want, taken, "the lock %s", name)
	}

	shop := root.dial(nacostest.Options{ClientIP: "127.61.0.9", Labels: map[string]string{"AppName": "shop", "app_zone": "b"}})
	staged, err := shop.Get(t.Context(), "staged")
	require.NoError(t, err)
	require.Equal(t, "new\n", staged.Content)
	_, answer := root.ask("POST /api/v1/config/restore?dataId=cart.yaml", `{"version":1}`, "Content-Type", "application/json")
	require.Contains(t, answer, `"version":3`)
	_, err = shop.Listen(t.Context(), "cart.yaml", fmt.Sprintf("%x", md5.Sum([]byte("limit: 1\n"))))
	require.NoError(t, err)
	_, answer = root.ask("GET /api/v1/config/status?dataId=cart.yaml", "")
	require.Contains(t, answer, `"state":"applied"`, "the application's report on that content")
}

// redateJournal makes the journal as young as after a restart, since an old one is ignored.
func redateJournal(t *testing.T, dir string) {
	file := journal.In(dir, seal.Keys{}, slog.Default())
	saved, found, err := file.Load()
	require.NoError(t, err)
	require.True(t, found)
	saved.Wall = time.Now()
	require.NoError(t, file.Save(saved))
}

func TestFormat1DataDirectoryOpens(t *testing.T) {
	t.Parallel()
	dir := unpackFormat1(t)
	redateJournal(t, dir)
	lines, err := os.ReadFile(filepath.Join(dir, "timeline.jsonl"))
	require.NoError(t, err)
	root := startOn(t, dir)

	// The journal has a freeze, which holds its instances although their ports refuse.
	for service, parts := range map[string][]string{
		"over-grpc": {"127.61.0.1", `"zone":"甲"`, `"weight":3`}, "in-a-batch": {`"port":1`, `"port":2`}, "by-beats": {"127.61.0.3", `"k":"v"`},
	} {
		_, answer := root.ask("GET /api/v1/services/show?service="+service, "")
		for _, part := range parts {
			assert.Contains(t, answer, part, service)
		}
	}
	var page timeline.Page
	_, answer := root.ask("GET /api/v1/timeline?limit=1000", "")
	require.NoError(t, json.Unmarshal([]byte(answer), &page))
	served, err := json.Marshal(page.Events)
	require.NoError(t, err)
	times := regexp.MustCompile(`"time":"[^"]*"`).FindAllString(string(lines), -1)
	require.Len(t, times, 70)
	for _, when := range times {
		require.Contains(t, string(served), when)
	}
	requireDurableFormat1(t, root)
}

// A node may be upgraded with entries in its log that it has yet to apply.
func TestFormat1LogReplays(t *testing.T) {
	t.Parallel()
	dir := unpackFormat1(t)
	require.NoError(t, os.Remove(filepath.Join(dir, "state.db")))
	root := startOn(t, dir)
	require.Eventually(t, func() bool {
		_, answer := root.ask("GET /api/v1/cluster", "")
		return strings.Contains(answer, `"problems":[]`)
	}, time.Minute, 10*time.Millisecond)
	requireDurableFormat1(t, root)
}

func TestFormat1BackupRestores(t *testing.T) {
	t.Parallel()
	file, err := os.Open(format1 + "data.backup")
	require.NoError(t, err)
	defer file.Close()
	dir := t.TempDir()
	_, _, err = backup.Restore(t.Context(), file, backup.Keys{}, dir)
	require.NoError(t, err)
	requireDurableFormat1(t, startOn(t, dir))
}
