package config_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// awkward strings together up to most pieces.
func awkward(random *rand.Rand, most int, pieces ...string) (text string) {
	for range random.IntN(most + 1) {
		text += pieces[random.IntN(len(pieces))]
	}
	return text
}

func awkwardConfig(random *rand.Rand) ops.Publication {
	name := func() string {
		if random.IntN(8) == 0 {
			odd := []string{".meta.yml", ".metadata.yml", "._a", "Thumbs.db", "__MACOSX", "null", "1e3", "no"}
			return odd[random.IntN(len(odd))]
		}
		return "a" + awkward(random, 2, ".a", ".yaml", ":", "车")
	}
	text := func() string {
		return awkward(random, 3, "a", " ", "\n", "\r\n", "\t", "=", "|", "#", ": ", "- ", "~", "null", `"`, `\`, "\x00", "\u0085", "\u2028", "\ufeff", "车", "😀")
	}
	req := ops.Publication{
		Key: config.Key{Namespace: "public", Group: name(), DataID: name()}, Content: "x" + text(),
		Meta: config.Meta{Type: config.Types()[random.IntN(len(config.Types()))], App: text(), Description: text()},
	}
	if random.IntN(2) == 0 {
		req.Meta.Tags, req.Meta.Use, req.Meta.Effect, req.Meta.Schema, req.Meta.EncryptedDataKey = []string{text(), "b,c"}, text(), text(), text(), text()
	}
	return req
}

func TestEveryFieldComesBackFromAnArchive(t *testing.T) {
	for seed := range uint64(100) {
		simulate(t, 1, config.Limits{}, func(w *world) {
			random, ctx, n := rand.New(rand.NewPCG(seed, 0)), w.Context(), w.nodes[0]
			published := map[config.Key]config.Version{}
			for range 1 + random.IntN(12) {
				v := w.publishAs(awkwardConfig(random))
				published[v.Key] = v
			}
			for i, layout := range []archive.Layout{archive.Typed, archive.Plain} {
				target := fmt.Sprint("copy", i)
				require.NoError(w, failure(ops.CreateNamespace.Do(ctx, n.Ops, operator, ops.Body(config.Namespace{ID: target, Name: target}))))
				for key := range published { // What is in the way must leave no trace.
					if other := awkwardConfig(random); seed%2 == 0 {
						other.Key, other.Namespace = key, target
						w.publishAs(other)
					}
				}
				file, err := ops.ArchiveConfigs.Do(ctx, n.Ops, operator, editor.Export{Filter: config.Filter{Namespace: "public"}, Layout: layout})
				require.NoError(w, err)
				done, err := ops.ImportConfigs.Do(ctx, n.Ops, operator, ops.ConfigImport{Transfer: editor.Transfer{Namespace: target, Policy: config.Overwrite, ClearAttributes: true}, RawBody: file})
				require.NoError(w, err, "seed %d, %s", seed, layout)
				require.Empty(w, done.Ignored, "seed %d, %s", seed, layout)
				for key, want := range published {
					key.Namespace = target
					got, err := ops.ShowConfig.Do(ctx, n.Ops, operator, ops.ConfigGray{Key: key})
					require.NoError(w, err, "seed %d, %s", seed, layout)
					require.Equal(w, []any{want.Meta, want.SHA256}, []any{got.Meta, got.SHA256}, "seed %d, %s, %s", seed, layout, key)
				}
			}
		})
	}
}
