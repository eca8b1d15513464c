package config_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func git(t *testing.T, dir string, args ...string) {
	options := []string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@git.invalid"}
	out, err := exec.CommandContext(t.Context(), "git", append(options, args...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// checkout makes a Git work tree of a remote, which is never contacted, and
// returns a folder in it that has those files.
func checkout(t *testing.T, remote, folder string, files ...string) string {
	root := t.TempDir()
	git(t, root, "init")
	git(t, root, "remote", "add", "origin", remote)
	dir := filepath.Join(root, folder)
	require.NoError(t, os.Mkdir(dir, 0o700))
	for _, name := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("1"), 0o600))
	}
	return dir
}

func TestTwoRepositoriesDoNotPruneEachOther(t *testing.T) {
	node := harness.StartNode(t)
	node.Run("config", "apply", checkout(t, "https://ci:token@git.invalid/cart.git", "prod", "common", "cart"), "--prune")
	for _, other := range []string{checkout(t, "git@git.invalid:pay.git", "prod", "common"), checkout(t, "git@git.invalid:cart.git", "test", "common")} {
		result := node.TryRun("config", "apply", other, "--prune")
		require.Equal(t, 1, result.Code)
		require.Contains(t, result.Stderr, "is applied from git.invalid/cart/prod")
	}
	require.Contains(t, node.Run("config", "apply", checkout(t, "git@git.invalid:cart.git", "prod", "basket"), "--prune"), "cart deleted")
}

func TestRepositoriesOnThisMachineAreKnownByTheirFirstCommit(t *testing.T) {
	node := harness.StartNode(t)
	cart, pay := checkout(t, "/srv/cart.git", "prod", "common", "cart"), checkout(t, "/srv/pay.git", "prod", "common")
	for _, dir := range []string{cart, pay} {
		git(t, dir, "add", ".")
		git(t, dir, "commit", "-m", "first")
	}
	node.Run("config", "apply", cart, "--prune")
	require.Contains(t, node.TryRun("config", "apply", pay, "--prune").Stderr, "is applied from commit:")

	clone := t.TempDir()
	git(t, clone, "clone", filepath.Dir(cart), ".")
	git(t, clone, "mv", "prod/cart", "prod/basket")
	git(t, clone, "commit", "-m", "second")
	require.Contains(t, node.Run("config", "apply", filepath.Join(clone, "prod"), "--prune"), "cart deleted")
}
