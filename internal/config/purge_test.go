package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func TestAPurgeErasesOnlyWhatIsNotServed(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		gone, elsewhere := key("gone"), config.Key{Namespace: cart.Namespace + "2", Group: cart.Group, DataID: "gone"}
		for _, k := range []config.Key{cart, gone, elsewhere} {
			w.publish(k, "one")
			w.publish(k, "three")
		}
		w.remove(gone)
		w.remove(elsewhere)
		purge := func(req ops.ConfigPurge) config.Purged {
			purged, err := ops.PurgeConfigs.Do(w.Context(), w.nodes[0].Ops, operator, req)
			require.NoError(w, err)
			purged.Plan = nil
			return purged
		}
		scope := ops.NameConfig(cart).Scope
		deleted := ops.ConfigPurge{Scope: scope, Deleted: true}
		for _, dryRun := range []bool{true, false} {
			deleted.DryRun = dryRun
			require.Equal(w, config.Purged{Configs: 1, Versions: 3, Bytes: 8}, purge(deleted))
		}
		require.Zero(w, purge(deleted))
		require.Len(w, w.numbers(elsewhere), 3)
		require.Len(w, w.numbers(cart), 2)

		require.Equal(w, config.Purged{Configs: 1, Versions: 1, Bytes: 3}, purge(ops.ConfigPurge{Scope: scope, DataID: cart.DataID}))
		require.Equal(w, "three", w.content(cart))
		require.Equal(w, 3, w.publish(cart, "more").Number)
		require.Equal(w, []string{"deleted", "deleted", "purged", "purged"}, w.causes(timeline.ConfigDeleted))

		_, err := ops.PurgeConfigs.Do(w.Context(), w.nodes[0].Ops, operator, ops.ConfigPurge{Scope: scope, DataID: gone.DataID})
		require.ErrorIs(w, err, config.ErrNotFound)
		_, err = ops.PurgeConfigs.Do(w.Context(), w.nodes[0].Ops, operator, ops.ConfigPurge{Scope: scope})
		require.Equal(w, fault.Invalid, fault.KindOf(err), "a forgotten name purges nothing")
	})
}
