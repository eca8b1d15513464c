package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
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

func TestAPurgeOfAHistoryLeavesNothingButWhatIsServed(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		purge := func() []int {
			require.NoError(w, failure(ops.PurgeConfigs.Do(w.Context(), w.nodes[0].Ops, operator, ops.ConfigPurge{Scope: ops.NameConfig(cart).Scope, DataID: cart.DataID})))
			return w.numbers(cart)
		}
		w.publish(cart, "clean")
		w.stage("leak", steps())
		w.move(ops.ForConfig(cart, rollout.Move{To: config.Aborted}))
		require.Equal(w, []int{1}, purge(), "the newest version was withdrawn")

		w.publish(cart, "leak again")
		w.publishAs(ops.Publication{Key: cart, Content: "tagged", Tag: "blue"})
		w.remove(cart)
		require.Equal(w, []int{4}, purge(), "only a gray version is left")
		require.Equal(w, 6, w.publish(cart, "clean").Number)
	})
}

func TestAPurgeTakesItsDigestFromAnOverruledRejection(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.publish(cart, "leak")
		w.publish(cart, "clean")
		a := w.connect(0, habits{}, cart)
		a.report(cart, config.Applied, "leak")
		a.report(cart, config.Rejected, "clean")
		a.report(cart, config.Applied, "clean")
		require.NoError(w, failure(w.nodes[0].store.Purge(w.Context(), config.Purge{Key: cart, Version: 1})))
		reports, err := w.nodes[0].store.Reports(cart)
		require.NoError(w, err)
		require.Empty(w, reports[0].Rival.Running)
	})
}
