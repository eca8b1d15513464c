package cli_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// archiveOfMany writes an archive of configs of about 500 bytes, with attributes.
func archiveOfMany(t *testing.T, count int) string {
	var zipped bytes.Buffer
	w := archive.NewWriter(&zipped, archive.Typed)
	for i := range count {
		key := config.Key{Group: config.DefaultGroup, DataID: fmt.Sprintf("service-%06d.yaml", i)}
		v := config.Version{Key: key, Time: time.Now(), Meta: config.Meta{Type: "yaml", Description: "第 " + key.DataID, Tags: []string{"team a"}}}
		require.NoError(t, w.Add(&config.Config{Key: key}, config.Document{Version: v, Content: fmt.Sprintf("id: %d\nnote: %s\n", i, strings.Repeat("x", 480))}))
	}
	require.NoError(t, w.Close())
	file := filepath.Join(t.TempDir(), "many.zip")
	require.NoError(t, os.WriteFile(file, zipped.Bytes(), 0o600))
	return file
}

// requireRoundTrip takes configs through an export and an import, and through a backup.
func requireRoundTrip(t *testing.T, count int, changes ...func(*node.Settings)) {
	source, target := nodetest.Start(t, changes...), nodetest.Start(t, changes...)
	original, exported := archiveOfMany(t, count), filepath.Join(t.TempDir(), "exported.zip")
	requireHolds := func(n *nodetest.Node) {
		same := decode[editor.Transferred](t, n, "config", "import", original, "--dry-run", "--clear-attributes")
		require.Equal(t, plan.Totals{plan.Unchanged: count}, same.Plan.Totals)
	}
	succeed(t, source, "config", "import", original)
	require.Contains(t, succeed(t, source, "config", "export", exported), fmt.Sprint("wrote ", count, " configs"))
	planned := decode[editor.Transferred](t, target, "config", "import", exported, "--dry-run").Plan
	require.Contains(t, fmt.Sprint(planned.Warnings), "more than one step")
	require.Len(t, decode[editor.Transferred](t, target, "config", "import", exported, "--plan", planned.ID).Written, count)
	requireHolds(target)

	target = nodetest.Start(t, changes...)
	succeed(t, target, fromBackup(takeBackup(t, source), "-n", "public")...)
	requireHolds(target)
}

func TestAnExportBeyondOneBatchComesBack(t *testing.T) {
	t.Parallel()
	requireRoundTrip(t, 25, func(s *node.Settings) { s.MaxImportConfigs = 10 })
}

func TestAnExportThatCouldNotComeBackLeavesTheFileAlone(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, func(s *node.Settings) { s.MaxImportConfigs, s.MaxArchiveConfigs = 1, 2 })
	file := archiveOfMany(t, 2)
	succeed(t, n, "config", "import", file)
	mustPutConfig(t, n, "third", "3")
	requireRefusal(t, against(t, n, "config", "export", file), "could not be imported again")
	require.Len(t, decode[editor.Transferred](t, n, "config", "import", file).Unchanged, 2)
}
