package node_test

import (
	"archive/zip"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster/backup"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestWhatAKilledNodeOfEachFormatLeftOpensWhole(t *testing.T) {
	t.Parallel()
	requireAnswers := func(t *testing.T, dir string, more map[string]string) {
		v := visitor{t, nodetest.Start(t, func(s *node.Settings) { s.DataDir = dir }), ""}
		more["config?dataId=saved"], more["config/history?dataId=saved"] = `"two"`, `"size":3`
		more["services/show?service=ledger"], more["cluster/health?verify=1m"] = "127.61.0.5", `"damaged":0,"repaired":0`
		for path, want := range more {
			_, answer := v.ask("GET /api/v1/"+path, "")
			require.Contains(t, answer, want, path)
		}
	}
	for _, format := range []string{"format1-killed", "format2"} {
		t.Run(format, func(t *testing.T) {
			archive, err := zip.OpenReader("testdata/" + format + "/data.zip")
			require.NoError(t, err)
			defer archive.Close()
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, archive))
			requireAnswers(t, dir, map[string]string{"config?dataId=unsaved": `"three"`, "timeline?dataId=saved": "version 2"})

			file, err := os.Open("testdata/" + format + "/data.backup")
			require.NoError(t, err)
			defer file.Close()
			dir = t.TempDir()
			_, _, err = backup.Restore(t.Context(), file, backup.Keys{}, dir)
			require.NoError(t, err)
			requireAnswers(t, dir, map[string]string{})
		})
	}
}
