package config_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// poll starts a long poll on cart, and returns where its answer will be.
func (w *world) poll(caller auth.Caller, md5 string, wait time.Duration) <-chan []listen.Watch {
	answer := make(chan []listen.Watch, 1)
	go func() {
		changed, err := ops.PollConfigs.Do(w.Context(), w.nodes[0].Ops, caller, ops.ConfigWatches{Watches: []listen.Watch{{Key: cart, MD5: md5, Spelling: "mine"}}, Wait: wait})
		assert.NoError(w, err)
		answer <- changed
	}()
	pass(0)
	return answer
}

func (w *world) states() (states []listen.State) {
	for _, l := range w.status(cart).Listeners {
		states = append(states, l.State)
	}
	return states
}

func TestLongPoll(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		start := time.Now()
		require.Empty(w, <-w.poll(operator, "", 30*time.Second), "absent on both sides")
		require.Equal(w, 30*time.Second, time.Since(start))

		waiting := w.poll(operator, "", time.Minute)
		v := w.publish(cart, "1")
		require.Equal(w, []listen.Watch{{Key: cart, Spelling: "mine"}}, <-waiting)
		require.Len(w, <-w.poll(operator, "stale", time.Minute), 1)
		require.Equal(w, 30*time.Second, time.Since(start))

		require.Equal(w, []listen.State{listen.Notified}, w.states(), "between polls it still counts")
		_, err := ops.FetchConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ConfigFetch{Key: cart})
		require.NoError(w, err)
		require.Equal(w, []listen.State{listen.Fetched}, w.states())
		waiting = w.poll(operator, v.MD5, time.Minute)
		require.Equal(w, []listen.State{listen.Holds}, w.states())

		w.publish(cart, "1")
		require.Empty(w, <-waiting, "the same text is no change")
		pass(2 * time.Minute)
		require.Empty(w, w.states())
	})
}

func TestEveryListenerEndsWithWhatItIsServed(t *testing.T) {
	for seed := range uint64(10) {
		simulate(t, 3, config.Limits{HistoryVersions: 3}, func(w *world) {
			random := rand.New(rand.NewPCG(seed, 0))
			keys := []config.Key{cart, key("pay")}
			var apps []*app
			for i := range 6 {
				apps = append(apps, w.connect(i, habits{noRelisten: i%2 == 0}, keys...))
			}
			for range 60 {
				ctx, n, k, text := w.Context(), w.nodes[random.IntN(3)], keys[random.IntN(2)], fmt.Sprint(random.IntN(3))
				var err error
				switch random.IntN(6) {
				case 0:
					_, err = ops.RemoveConfig.Do(ctx, n.Ops, operator, ops.ConfigDeletion{ConfigName: ops.NameConfig(k), Beta: random.IntN(2) == 0})
				case 1:
					_, err = ops.PublishConfig.Do(ctx, n.Ops, operator, ops.Publication{Key: k, Content: text, BetaIPs: []string{apps[random.IntN(6)].caller.IP}})
				case 2:
					_, err = ops.PutConfig.Do(ctx, n.Ops, operator, ops.ForConfig(k, editor.Put{Content: text, Options: staged(config.Plan{Rule: config.Rule{Percent: 50}})}))
				case 3:
					_, err = ops.MoveRollout.Do(ctx, n.Ops, operator, ops.ForConfig(k, rollout.Move{To: []config.Phase{config.Promoted, config.Aborted}[random.IntN(2)]}))
				default:
					_, err = ops.PublishConfig.Do(ctx, n.Ops, operator, ops.Publication{Key: k, Content: text})
				}
				require.Contains(w, []fault.Kind{"", fault.Conflict, fault.NotFound}, fault.KindOf(err), "seed %d: %v", seed, err)
				if random.IntN(3) > 0 {
					continue
				}
				pass(0)
				require.NoError(w, n.log.Load()) // What is on disk equals what was in memory.
				for _, a := range apps {
					doc, _ := ops.FetchConfig.Do(ctx, n.Ops, a.caller, ops.ConfigFetch{Key: k})
					require.Equal(w, doc.Content, a.has(k), "seed %d", seed)
				}
			}
		})
	}
}

func TestAPushThatLedToNothingIsRepeatedAFewTimes(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		apps := w.fleet(3, habits{}, cart)
		apps[0].stuck.Store(true)
		apps[1].stuck.Store(true)
		apps[2].deaf.Store(true)
		w.publish(cart, "1")
		apps[0].stuck.Store(false)
		pass(time.Hour)
		require.Equal(w, "1", apps[0].has(cart))
		require.Equal(w, []int32{2, 4, 5}, []int32{apps[0].pushes.Load(), apps[1].pushes.Load(), apps[2].pushes.Load()})
	})
}

func TestListensAreBounded(t *testing.T) {
	simulate(t, 1, config.Limits{Listens: 2}, func(w *world) {
		a := w.connect(0, habits{}, cart, key("b"))
		more := ops.ConfigWatches{Watches: []listen.Watch{{Key: key("c")}}}
		require.Equal(w, fault.TooLarge, fault.KindOf(failure(ops.ListenToConfigs.Do(w.Context(), a.node.Ops, a.caller, more))))
		require.NoError(w, failure(ops.UnlistenToConfigs.Do(w.Context(), a.node.Ops, a.caller, ops.ConfigWatches{Watches: []listen.Watch{{Key: cart}}})))
		require.NoError(w, failure(ops.ListenToConfigs.Do(w.Context(), a.node.Ops, a.caller, more)))
		w.publish(cart, "1")
		require.Zero(w, a.pushes.Load())
	})
}

