package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// needsKey has a command refused without the data key "a", and returns what it prints with it.
func needsKey(t *testing.T, args ...string) string {
	t.Helper()
	for key, want := range map[string]string{"": "none was given: set ROLLCALL_DATA_KEY", "b": "ROLLCALL_DATA_KEY is another"} {
		t.Setenv(seal.KeyVariable, sealtest.Key(key))
		r := rollcall(t, "", args...)
		require.Equal(t, 1, r.code, args)
		require.Contains(t, r.err, want, args)
	}
	t.Setenv(seal.KeyVariable, sealtest.Key("a"))
	r := rollcall(t, "", args...)
	require.Zero(t, r.code, "%v: %s", args, r.err)
	t.Setenv(seal.KeyVariable, "")
	return strings.TrimSpace(r.out)
}

func TestThePasswordsInASealedDirectoryNeedItsKey(t *testing.T) {
	n := nodetest.Start(t, func(s *node.Settings) { s.Auth = "on" })
	dir := n.Settings.DataDir
	generated := strings.TrimSpace(rollcall(t, "", "admin-password", "--data-dir", dir).out)
	require.Equal(t, []string{auth.PasswordFile}, sealtest.Holding(t, dir, generated))
	n.Settings.DataKey = sealtest.Key("a")
	n.Restart()
	require.Empty(t, sealtest.Holding(t, dir, generated))
	require.Equal(t, generated, needsKey(t, "admin-password", "--data-dir", dir))

	require.NoError(t, n.Stop())
	password := needsKey(t, "reset-password", "--data-dir", dir)
	require.Empty(t, sealtest.Holding(t, dir, `"hash"`))
	require.Contains(t, needsKey(t, "cluster", "recover", "--data-dir", dir), "the only member")
	n.Restart()
	eventually(t, func() bool {
		_, err := ops.WhoAmI.Do(t.Context(), n.Ops(), auth.Caller{Credentials: auth.Credentials{Username: auth.FirstAdmin, Password: password}}, ops.None{})
		return err == nil
	})
}

func TestCommandsThatReadABackupNeedItsKeyOrIdentity(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	n, dir := nodetest.Start(t, func(s *node.Settings) { s.DataKey = sealtest.Key("a") }), t.TempDir()
	require.Zero(t, rollcall(t, "good", "config", "put", "cart", "--server", n.URL()).code)
	sealed := filepath.Join(dir, "sealed.backup")
	require.Contains(t, succeed(t, n, "backup", sealed), "sealed with the data key "+sealtest.Keys(t, "a", "").ID())
	n.Settings.BackupDir, n.Settings.BackupRecipients = dir, []string{identity.Recipient().String()}
	n.Restart()
	var scheduled []string
	eventually(t, func() bool {
		scheduled, _ = filepath.Glob(filepath.Join(dir, "*.backup.age"))
		return len(scheduled) > 0
	})

	require.Zero(t, rollcall(t, "bad", "config", "put", "cart", "--server", n.URL()).code)
	needsKey(t, "restore", sealed, "--dry-run")
	needsKey(t, "config", "restore", "--from-backup", sealed, "cart", "--server", n.URL())
	require.Equal(t, "good", succeed(t, n, "config", "get", "cart"))

	require.Contains(t, rollcall(t, "", "restore", scheduled[0], "--dry-run").err, "--identity")
	path := filepath.Join(dir, "identity.txt")
	require.NoError(t, os.WriteFile(path, []byte("\ufeff# made by age-keygen\r\n"+identity.String()+" \r\n"), 0o600))
	succeed(t, n, "config", "restore", "--from-backup", scheduled[0], "--identity", path, "cart")
	restored := t.TempDir()
	require.Zero(t, rollcall(t, "", "restore", scheduled[0], "--identity", path, "--data-dir", restored).code)
	require.Equal(t, "good", succeed(t, nodetest.Start(t, func(s *node.Settings) { s.DataDir = restored }), "config", "get", "cart"))
}
