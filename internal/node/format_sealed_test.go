package node_test

import (
	"archive/zip"
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/seal/sealtest"
	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
	"github.com/rollcall-registry/rollcall/internal/naming/journal"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestWhatAKilledNodeOfEachFormatLeftOpensWithAKey(t *testing.T) {
	t.Parallel()
	keys := sealtest.Keys(t, "a", "")
	requireAnswers := func(t *testing.T, dir string, want map[string]string) {
		v := visitor{t, nodetest.Start(t, func(s *node.Settings) { s.DataDir, s.DataKey = dir, sealtest.Key("a") }), ""}
		want["config?dataId=saved"], want["cluster/health?verify=1m"] = `"two"`, `"damaged":0,"repaired":0`
		for path, part := range want {
			_, answer := v.ask("GET /api/v1/"+path, "")
			require.Contains(t, answer, part, path)
		}
		require.Empty(t, sealtest.Holding(t, dir, `"sha256"`))
	}
	for _, format := range []string{"format1-killed", "format2", "format2-sealed"} {
		t.Run(format, func(t *testing.T) {
			archive, err := zip.OpenReader("testdata/" + format + "/data.zip")
			require.NoError(t, err)
			defer archive.Close()
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, archive))
			require.Equal(t, format == "format2-sealed", len(sealtest.Holding(t, dir, `"sha256"`)) == 0)
			_, found, err := journal.In(dir, keys, slog.Default()).Load()
			require.NoError(t, err)
			require.True(t, found)
			requireAnswers(t, dir, map[string]string{"config?dataId=unsaved": `"three"`})

			file, err := os.Open("testdata/" + format + "/data.backup")
			require.NoError(t, err)
			defer file.Close()
			dir = t.TempDir()
			_, _, err = backup.Restore(t.Context(), file, backup.Keys{Data: keys}, dir)
			require.NoError(t, err)
			requireAnswers(t, dir, map[string]string{})
		})
	}
}
