package config_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func staged(plan config.Plan) editor.Options {
	return editor.Options{Stage: &rollout.Stage{
		Audience: rollout.Audience{Percent: &plan.Rule.Percent}, Steps: plan.Steps, SettleForFetched: plan.SettleForFetched,
		Window: ops.Duration{Duration: plan.Window}, Soak: ops.Duration{Duration: plan.Soak}, CheckURL: plan.CheckURL,
	}}
}

func steps() config.Plan {
	return config.Plan{Steps: []int{5, 25, 100}, Window: time.Minute, Soak: 10 * time.Second}
}

// step is how long one of steps takes when its listeners confirm at once.
const step = 12 * time.Second

func (w *world) stage(content string, plan config.Plan) editor.Outcome {
	w.Helper()
	outcome, err := ops.PutConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ForConfig(cart, editor.Put{Content: content, Options: staged(plan)}))
	require.NoError(w, err)
	pass(0)
	return outcome
}

func (w *world) rollout(k config.Key) rollout.Status {
	w.Helper()
	r, err := ops.GetRollout.Do(w.Context(), w.nodes[len(w.nodes)-1].Ops, operator, ops.NameConfig(k))
	require.NoError(w, err)
	return r
}

func (w *world) move(req ops.ConfigRequest[rollout.Move]) {
	w.Helper()
	require.NoError(w, failure(ops.MoveRollout.Do(w.Context(), w.nodes[0].Ops, operator, req)))
	pass(0)
}

func TestAPercentageIsExactAndStable(t *testing.T) {
	simulate(t, 3, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		apps := w.fleet(30, habits{}, cart)
		preview := w.stage("new", config.Plan{Rule: config.Rule{Percent: 5}}).Target.Matching
		first := holding(apps, cart, "new")
		require.Len(w, first, 2)
		require.ElementsMatch(w, preview, []string{first[0].caller.IP + " shop", first[1].caller.IP + " shop"})

		first[0].disconnect()
		require.Equal(w, "new", w.connect(slices.Index(apps, first[0]), habits{}, cart).has(cart), "a new connection is the same client")
		w.move(ops.ForConfig(cart, rollout.Move{To: config.Running, Audience: &rollout.Audience{Percent: new(50)}}))
		require.Len(w, holding(apps, cart, "new"), 15)
		require.Equal(w, []string{"old", "new"}, first[1].history())
		pass(time.Hour)
		require.Equal(w, config.Running, w.rollout(cart).Phase, "a manual rollout waits")
	})
}

func TestAGoodRolloutFinishesAcrossAChangeOfLeader(t *testing.T) {
	simulate(t, 3, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		apps := w.fleet(40, habits{reports: true}, cart)
		w.stage("new", steps())
		require.Len(w, holding(apps, cart, "new"), 2)
		pass(step)
		require.Len(w, holding(apps, cart, "new"), 10)
		w.leader.Store(2)
		pass(step)
		require.Len(w, holding(apps, cart, "new"), 40)
		require.Equal(w, "old", w.content(cart))
		pass(step)
		require.Equal(w, "new", w.content(cart))
		require.Equal(w, []string{"running", "running", "running", "promoted"}, w.causes(timeline.Rollout))
		require.Equal(w, []int{2, 1}, w.numbers(cart))
	})
}

func TestABadRolloutReachesOnlyItsFirstStep(t *testing.T) {
	simulate(t, 3, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		apps := w.fleet(40, habits{reports: true}, cart)
		w.leader.Store(-1)
		w.stage("bad", steps())
		for _, a := range holding(apps, cart, "bad") {
			a.disconnect() // They exit, while nobody leads.
		}
		w.leader.Store(1)
		pass(time.Hour)
		require.Len(w, slices.DeleteFunc(apps, func(a *app) bool { return !slices.Contains(a.history(), "bad") }), 2)
		r := w.rollout(cart)
		require.Equal(w, []any{config.Aborted, "got bad"}, []any{r.Phase, r.Error})
		require.Equal(w, "old", w.content(cart))
		require.NotContains(w, fmt.Sprint(w.events), "got bad", "an application's error may quote the config")
	})
}

