package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/audit"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestAuditIsSearchedExportedAndVerified(t *testing.T) {
	ownHome(t)
	n := nodetest.Start(t, withAuth("on"))
	typed(t, n, "admin-secret", "login")
	mustPutConfig(t, n, "db.txt", "content-hush", "-m", "new \x1b[2J\u202e pool")
	succeed(t, n, "config", "get", "db.txt")
	t.Setenv("ROLLCALL_USER", "somebody-else")
	t.Setenv("ROLLCALL_NAMESPACE", "elsewhere")

	text := succeed(t, n, "audit", "--user", "nacos", "--since", "90d")
	require.Regexp(t, `(?s)nacos +login +\[token\].*nacos +config-published +db.txt \[created\] version 1: new \\x1b.*nacos +config-read +db.txt \[view\] from=127`, text)
	require.Empty(t, succeed(t, n, "audit", "--until", "2020-01-01"))
	require.Equal(t, "db.txt", decode[audit.Record](t, n, "audit", "--stream", "reads").DataID)
	require.Contains(t, against(t, n, "audit", "--limit", "1").err, "older records")
	require.Contains(t, against(t, n, "audit", "--since", "yesterday").err, "neither an age")
	require.Contains(t, against(t, n, "audit", "--stream", "read", "--json").err, "no stream")
	require.Contains(t, succeed(t, n, "audit", "status"), "kept for 365d, within 512 MiB")

	head, export := succeed(t, n, "audit", "head"), succeed(t, n, "audit", "--json")
	require.NotContains(t, export, "content-hush")
	require.NotContains(t, export, "\u202e")
	require.Contains(t, succeed(t, n, "audit", "verify"), "without a head")
	require.Contains(t, succeed(t, n, "audit", "verify", "--head", head), "agree with the head")
	require.Contains(t, against(t, n, "audit", "verify", "--head", "nonsense").err, "no part of a head")
	file := filepath.Join(t.TempDir(), "audit.jsonl")
	require.NoError(t, os.WriteFile(file, []byte(export), 0o600))
	require.Contains(t, rollcall(t, "", "audit", "verify", file, "--head", head).out, "agree with the head")
	forged := rollcall(t, strings.Replace(export, `"user":"nacos"`, `"user":"ann"`, 1), "audit", "verify", "-")
	require.Equal(t, 1, forged.code)
	require.Contains(t, forged.err, "it was altered")
}

func TestTheAuditLogGoesOnAfterARestore(t *testing.T) {
	t.Parallel()
	backups := t.TempDir()
	old := nodetest.Start(t, func(s *node.Settings) { s.AuditSize, s.BackupDir = 64<<20, backups })
	mustPut(t, old, "before", "x")
	head, backup := succeed(t, old, "audit", "head"), takeBackup(t, old)
	eventually(t, func() bool {
		taken := succeed(t, old, "audit", "--kind", "backup")
		return strings.Contains(taken, "[download]") && strings.Contains(taken, "[scheduled]")
	})
	mustPut(t, old, "lost", "x")
	later := succeed(t, old, "audit", "head")

	dir := filepath.Join(t.TempDir(), "data")
	require.Zero(t, rollcall(t, "", "restore", backup, "--data-dir", dir).code)
	restored := nodetest.Start(t, func(s *node.Settings) { s.DataDir = dir })
	mustPut(t, restored, "after", "x")
	require.Regexp(t, `(?s)\[begun\].* before .*\[restored\].* after `, succeed(t, restored, "audit"))
	require.Contains(t, succeed(t, restored, "audit", "status"), "within 64 MiB")
	succeed(t, restored, "audit", "verify", "--head", head)
	require.Contains(t, against(t, restored, "audit", "verify", "--head", later).err, "restored from a backup")
}
