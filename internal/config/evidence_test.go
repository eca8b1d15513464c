package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// reconnect is longer than a client gets to connect again.
const reconnect = 20 * time.Second

func settling() config.Plan {
	return config.Plan{Steps: []int{50, 100}, SettleForFetched: true}
}

func TestARolloutPausesWhileANodesListenersAreUnknown(t *testing.T) {
	simulate(t, 3, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		w.fleet(6, habits{}, cart)
		w.network.SetLink("n1", "n2", false)
		w.stage("new", settling())
		pass(time.Hour)
		r := w.rollout(cart)
		require.Equal(w, []any{config.Paused, 50}, []any{r.Phase, r.Plan.Rule.Percent})
		require.Contains(w, r.Reason, "no answer from n2:8848")

		w.network.SetLink("n1", "n2", true)
		w.move(ops.ForConfig(cart, rollout.Move{To: config.Running}))
		pass(time.Hour)
		require.Equal(w, "new", w.content(cart))
	})
}

func TestFetchedIsNeverCalledConfirmed(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		w.fleet(6, habits{}, cart)
		w.stage("new", settling())
		require.Zero(w, w.rollout(cart).Tally.Confirmed)
		pass(time.Hour)
		require.Equal(w, config.Promoted, w.rollout(cart).Phase)
		require.NotContains(w, w.rollout(cart).Reason, "confirmed")
	})
}

func TestAListenerBetweenTwoConnectionsIsNotForgotten(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		apps := w.fleet(3, habits{}, cart)
		apps[1].disconnect()
		w.publish(cart, "new")
		require.False(w, w.status(cart).Done, "it runs the old version, and is about to return")
		w.connect(1, habits{}, cart)
		require.True(w, w.status(cart).Done)

		apps[2].disconnect()
		w.publish(cart, "newer")
		pass(reconnect)
		require.True(w, w.status(cart).Done, "it has exited")
	})
}

func TestListenersThatHaveAllGoneProveNothing(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.publish(cart, "1")
		w.connect(0, habits{}, cart).disconnect()
		require.False(w, w.status(cart).Done)
	})
}

// viewer is a user who may read cart and nothing more, beside the application's own.
const (
	shop   = "c" + readOnly
	viewer = "ca" + readOnly
)

func TestAReportCountsOnlyForItsOwnUsersListener(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		ours := w.connect(0, habits{user: shop}, cart)
		theirs := w.connect(1, habits{user: viewer, reports: true}, cart)
		impostor, nobody := w.connect(0, habits{user: viewer}), w.connect(9, habits{user: "car" + readOnly})
		w.stage("new", config.Plan{Steps: []int{100}, Window: time.Hour})

		impostor.report(cart, config.Applied, "new")
		pass(time.Minute)
		require.Equal(w, []listen.State{listen.Holds, listen.Applied}, w.states())

		ours.report(cart, config.Applied, "new")
		impostor.report(cart, config.Cleared, "")
		impostor.report(cart, config.Rejected, "new")
		require.Equal(w, []listen.State{listen.Applied, listen.Applied}, w.states())
		require.Len(w, w.status(cart).Strays, 1)
		nobody.report(cart, config.Rejected, "new")
		pass(time.Minute)
		require.Equal(w, config.Promoted, w.rollout(cart).Phase)

		w.stage("bad", config.Plan{Steps: []int{100}})
		pass(2 * time.Second)
		require.Equal(w, config.Aborted, w.rollout(cart).Phase)
		require.Contains(w, w.rollout(cart).Reason, theirs.caller.IP)
	})
}

func TestAListenerThatCameToRejectAbortsNothing(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		apps := w.fleet(2, habits{user: shop, reports: true}, cart)
		w.stage("new", config.Plan{Steps: []int{100}})
		w.connect(0, habits{user: viewer}, cart).report(cart, config.Rejected, "new")
		pass(time.Hour)
		r := w.rollout(cart)
		require.Equal(w, config.Paused, r.Phase)
		require.Contains(w, r.Reason, viewer)
		require.Len(w, holding(apps, cart, "new"), 2)

		w.move(ops.ForConfig(cart, rollout.Move{To: config.Running}))
		pass(time.Minute)
		require.Equal(w, "new", w.content(cart))
		require.NotContains(w, w.rollout(cart).Reason, "every step was confirmed")
	})
}

func TestAReaderAbortsNothingWhereNoListenerLoggedIn(t *testing.T) {
	for _, listeners := range []int{0, 1} {
		simulate(t, 1, config.Limits{}, func(w *world) {
			w.publish(cart, "old")
			w.fleet(listeners, habits{}, cart)
			w.stage("new", config.Plan{Steps: []int{100}})
			w.connect(0, habits{user: viewer}).report(cart, config.Rejected, "new")
			pass(time.Hour)
			require.Equal(w, config.Paused, w.rollout(cart).Phase)
		})
	}
}

func TestANewProcessOfAKnownUserAbortsWithoutEverListening(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		w.fleet(2, habits{user: shop}, cart)
		w.stage("new", config.Plan{Steps: []int{100}})
		w.connect(7, habits{user: shop}).report(cart, config.Rejected, "new")
		pass(2 * time.Second)
		require.Equal(w, config.Aborted, w.rollout(cart).Phase)
	})
}

func TestOneProcessDoesNotEraseItsTwinsRejection(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		first, second := w.connect(0, habits{}, cart), w.connect(0, habits{}, cart)
		w.stage("new", config.Plan{Steps: []int{100}})
		first.report(cart, config.Rejected, "new")
		second.report(cart, config.Applied, "new")
		pass(time.Minute)
		require.Equal(w, config.Aborted, w.rollout(cart).Phase)

		first.disconnect()
		w.publish(cart, "newer")
		second.report(cart, config.Rejected, "newer")
		second.report(cart, config.Applied, "newer")
		require.Equal(w, []listen.State{listen.Applied}, w.states(), "one process may think again")
	})
}
