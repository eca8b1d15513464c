package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestAStatusWaitsForThoseWhoGiveVerdicts(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		w.publish(cart, "1")
		apps := w.fleet(2, habits{}, cart)
		apps[0].report(cart, config.Applied, "1")
		require.True(w, w.status(cart).Done)

		w.publish(cart, "2")
		apps[0].disconnect()
		again := w.connect(0, habits{}, cart)
		pass(time.Hour)
		status := w.status(cart)
		require.False(w, status.Done, "neither a new connection nor time excuses it")
		require.Len(w, status.Behind(status.Need), 1)
		require.True(w, status.Behind(status.Need)[0].OwesVerdict())

		again.report(cart, config.Applied, "2")
		require.True(w, w.status(cart).Done)
		w.remove(cart)
		require.True(w, w.status(cart).Done, "a deletion needs no verdict")
	})
}

func TestAnApplicationThatStoppedReportingIsNotAwaitedForEver(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.publish(cart, "1")
		w.connect(0, habits{}, cart).report(cart, config.Applied, "1")
		pass(time.Hour)
		w.publish(cart, "2")
		pass(time.Second)
		w.publish(cart, "3")
		require.False(w, w.status(cart).Done, "version 2 was replaced too soon to tell")
		pass(time.Hour)
		w.publish(cart, "4")
		require.True(w, w.status(cart).Done)
	})
}

func TestARolloutThatSettlesForFetchedStillWaitsForKnownVerdicts(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		apps := w.fleet(2, habits{}, cart)
		apps[0].report(cart, config.Applied, "old")
		w.stage("new", config.Plan{Steps: []int{100}, SettleForFetched: true, Window: time.Hour})
		pass(10 * time.Minute)
		r := w.rollout(cart)
		require.Equal(w, []any{config.Running, 1, 1}, []any{r.Phase, r.Tally.Fetched, len(r.Tally.Waiting)})

		apps[0].report(cart, config.Applied, "new")
		pass(time.Minute)
		require.Equal(w, config.Promoted, w.rollout(cart).Phase)
	})
}

func TestADeletionCanBeRejected(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.publish(cart, "1")
		a := w.connect(0, habits{reports: true}, cart)
		w.remove(cart)
		a.report(cart, config.Rejected, "")
		l := w.status(cart).Listeners[0]
		require.Equal(w, []any{listen.Rejected, 0, 1}, []any{l.State, l.Version, l.Running})
	})
}

func TestAnApplicationLearnsWhichConfigsBelongTogether(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		release := func(edit editor.Options, text string) {
			files := []editor.File{{DataID: "cart", Content: text}, {DataID: "coupons", Content: text}, {DataID: "rules", Content: text}}
			require.NoError(w, failure(ops.PutRelease.Do(w.Context(), w.nodes[0].Ops, operator, ops.ReleaseRequest{
				ConfigName: ops.NameConfig(key("manifest.json")), Body: editor.Release{Options: edit, Files: files},
			})))
		}
		with := func() []config.Key {
			var caller auth.Caller
			caller.Username = shop
			got, err := ops.ListReleasedWith.Do(w.Context(), w.nodes[0].Ops, caller, ops.NameConfig(cart))
			require.NoError(w, err)
			return got.Configs
		}
		w.publish(cart, "alone")
		require.Empty(w, with())
		release(staged(config.Plan{Rule: config.Rule{Percent: 50}}), "1")
		require.Equal(w, []config.Key{key("coupons")}, with(), "it may read neither the rules nor the manifest")
		w.publish(cart, "the end of the rollout")
		require.Empty(w, with())
		release(editor.Options{}, "2")
		require.Equal(w, []config.Key{key("coupons")}, with())
	})
}
