package cli_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestASecretIsMarkedPurgedAndRestoredFromABackup(t *testing.T) {
	n, backup := nodetest.Start(t), filepath.Join(t.TempDir(), "backup")
	const dataID = "cipher-aes-db"
	require.Contains(t, putConfig(t, n, dataID, "leak", "--secret").err, "asks for no login")
	mustPutConfig(t, n, dataID, "hush")
	require.Regexp(t, dataID+" .* secret", succeed(t, n, "config", "list"))

	planned := succeed(t, n, "config", "purge", dataID, "1", "--dry-run")
	require.Contains(t, planned, "history public/DEFAULT_GROUP/"+dataID+" (version 1")
	require.Equal(t, "leak", succeed(t, n, "config", "get", dataID, "--at", "1"))
	require.Contains(t, succeed(t, n, "config", "purge", dataID, "1"), "erased 1 version of")
	requireRefusal(t, against(t, n, "config", "get", dataID, "--at", "1"), "version")
	requireRefusal(t, against(t, n, "config", "purge", dataID, "2"), "is being served")

	succeed(t, n, "backup", backup)
	mustPutConfig(t, n, dataID, "open", "--no-secret")
	require.False(t, decode[config.Document](t, n, "config", "get", dataID).Secret)
	succeed(t, n, "config", "restore", "--from-backup", backup, "-n", "public")
	restored := decode[config.Document](t, n, "config", "get", dataID)
	require.Equal(t, "hush", restored.Content)
	require.True(t, restored.Secret)
}
