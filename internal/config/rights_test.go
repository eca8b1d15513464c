package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func failure[T any](_ T, err error) error { return err }

func TestNothingOfAnotherTeamsConfigShows(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		ctx, n, pay := w.Context(), w.nodes[0], key("pay")
		w.publish(cart, "ours")
		id := w.publish(pay, "secret").ConfigID
		manifest := key("cart-manifest")
		_, err := ops.PutRelease.Do(ctx, n.Ops, operator, ops.ReleaseRequest{ConfigName: ops.NameConfig(manifest), Body: editor.Release{Files: []editor.File{{DataID: "pay", Content: "secret"}}}})
		require.NoError(w, err)
		w.connect(0, habits{}, pay)
		a := w.connect(0, habits{user: "cart"})
		team := a.caller

		for i, err := range []error{
			failure(ops.FetchConfig.Do(ctx, n.Ops, team, ops.ConfigFetch{Key: pay})),
			failure(ops.ShowConfig.Do(ctx, n.Ops, team, ops.ConfigGray{Key: pay})),
			failure(ops.PublishConfig.Do(ctx, n.Ops, team, ops.Publication{Key: pay, Content: "x"})),
			failure(ops.PutConfig.Do(ctx, n.Ops, team, ops.ForConfig(pay, editor.Put{Content: "x"}))),
			failure(ops.RemoveConfig.Do(ctx, n.Ops, team, ops.ConfigDeletion{ConfigName: ops.NameConfig(pay)})),
			failure(ops.ListConfigVersions.Do(ctx, n.Ops, team, pay)),
			failure(ops.GetConfigVersion.Do(ctx, n.Ops, team, ops.ConfigVersion{Key: pay, Number: 1})),
			failure(ops.DiffConfig.Do(ctx, n.Ops, team, ops.ConfigSpan{ConfigName: ops.NameConfig(pay)})),
			failure(ops.RestoreConfig.Do(ctx, n.Ops, team, ops.ForConfig(manifest, editor.Restore{Version: 1}))),
			failure(ops.PullRelease.Do(ctx, n.Ops, team, ops.NameConfig(manifest))),
			failure(ops.PutRelease.Do(ctx, n.Ops, team, ops.ReleaseRequest{ConfigName: ops.NameConfig(manifest), Body: editor.Release{Files: []editor.File{{DataID: "cart", Content: "x"}}, Prune: true}})),
			failure(ops.ConfigStatus.Do(ctx, n.Ops, team, ops.ConfigWait{ConfigName: ops.NameConfig(pay)})),
			failure(ops.GetRollout.Do(ctx, n.Ops, team, ops.NameConfig(pay))),
			failure(ops.MoveRollout.Do(ctx, n.Ops, team, ops.ForConfig(pay, rollout.Move{To: config.Aborted}))),
			failure(ops.ListConfigListeners.Do(ctx, n.Ops, team, listen.Query{Keys: []config.Key{pay}})),
			failure(ops.PollConfigs.Do(ctx, n.Ops, team, ops.ConfigWatches{Watches: []listen.Watch{{Key: pay}}})),
			failure(ops.ReportConfig.Do(ctx, n.Ops, team, ops.ForConfig(pay, ops.ConfigReport{Outcome: config.Overridden}))),
		} {
			require.Equal(w, fault.Forbidden, fault.KindOf(err), "call %d: %v", i, err)
		}

		page, err := ops.SearchConfigs.Do(ctx, n.Ops, team, config.Query{Filter: config.Filter{Namespace: "public"}, Content: "secret"})
		require.NoError(w, err)
		require.Zero(w, page.Total)
		file, err := ops.ArchiveConfigs.Do(ctx, n.Ops, team, editor.Export{Filter: config.Filter{Namespace: "public"}})
		require.NoError(w, err)
		require.NotContains(w, string(file), "SHOP/pay")
		_, err = ops.CloneConfigs.Do(ctx, n.Ops, team, ops.ConfigClone{Transfer: editor.Transfer{Namespace: "public"}, Items: []editor.CloneItem{{ID: id, DataID: "cart-copy"}}})
		require.ErrorIs(w, err, config.ErrNothingSelected)
		deleted, err := ops.DeleteConfigsByID.Do(ctx, n.Ops, team, []uint64{id})
		require.NoError(w, err)
		require.Zero(w, deleted)

		changed, err := ops.ListenToConfigs.Do(ctx, n.Ops, team, ops.ConfigWatches{Watches: []listen.Watch{{Key: cart}, {Key: pay}}})
		require.NoError(w, err)
		require.Equal(w, []listen.Watch{{Key: cart}}, changed)
		w.publish(pay, "new secret")
		require.Zero(w, a.pushes.Load())
		listeners, err := ops.ListConfigListeners.Do(ctx, w.nodes[1].Ops, team, listen.Query{IP: team.IP})
		require.NoError(w, err)
		require.Len(w, listeners, 1)
	})
}

func TestPushesStopWhenARightGoes(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		a := w.connect(0, habits{user: "cart"}, cart)
		held := w.publish(cart, "1")
		polled := w.poll(a.caller, held.MD5, 30*time.Second)
		w.revoked.Store(true)
		w.publish(cart, "2")
		require.Empty(w, <-polled)
		require.EqualValues(w, 1, a.pushes.Load())
	})
}
