package cli_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// mustPut repeats a publish that an election cut short.
func mustPut(t *testing.T, n *nodetest.Node, dataID, content string) {
	t.Helper()
	eventually(t, func() bool { return rollcall(t, content, "config", "put", dataID, "--server", n.URL()).code == 0 })
}

func TestThreeNodesRestoreOntoOneAndGrowAgain(t *testing.T) {
	t.Parallel()
	old, path := nodetest.Cluster(t, 3), filepath.Join(t.TempDir(), "backup")
	for i := range 30 {
		mustPut(t, old[i%3], fmt.Sprint("config-", i%20), fmt.Sprintf("\ufeff第 %d 版\r\n%s", i, rand.Text()))
	}
	eventually(t, func() bool { return against(t, old[0], "backup", path).code == 0 })
	md5s, history := succeed(t, old[2], "config", "list", "--json"), succeed(t, old[2], "config", "history", "config-0", "--json")
	require.Equal(t, 20, strings.Count(md5s, `"md5"`))
	content := succeed(t, old[2], "config", "get", "config-0")
	mustPut(t, old[0], "too-late", "x")
	if info, err := os.Stat(path); runtime.GOOS != "windows" {
		require.NoError(t, err)
		require.EqualValues(t, 0o600, info.Mode())
	}
	require.Contains(t, against(t, old[0], "backup", path).err, "--overwrite")
	require.Contains(t, succeed(t, old[1], "timeline", "--kind", "backup"), "was asked for")

	dir := filepath.Join(t.TempDir(), "data")
	require.Contains(t, rollcall(t, "", "restore", path, "--data-dir", dir, "--dry-run").out, "checked the backup")
	require.NoDirExists(t, dir)
	require.Contains(t, rollcall(t, "", "restore", path, "--data-dir", old[0].Settings.DataDir).err, "is not empty")
	require.Contains(t, rollcall(t, "", "restore", path, "--data-dir", dir).out, "a new cluster")
	secret := old[0].Settings.ClusterSecret
	first := nodetest.Start(t, func(s *node.Settings) { s.DataDir, s.ClusterSecret = dir, secret })
	second := nodetest.Start(t, func(s *node.Settings) { s.Peers, s.ClusterSecret = []string{s.Listen, first.HTTPAddress()}, secret })
	for _, n := range []*nodetest.Node{first, second} {
		require.Equal(t, md5s, succeed(t, n, "config", "list", "--json"))
		require.Equal(t, history, succeed(t, n, "config", "history", "config-0", "--json"))
		require.Equal(t, content, succeed(t, n, "config", "get", "config-0"))
	}
	list, err := http.Get(second.URL() + "/nacos/v1/ns/instance/list?serviceName=orders")
	require.NoError(t, err)
	require.NoError(t, list.Body.Close())
	require.Equal(t, http.StatusServiceUnavailable, list.StatusCode, "an empty list would be false")
	mustPut(t, second, "after", "x")
	eventually(t, func() bool { return against(t, first, "cluster", "status", "--check").code == 0 })
	status := decode[cluster.Status](t, first, "cluster", "status")
	require.Len(t, status.Nodes, 2)
	require.NotEqual(t, decode[cluster.Status](t, old[0], "cluster", "status").Cluster, status.Cluster)
}

func TestARestoredNodeDoesNotServeBesideAnotherCluster(t *testing.T) {
	t.Parallel()
	const secret = "a secret that both of them know"
	old, dir := nodetest.Start(t, func(s *node.Settings) { s.ClusterSecret = secret }), t.TempDir()
	require.Zero(t, rollcall(t, succeed(t, old, "backup", "-"), "restore", "-", "--data-dir", dir).code)
	settings := old.Settings
	settings.Listen, settings.DataDir = nodetest.Address(), dir
	settings.Peers = []string{settings.Listen, old.HTTPAddress()}
	var log output
	restored, err := node.Start(settings, slog.New(slog.NewTextHandler(&log, nil)))
	require.NoError(t, err)
	defer func() { require.NoError(t, restored.Stop()) }()
	log.await(t, "restore or recover one node only")
	require.False(t, restored.Ready())
	require.NoError(t, old.Stop())
	eventually(t, restored.Ready)
}

func TestABackupIsFreshOrSaysThatItIsNot(t *testing.T) {
	t.Parallel()
	nodes, path := nodetest.Cluster(t, 2), filepath.Join(t.TempDir(), "backup")
	require.NoError(t, nodes[1].Stop())
	require.Contains(t, against(t, nodes[0], "backup", path).err, "--allow-stale")
	require.NoFileExists(t, path)
	require.False(t, decode[backup.Manifest](t, nodes[0], "backup", path, "--allow-stale").Fresh)
	require.Contains(t, rollcall(t, "", "restore", path, "--dry-run").err, "may lack the latest writes")
}

func TestAReaderThatStallsHoldsUpNoWrite(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	noise := func(size int) string {
		raw := make([]byte, size/2)
		_, _ = rand.Read(raw)
		return fmt.Sprintf("%x", raw)
	}
	mustPut(t, n, "before", noise(1<<20))
	var finish []func(io.Writer) error
	for range 2 {
		file, err := ops.DownloadBackup.Do(t.Context(), n.Ops(), auth.Caller{}, ops.BackupRequest{})
		require.NoError(t, err)
		finish = append(finish, file.Write)
	}
	response, err := http.Get(n.URL() + "/api/v1/backup")
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusTooManyRequests, response.StatusCode)
	require.NoError(t, finish[0](io.Discard))

	download, into := io.Pipe()
	go func() { into.CloseWithError(finish[1](into)) }()
	start := make([]byte, 100)
	_, err = io.ReadFull(download, start)
	require.NoError(t, err)
	mustPut(t, n, "during", noise(8<<20)) // The state's file has to grow, which waits for its readers.
	dir := t.TempDir()
	_, _, err = backup.Restore(t.Context(), io.MultiReader(strings.NewReader(string(start)), download), backup.Keys{}, dir)
	require.NoError(t, err)
	listed := succeed(t, nodetest.Start(t, func(s *node.Settings) { s.DataDir = dir }), "config", "list")
	require.Contains(t, listed, "before")
	require.NotContains(t, listed, "during")
	copies, err := filepath.Glob(filepath.Join(n.Settings.DataDir, "transfer-*"))
	require.NoError(t, err)
	require.Empty(t, copies)
}

func TestANodeKeepsItsLatestBackups(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "backups")
	n := nodetest.Start(t, func(s *node.Settings) { s.BackupDir, s.BackupEvery, s.BackupKeep = dir, time.Second, 2 })
	seen := map[string]bool{}
	var files []string
	look := func() bool {
		files, _ = filepath.Glob(filepath.Join(dir, "*.backup"))
		for _, file := range files {
			seen[file] = true
		}
		return len(seen) > 2 && len(files) == 2
	}
	eventually(t, look)
	require.NoError(t, n.Stop())
	look()
	require.Zero(t, rollcall(t, "", "restore", files[1], "--data-dir", t.TempDir()).code)
}