func TestANodeOutOfTouchRollsNobodyBack(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		n := w.nodes[0]
		w.publish(cart, "0")
		w.publish(cart, "1")
		n.log.CutOff.Store(true)

		ahead, behind, fresh := w.connect(0, habits{}), w.connect(1, habits{}), w.connect(2, habits{}, cart)
		ahead.held[cart], ahead.held[key("new")], behind.held[cart] = "2", "unknown here", "0"
		ahead.sync(cart)
		ahead.sync(key("new"))
		behind.sync(cart)
		pass(time.Minute)
		require.Equal(w, []string{"2", "unknown here", "1", "1"}, []string{ahead.has(cart), ahead.has(key("new")), behind.has(cart), fresh.has(cart)})
		require.ErrorIs(w, failure(ops.FetchConfig.Do(w.Context(), n.Ops, operator, ops.ConfigFetch{Key: key("new")})), config.ErrOutOfTouch)
		require.Equal(w, fault.Unavailable, fault.KindOf(failure(ops.ArchiveConfigs.Do(w.Context(), n.Ops, operator, editor.Export{}))))

		n.log.CutOff.Store(false) // It was right after all.
		pass(2 * time.Second)
		require.Equal(w, []string{"1", ""}, []string{ahead.has(cart), ahead.has(key("new"))})
	})
}

func TestStatusClaimsNoMoreThanTheEvidence(t *testing.T) {
	simulate(t, 3, config.Limits{}, func(w *world) {
		w.publish(cart, "1")
		cancelled, stuck := w.connect(0, habits{agent: "Nacos-Go-Client:v2.2.7"}, cart), w.connect(1, habits{reports: true}, cart)
		w.connect(2, habits{noRelisten: true}, cart)
		w.connect(3, habits{}, cart)
		w.connect(4, habits{reports: true}, cart)
		cancelled.deaf.Store(true)
		stuck.stuck.Store(true)
		w.publish(cart, "2")
		pass(time.Minute)
		require.Equal(w, []listen.State{listen.Pending, listen.Notified, listen.Fetched, listen.Holds, listen.Applied}, w.states())
		status := w.status(cart)
		require.False(w, status.Done)
		require.True(w, status.Listeners[0].MaybeCancelled)
		require.Equal(w, []int{2, 1, 1}, []int{status.Listeners[1].Version, status.Listeners[1].Held, status.Listeners[1].Running})

		cancelled.disconnect()
		require.Equal(w, listen.Pending, w.states()[0], "it may be frozen, and cut off for that")
		pass(6 * time.Minute)
		elsewhere := stuck.caller
		elsewhere.ConnID = "its other connection, to another node"
		require.NoError(w, failure(ops.FetchConfig.Do(w.Context(), w.nodes[2].Ops, elsewhere, ops.ConfigFetch{Key: cart})))
		status = w.status(cart)
		require.Equal(w, listen.Fetched, status.Listeners[1].State)
		require.False(w, status.Done, "it has reported before, so it owes a verdict")
		stuck.report(cart, config.Applied, "2")
		require.True(w, w.status(cart).Done)

		w.network.SetLink("n1", "n3", false)
		status = w.status(cart)
		require.False(w, status.Done)
		require.Equal(w, []string{"n3:8848"}, status.Silent)
	})
}

func TestOneProcessDoesNotVouchForItsTwin(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.connect(0, habits{reports: true}, cart)
		w.connect(0, habits{}, cart).stuck.Store(true)
		w.publish(cart, "1")
		listeners := w.status(cart).Listeners
		require.Len(w, listeners, 1)
		require.Equal(w, []any{listen.Notified, 2}, []any{listeners[0].State, listeners[0].Connections})
	})
}

func TestReportsThatOutliveTheirListener(t *testing.T) {
	simulate(t, 1, config.Limits{Reports: 2}, func(w *world) {
		a := w.connect(0, habits{reports: true}, cart)
		w.publish(cart, "bad")
		a.disconnect()
		require.Equal(w, []listen.State{listen.Rejected}, w.states())
		pass(11 * time.Minute)
		require.Empty(w, w.states())

		b := w.connect(1, habits{}, cart)
		b.report(cart, config.Overridden, "")
		require.Equal(w, []listen.State{listen.Overridden}, w.states())
		b.report(cart, config.Cleared, "")
		require.Equal(w, []listen.State{listen.Holds}, w.states())
		b.report(cart, config.Overridden, "")
		pass(4 * time.Minute)
		require.Equal(w, []listen.State{listen.Holds}, w.states())

		for i := 7; i <= 9; i++ {
			w.connect(i, habits{}).report(cart, config.Applied, "bad")
		}
		require.Equal(w, []string{"127.0.1.8 shop", "127.0.1.9 shop"}, w.status(cart).Strays, "only the newest reports are kept")
	})
}