func TestAStepThatIsNotConfirmedPauses(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		w.publish(cart, "old")
		w.stage("new", steps())
		pass(2 * time.Minute)
		require.Contains(w, w.rollout(cart).Reason, "selects no listener")
		require.Equal(w, message.New("rollout.window-over", message.New("rollout.no-listener")), w.rollout(cart).Why())

		apps := w.fleet(40, habits{}, cart)
		w.move(ops.ForConfig(cart, rollout.Move{To: config.Running}))
		pass(2 * time.Minute)
		require.Contains(w, w.rollout(cart).Reason, "have not applied it")

		w.move(ops.ForConfig(cart, rollout.Move{To: config.Running}))
		canaries := holding(apps, cart, "new")
		canaries[0].disconnect()
		for _, a := range canaries[1:] {
			a.report(cart, config.Applied, "new")
		}
		pass(2 * time.Minute)
		require.Contains(w, w.rollout(cart).Reason, "is still there")
		require.Equal(w, config.Paused, w.rollout(cart).Phase)

		canaries[1].report(cart, config.Rejected, "new")
		pass(2 * time.Second)
		require.Equal(w, "old", canaries[1].has(cart), "a paused rollout still rolls back")

		plan := steps()
		plan.SettleForFetched = true
		canaries[1].report(cart, config.Cleared, "")
		w.stage("new", plan)
		pass(3 * step)
		require.Equal(w, "new", w.content(cart))
	})
}

func TestAnSDKsPublishEndsARollout(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		apps := w.fleet(2, habits{}, cart)
		w.stage("staged", config.Plan{Rule: config.Rule{Percent: 50}})
		w.publish(cart, "urgent")
		require.Len(w, holding(apps, cart, "urgent"), 2)
		require.Equal(w, config.Aborted, w.rollout(cart).Phase)
		require.Equal(w, message.New("rollout.superseded", "cart"), w.rollout(cart).Why())
		require.Zero(w, w.rollout(cart).ReasonMessage, "a node of the first release stores none")
	})
}

func TestAReleaseIsStagedAndRestoredAsAWhole(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		manifest, rules := key("manifest.json"), key("rules")
		release := func(edit editor.Options, text string) error {
			defer pass(0)
			return failure(ops.PutRelease.Do(w.Context(), w.nodes[0].Ops, operator, ops.ReleaseRequest{
				ConfigName: ops.NameConfig(manifest), Body: editor.Release{Options: edit, Files: []editor.File{{DataID: "cart", Content: "cart " + text}, {DataID: "rules", Content: "rules " + text}}},
			}))
		}
		apps := w.fleet(20, habits{}, manifest, cart, rules)
		requireWhole := func(version int, text string, n int) {
			w.Helper()
			got := holding(apps, cart, "cart "+text)
			require.Len(w, got, n)
			for _, a := range got {
				m, ok := config.ParseManifest(a.has(manifest))
				require.True(w, ok)
				require.Equal(w, version, m.Version)
				require.Equal(w, map[string]config.Digest{
					"cart": {SHA256: config.SHA256([]byte(a.has(cart)))}, "rules": {SHA256: config.SHA256([]byte(a.has(rules)))},
				}, m.Configs)
			}
		}
		require.NoError(w, release(editor.Options{}, "1"))
		require.ErrorIs(w, release(editor.Options{Base: new(7)}, "2"), config.ErrChanged)
		requireWhole(1, "1", 20)

		require.NoError(w, release(staged(steps()), "2"))
		requireWhole(2, "2", 1)
		require.ErrorIs(w, release(editor.Options{}, "1"), config.ErrRolloutActive)
		canary := holding(apps, cart, "cart 2")[0]
		canary.report(manifest, config.Applied, canary.has(manifest))
		pass(step)
		requireWhole(2, "2", 5)
		requireWhole(1, "1", 15)
		w.move(ops.ForConfig(rules, rollout.Move{To: config.Promoted}))
		requireWhole(2, "2", 20)

		restore := ops.ForConfig(manifest, editor.Restore{Version: 1, Options: staged(config.Plan{Rule: config.Rule{Percent: 50}})})
		require.NoError(w, failure(ops.RestoreConfig.Do(w.Context(), w.nodes[0].Ops, operator, restore)))
		pass(0)
		requireWhole(3, "1", 10)
		w.move(ops.ForConfig(manifest, rollout.Move{To: config.Aborted}))
		requireWhole(2, "2", 20)

		w.publish(rules, "on its own")
		pulled, err := ops.PullRelease.Do(w.Context(), w.nodes[1].Ops, operator, ops.NameConfig(manifest))
		require.NoError(w, err)
		require.Equal(w, []string{"rules"}, pulled.Drifted)
	})
}
