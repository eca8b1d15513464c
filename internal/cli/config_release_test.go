package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

// directoryOf makes a directory of files, given as pairs of name and content.
func directoryOf(t *testing.T, pairs ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(pairs); i += 2 {
		writeConfigFiles(t, dir, map[string]string{pairs[i]: pairs[i+1]})
	}
	return dir
}

func TestApplyKeepsAHotfix(t *testing.T) {
	n := nodetest.Start(t)
	dir := directoryOf(t, "limits", "1", "rules", "1")
	succeed(t, n, "config", "apply", dir)
	mustPutConfig(t, n, "limits", "hotfix")
	writeConfigFiles(t, dir, map[string]string{"rules": "2"})
	for _, flags := range [][]string{{"--base", "1"}, {}, {"--dry-run"}, {"--percent", "10"}} {
		requireRefusal(t, against(t, n, append([]string{"config", "apply", dir}, flags...)...), "limits (version 2")
	}
	requireRefusal(t, against(t, n, "config", "restore", "manifest.json", "1", "--base", "1"), "limits (version 2")
	require.NoError(t, os.Remove(filepath.Join(dir, "limits")))
	requireRefusal(t, against(t, n, "config", "apply", dir, "--prune"), "limits (version 2")
	require.Equal(t, "hotfix 1", succeed(t, n, "config", "get", "limits")+" "+succeed(t, n, "config", "get", "rules"))

	writeConfigFiles(t, dir, map[string]string{"limits": "hotfix"})
	succeed(t, n, "config", "apply", dir, "--base", "1")

	succeed(t, n, "config", "delete", "rules")
	mustPutConfig(t, n, "extra", "theirs")
	writeConfigFiles(t, dir, map[string]string{"extra": "ours"})
	refused := against(t, n, "config", "apply", dir)
	requireRefusal(t, refused, "rules (deleted)")
	requireRefusal(t, refused, "extra (version 1")
	require.Contains(t, against(t, n, "config", "apply", dir, "--overwrite").err, "extra was changed outside the release")
	require.Equal(t, "ours", succeed(t, n, "config", "get", "extra"))

	mustPutConfig(t, n, "limits", "another hotfix")
	requireRefusal(t, against(t, n, "config", "restore", "manifest.json", "1"), "limits (version 3")
	require.Contains(t, against(t, n, "config", "restore", "manifest.json", "1", "--overwrite").err, "limits was changed outside the release")
	require.Equal(t, "1", succeed(t, n, "config", "get", "limits"))
}

func TestOneDirectoryDoesNotPruneAnothersConfigs(t *testing.T) {
	n := nodetest.Start(t)
	succeed(t, n, "config", "apply", directoryOf(t, "common", "1", "cart", "1", "old", "1"), "--prune")
	for _, other := range []string{directoryOf(t, "pay", "1"), directoryOf(t, "common", "1", "pay", "1"), directoryOf(t, "common", "theirs")} {
		requireRefusal(t, against(t, n, "config", "apply", other, "--prune"), "--take-over")
	}
	succeed(t, n, "config", "get", "cart")

	checkout := directoryOf(t, "common", "1", "cart", "2")
	require.Contains(t, succeed(t, n, "config", "apply", checkout, "--prune"), "old deleted")
	require.NoError(t, os.Rename(filepath.Join(checkout, "cart"), filepath.Join(checkout, "basket")))
	require.Contains(t, succeed(t, n, "config", "apply", checkout, "--prune"), "cart deleted")

	requireRefusal(t, against(t, n, "config", "apply", directoryOf(t, "common", "2"), "--manifest", "pay.json"), "the release manifest.json")
	succeed(t, n, "config", "apply", directoryOf(t, "common", "1", "pay", "1"), "--manifest", "pay.json")
	require.NoError(t, os.Remove(filepath.Join(checkout, "common")))
	requireRefusal(t, against(t, n, "config", "apply", checkout, "--prune"), "the release pay.json")

	require.Contains(t, succeed(t, n, "config", "apply", directoryOf(t, "new", "1"), "--prune", "--take-over"), "basket deleted")
}

func TestTwoJobsWithOnePathDoNotPruneEachOther(t *testing.T) {
	n := nodetest.Start(t)
	workspace := directoryOf(t, "cart", "1")
	succeed(t, n, "config", "apply", workspace, "--prune")
	require.NoError(t, os.Rename(filepath.Join(workspace, "cart"), filepath.Join(workspace, "pay")))
	requireRefusal(t, against(t, n, "config", "apply", workspace, "--prune"), "pruning would delete cart")
}

func TestAReleaseBelongsToItsSource(t *testing.T) {
	n := nodetest.Start(t)
	succeed(t, n, "config", "apply", directoryOf(t, "common", "1", "cart", "1"), "--source", "shop/cart")
	mustPutConfig(t, n, "unrelated", "1")
	succeed(t, n, "config", "apply", directoryOf(t, "common", "2", "cart", "1"))
	succeed(t, n, "config", "restore", "manifest.json", "1")
	part := directoryOf(t, "common", "1")
	requireRefusal(t, against(t, n, "config", "apply", part, "--prune", "--source", "shop/pay"), "shop/cart")
	requireRefusal(t, against(t, n, "config", "apply", part, "--source", "shop/pay"), "shop/cart")
	succeed(t, n, "config", "apply", directoryOf(t, "basket", "1"), "--prune", "--source", "shop/cart")
	succeed(t, n, "config", "apply", part, "--source", "shop/pay", "--take-over")
	requireRefusal(t, against(t, n, "config", "apply", directoryOf(t, "common", "3"), "--source", "shop/cart"), "shop/pay")
}

func TestExportAndImportNameWhatAnArchiveCannotHold(t *testing.T) {
	n := nodetest.Start(t)
	mustPutConfig(t, n, "cart", "1")
	mustPutConfig(t, n, "new", "1", "--percent", "10")
	const note = "DEFAULT_GROUP/new: its staged version was not exported"
	file := filepath.Join(t.TempDir(), "export.zip")
	require.Contains(t, against(t, n, "config", "export", file).err, note)
	require.Contains(t, succeed(t, n, "config", "import", file, "--policy", "skip"), note)
}
