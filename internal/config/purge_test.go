package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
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

func TestOneVersionIsPurgedAsPlannedWithWhatTellsOfIt(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		purge := func(version int, review plan.Review) (config.Purged, error) {
			return ops.PurgeConfigs.Do(w.Context(), w.nodes[0].Ops, operator, ops.ConfigPurge{Scope: ops.NameConfig(cart).Scope, DataID: cart.DataID, Version: version, Review: review})
		}
		for _, content := range []string{"leak", "leak", "bad leak"} {
			w.publish(cart, content)
		}
		w.connect(0, habits{reports: true}, cart).stuck.Store(true)
		_, err := purge(3, plan.Review{})
		require.ErrorContains(w, err, "is being served")
		w.publish(cart, "clean")

		first, err := purge(1, plan.Review{DryRun: true})
		require.NoError(w, err)
		require.Contains(w, first.Plan.Warnings[0].Text, "the same content, and stay: 2")
		_, err = purge(2, plan.Review{Plan: first.Plan.ID})
		require.ErrorIs(w, err, plan.ErrStale)
		require.Equal(w, []int{4, 3, 2, 1}, w.numbers(cart))
		_, err = purge(1, plan.Review{Plan: first.Plan.ID})
		require.NoError(w, err)
		_, err = purge(1, plan.Review{})
		require.ErrorIs(w, err, config.ErrNoVersion)

		reports, _ := w.nodes[1].store.Reports(cart)
		require.Len(w, reports, 1, "it is about a version that stays")
		_, err = purge(3, plan.Review{})
		require.NoError(w, err)
		require.Equal(w, []int{4, 2}, w.numbers(cart))
		reports, _ = w.nodes[1].store.Reports(cart)
		require.Empty(w, reports, "its error quoted the version")
		wiped, err := durable.LastWipe(w.nodes[1].log)
		require.NoError(w, err)
		require.NotZero(w, wiped)
	})
}
