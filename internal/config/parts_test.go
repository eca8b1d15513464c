package config_test

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

func TestAWriteInPartsStopsAtWhatHasMoved(t *testing.T) {
	store, write := config.NewStore(new(durabletest.Group).Add(), config.Limits{BatchConfigs: 2}, nil), config.Write{InParts: true, Supersede: true}
	for _, dataID := range []string{"a", "b", "c", "d", "e"} {
		write.Changes = append(write.Changes, config.Change{Key: key(dataID), Content: []byte("imported")})
	}
	try := func() []config.Write {
		trial, exact, err := store.Try(write)
		require.NoError(t, err)
		return trial.Parts(exact)
	}
	parts := try()
	require.Len(t, parts, 3)
	_, err := store.Write(t.Context(), config.Write{Changes: []config.Change{{Key: key("d"), Content: []byte("meanwhile")}}})
	require.NoError(t, err)
	result, err := store.WriteParts(t.Context(), parts)
	require.ErrorContains(t, err, "2 configs were written")
	require.NotErrorIs(t, err, plan.ErrStale, "which says that nothing was changed")
	require.Len(t, result.Written, 2)
	require.Equal(t, config.MD5([]byte("meanwhile")), store.Lookup(key("d")).Main.MD5)
	require.Nil(t, store.Lookup(key("c")))

	result, err = store.WriteParts(t.Context(), try())
	require.NoError(t, err)
	require.Len(t, result.Written, 3)
}

// heapWatch discards what it is given, and notes now and then how much memory is live.
type heapWatch struct{ writes, peak uint64 }

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func (h *heapWatch) Write(p []byte) (int, error) {
	h.writes++
	if h.writes%200 == 0 {
		h.peak = max(h.peak, liveHeap())
	}
	return len(p), nil
}

// BenchmarkExport reports the memory that an export holds, which grows with the number of configs and not with their size.
func BenchmarkExport(b *testing.B) {
	for _, c := range []struct{ count, size int }{{10_000, 200}, {100_000, 200}, {100_000, 2000}} {
		b.Run(fmt.Sprintf("%d-of-%dB", c.count, c.size), func(b *testing.B) {
			n := nodetest.Start(b)
			fill(b, n, c.count, c.size)
			export := func(to io.Writer) {
				file, err := ops.PackConfigs.Do(b.Context(), n.Ops(), auth.Caller{}, editor.Export{Filter: config.Filter{Namespace: "public"}})
				require.NoError(b, err)
				require.NoError(b, file.Write(to))
			}
			for b.Loop() {
				export(io.Discard)
			}
			watch := &heapWatch{}
			export(watch)
			b.ReportMetric((float64(watch.peak)-float64(liveHeap()))/(1<<20), "held-MiB")
		})
	}
}

func fill(b *testing.B, n *nodetest.Node, count, size int) {
	var zipped bytes.Buffer
	w := archive.NewWriter(&zipped, archive.Typed)
	for i := range count {
		v := config.Version{Key: key(fmt.Sprint("service-", i)), Meta: config.Meta{Type: "text"}}
		require.NoError(b, w.Add(&config.Config{Key: v.Key}, config.Document{Version: v, Content: strings.Repeat("x", size)}))
	}
	require.NoError(b, w.Close())
	_, err := ops.ImportConfigs.Do(b.Context(), n.Ops(), auth.Caller{}, ops.ConfigImport{Transfer: editor.Transfer{Namespace: "public"}, RawBody: zipped.Bytes()})
	require.NoError(b, err)
}
