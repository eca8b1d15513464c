package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func failure[T any](_ T, err error) error { return err }

func TestNothingOfAnotherTeamsConfigShows(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		ctx, n, pay := w.Context(), w.nodes[0], key("pay")
		w.publish(cart, "ours")
		id := w.publish(pay, "secret").ConfigID
		manifest := key("cart-manifest")
		_, err := n.Release(ctx, operator, ops.ReleaseConfigs{Manifest: manifest, Files: []ops.ConfigFile{{DataID: "pay", Content: "secret"}}})
		require.NoError(w, err)
		w.connect(0, habits{}, pay)
		a := w.connect(0, habits{user: "cart"})
		team := a.caller

		for i, err := range []error{
			failure(n.Get(ctx, team, ops.GetConfig{Key: pay})),
			failure(n.Show(ctx, team, ops.ShowConfig{Key: pay})),
			failure(n.Publish(ctx, team, ops.PublishConfig{Key: pay, Content: "x"})),
			failure(n.Put(ctx, team, ops.PutConfig{Key: pay, Content: "x"})),
			failure(n.Delete(ctx, team, ops.DeleteConfig{Key: pay})),
			failure(n.History(ctx, team, ops.ConfigHistory{Key: pay})),
			failure(n.Version(ctx, team, ops.ConfigVersion{Key: pay, Number: 1})),
			failure(n.Diff(ctx, team, ops.DiffConfig{Key: pay})),
			failure(n.Restore(ctx, team, ops.RestoreConfig{Key: manifest, Number: 1})),
			failure(n.Pull(ctx, team, manifest)),
			failure(n.Release(ctx, team, ops.ReleaseConfigs{Manifest: manifest, Files: []ops.ConfigFile{{DataID: "cart", Content: "x"}}, Prune: true})),
			failure(n.Status(ctx, team, ops.ConfigStatusQuery{Key: pay})),
			failure(n.Rollout(ctx, team, pay)),
			failure(n.MoveRollout(ctx, team, ops.MoveRollout{Key: pay, To: config.Aborted})),
			failure(n.Listeners(ctx, team, ops.ConfigListeners{Key: pay})),
			failure(n.Poll(ctx, team, ops.ListenConfigs{Watches: []listen.Watch{{Key: pay}}}, 0)),
			n.Report(ctx, team, config.Report{Key: pay, Outcome: config.Overridden}),
		} {
			require.Equal(w, fault.Forbidden, fault.KindOf(err), "call %d: %v", i, err)
		}

		page, err := n.Search(ctx, team, ops.SearchConfigs{Filter: config.Filter{Namespace: "public", Content: "secret"}})
		require.NoError(w, err)
		require.Zero(w, page.Total)
		file, err := n.Export(ctx, team, ops.ExportConfigs{Filter: config.Filter{Namespace: "public"}})
		require.NoError(w, err)
		require.NotContains(w, string(file), "SHOP/pay")
		_, err = n.Clone(ctx, team, ops.CloneConfigs{Namespace: "public", Items: []ops.CloneItem{{ID: id, DataID: "cart-copy"}}})
		require.ErrorIs(w, err, ops.ErrNothingSelected)
		deleted, err := n.DeleteByID(ctx, team, []uint64{id})
		require.NoError(w, err)
		require.Zero(w, deleted)

		changed, err := n.Listen(ctx, team, ops.ListenConfigs{Watches: []listen.Watch{{Key: cart}, {Key: pay}}})
		require.NoError(w, err)
		require.Equal(w, []listen.Watch{{Key: cart}}, changed)
		w.publish(pay, "new secret")
		require.Zero(w, a.pushes.Load())
		listeners, err := w.nodes[1].Listeners(ctx, team, ops.ConfigListeners{IP: team.IP})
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
