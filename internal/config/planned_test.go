package config_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/archive"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

var dryRun = plan.Review{DryRun: true}

func (w *world) put(k config.Key, put editor.Put) *plan.Plan {
	w.Helper()
	outcome, err := ops.PutConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ForConfig(k, put))
	require.NoError(w, err)
	pass(0)
	return outcome.Plan
}

// release publishes pairs of dataId and content under the manifest "m".
func (w *world) release(o editor.Options, pairs ...string) *plan.Plan {
	w.Helper()
	req := ops.ReleaseRequest{ConfigName: ops.NameConfig(key("m")), Body: editor.Release{Options: o}}
	for pair := range slices.Chunk(pairs, 2) {
		req.Body.Files = append(req.Body.Files, editor.File{DataID: pair[0], Content: pair[1]})
	}
	outcome, err := ops.PutRelease.Do(w.Context(), w.nodes[0].Ops, operator, req)
	require.NoError(w, err)
	pass(0)
	return outcome.Plan
}

func (w *world) planOfMove(k config.Key, to config.Phase) *plan.Plan {
	w.Helper()
	status, err := ops.MoveRollout.Do(w.Context(), w.nodes[0].Ops, operator, ops.ForConfig(k, rollout.Move{To: to, Review: dryRun}))
	require.NoError(w, err)
	return status.MovePlan
}

func (w *world) importing(t editor.Transfer, docs ...config.Document) editor.Transferred {
	w.Helper()
	t.Namespace = "public"
	done, err := ops.ImportConfigs.Do(w.Context(), w.nodes[0].Ops, operator, ops.ConfigImport{Transfer: t, RawBody: zipOf(w, docs)})
	require.NoError(w, err)
	return done
}

func zipOf(t require.TestingT, docs []config.Document) []byte {
	var file bytes.Buffer
	w := archive.NewWriter(&file, archive.Typed)
	for _, doc := range docs {
		require.NoError(t, w.Add(&config.Config{Key: doc.Key, Main: &doc.Version}, doc))
	}
	require.NoError(t, w.Close())
	return file.Bytes()
}

func yamlConfig(dataID, content string) config.Document {
	return config.Document{Version: config.Version{Key: key(dataID), Meta: config.Meta{Type: "yaml"}}, Content: content}
}

func TestAPlanLeadsWithTheOneConfigThatIsOverwritten(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		var docs []config.Document
		for i := range 300 {
			docs = append(docs, yamlConfig(fmt.Sprint("svc-", i), strings.Repeat("# a long comment\n", 1000)))
		}
		docs = append(docs, yamlConfig("svc-own", "shop:\n  limit: many\npassword: theirs\n"), yamlConfig("same", "a: 1\n"))
		w.put(key("svc-own"), editor.Put{Content: "shop:\n  limit: 1\n  size: 2\npassword: ours\n", Type: "yaml"})
		w.put(key("same"), editor.Put{Content: "a: 1\n", Type: "yaml"})

		p := w.importing(editor.Transfer{Policy: config.Overwrite, Review: dryRun}, docs...).Plan
		require.Equal(w, plan.Totals{plan.Replace: 1, plan.Create: 300, plan.Unchanged: 1}, p.Totals)
		require.Equal(w, []plan.Change{{Name: "shop.limit", From: "number", To: "text"}, {Name: "shop.size", From: "number"}}, p.Items[0].Keys)
		require.Contains(w, p.Items[0].Diff, "+  limit: many")
		require.NotRegexp(w, "ours|theirs", p.Items[0].Diff)
		require.Empty(w, p.Items[300].Diff)
		require.Contains(w, fmt.Sprint(p.Items[300].Notes), "left out")
		require.Contains(w, fmt.Sprint(p.Warnings), "too long for the differences")
		asked := w.importing(editor.Transfer{Review: plan.Review{DryRun: true, ShowSecrets: true}}, docs...).Plan
		require.Equal(w, plan.Conflict, asked.Items[0].Action)
		require.Contains(w, asked.Items[0].Diff, "+password: theirs")

		done := w.importing(editor.Transfer{Policy: config.Skip}, docs...)
		require.Equal(w, [][]config.Key{{key("svc-own")}, {key("same")}}, [][]config.Key{done.Skipped, done.Unchanged})
		w.importing(editor.Transfer{Policy: config.Overwrite}, docs...)
		require.False(w, w.put(key("same"), editor.Put{Content: "a: 1\n"}).Changes())
		require.Equal(w, []int{1}, w.numbers(key("same")))
		require.Equal(w, []int{1}, w.numbers(key("svc-7")))
	})
}

func TestCopyImportAndRestoreKeepAttributesThatTheSourceLacks(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		ctx, o := w.Context(), w.nodes[0].Ops
		own := config.Meta{Type: "yaml", App: "shop", Description: "ours", Tags: []string{"team a"}}
		w.publishAs(ops.Publication{Key: cart, Content: "v: 1", Meta: config.Meta{Type: "yaml"}})
		w.publishAs(ops.Publication{Key: cart, Content: "v: 2", Meta: own})
		source := w.publishAs(ops.Publication{Key: key("source"), Content: "v: 3", Meta: config.Meta{Type: "yaml"}})
		meta := func() config.Meta { return w.nodes[0].store.Lookup(cart).Main.Meta }

		require.NoError(w, failure(ops.RestoreConfig.Do(ctx, o, operator, ops.ForConfig(cart, editor.Restore{Version: 1}))))
		require.Equal(w, own, meta())
		over := editor.Transfer{Namespace: "public", Policy: config.Overwrite}
		require.NoError(w, failure(ops.CloneConfigs.Do(ctx, o, operator, ops.ConfigClone{Transfer: over, Items: []editor.CloneItem{{ID: source.ConfigID, DataID: "cart"}}})))
		require.Equal(w, own, meta())
		w.importing(over, yamlConfig("cart", "v: 4"))
		require.Equal(w, own, meta())
		require.Len(w, w.numbers(cart), 5)

		over.ClearAttributes = true
		require.Equal(w, []plan.Change{{Name: "app", From: "shop"}, {Name: "description", From: "ours"}, {Name: "tags", From: "team a"}},
			w.importing(over, yamlConfig("cart", "v: 4")).Plan.Items[0].Attributes)
	})
}

func TestTheStepsOfAReleaseCountThoseWhoListenToItsMembers(t *testing.T) {
	simulate(t, 3, config.Limits{}, func(w *world) {
		w.release(editor.Options{}, "cart", "1\n", "rules", "1\n")
		w.fleet(4, habits{}, cart, key("rules"))
		require.Equal(w, 1, w.release(staged(config.Plan{Rule: config.Rule{Percent: 25}}), "cart", "2\n", "rules", "2\n").Listeners)
		promotion := w.planOfMove(key("m"), config.Promoted)
		require.Equal(w, []int{3, 1}, []int{promotion.Listeners, w.planOfMove(key("m"), config.Aborted).Listeners})
		require.Equal(w, 3, promotion.Items[0].Listeners)
		require.Contains(w, promotion.Items[0].Diff, "-1\n+2\n")
		require.NotContains(w, fmt.Sprint(promotion), "sha256")

		diff, err := ops.DiffConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ConfigSpan{ConfigName: ops.NameConfig(key("m"))})
		require.NoError(w, err)
		require.Contains(w, diff.Diff, "+++ rules (version 2)\n@@ -1 +1 @@\n-1\n+2\n")
		diff, err = ops.DiffConfig.Do(w.Context(), w.nodes[0].Ops, auth.Caller{Credentials: auth.Credentials{Username: "m"}}, ops.ConfigSpan{ConfigName: ops.NameConfig(key("m"))})
		require.NoError(w, err)
		require.NotContains(w, diff.Diff, "+2\n")
	})
}

func TestAReleaseSaysWhatBecomesOfTheConfigsThatItDrops(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.release(editor.Options{}, "cart", "1")
		w.release(editor.Options{}, "cart", "1", "later", "1")
		require.Regexp(w, "stay in service.*: cart, later", fmt.Sprint(w.release(editor.Options{Review: dryRun}, "other", "1").Warnings))
		restore := func(prune bool) *plan.Plan {
			outcome, err := ops.RestoreConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ForConfig(key("m"), editor.Restore{Version: 1, Prune: prune, Options: editor.Options{Review: dryRun}}))
			require.NoError(w, err)
			return outcome.Plan
		}
		require.Regexp(w, "stay in service.*: later", fmt.Sprint(restore(false).Warnings))
		pruning := restore(true)
		require.Equal(w, []any{plan.Delete, "later", 0}, []any{pruning.Items[0].Action, pruning.Items[0].Name, len(pruning.Warnings)})
	})
}

func TestARolloutSaysThatItMatchesNobodyAndThatANewConfigVanishes(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.fleet(2, habits{}, cart)
		elsewhere := editor.Options{Stage: &rollout.Stage{Audience: rollout.Audience{IPs: []string{"127.9.9.9"}}}}
		require.Contains(w, fmt.Sprint(w.put(cart, editor.Put{Content: "new", Options: elsewhere}).Warnings), "matches none of the 2 listeners")
		require.Contains(w, fmt.Sprint(w.planOfMove(cart, config.Aborted).Items[0].Notes), "the config vanishes")
		require.Equal(w, []config.Key{cart}, w.importing(editor.Transfer{Policy: config.Skip}, yamlConfig("cart", "other")).Skipped)

		opened := w.rollout(cart).Revision
		w.move(ops.ForConfig(cart, rollout.Move{To: config.Running, Audience: &rollout.Audience{Percent: new(60)}}))
		stale := ops.ForConfig(cart, rollout.Move{To: config.Running, Audience: &rollout.Audience{Percent: new(20)}, Revision: opened})
		require.ErrorIs(w, failure(ops.MoveRollout.Do(w.Context(), w.nodes[0].Ops, operator, stale)), config.ErrRolloutMoved)
	})
}

func TestABrokenKeyStopsARolloutThatRestsOnFetched(t *testing.T) {
	for content, reason := range map[string]string{
		"shop: {limit: many}": "shop.limit in cart changes from a number to text", "shop: {size: 1}": "shop.limit vanishes from cart", "shop: {limit: 2}": "",
	} {
		simulate(t, 2, config.Limits{}, func(w *world) {
			w.put(cart, editor.Put{Content: "shop: {limit: 1}", Type: "yaml"})
			apps, settling := w.fleet(20, habits{}, cart), steps()
			settling.SettleForFetched = true
			warnings := fmt.Sprint(w.stage(content, settling).Plan.Warnings)
			require.Equal(w, reason != "", strings.Contains(warnings, "pauses at its first step"))
			pass(time.Hour)
			if reason != "" {
				require.Equal(w, config.Paused, w.rollout(cart).Phase)
				require.Contains(w, w.rollout(cart).Reason, reason)
				require.Len(w, holding(apps, cart, content), 1)
				w.move(ops.ForConfig(cart, rollout.Move{To: config.Running}))
				pass(time.Hour)
			}
			require.Equal(w, config.Promoted, w.rollout(cart).Phase)
		})
	}
}

func TestAPlanShowsNothingOfAConfigThatTheCallerMayNotRead(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.release(editor.Options{}, "cart", "1", "pay", "hidden 1")
		w.release(staged(config.Plan{Rule: config.Rule{Percent: 50}}), "cart", "2", "pay", "hidden 2")
		removal := ops.ConfigRemoval{ConfigDeletion: ops.ConfigDeletion{ConfigName: ops.NameConfig(cart)}, Review: dryRun}
		done, err := ops.DeleteConfig.Do(w.Context(), w.nodes[0].Ops, auth.Caller{Credentials: auth.Credentials{Username: "cart"}}, removal)
		require.NoError(w, err)
		require.Equal(w, plan.Rollout, done.Plan.Items[len(done.Plan.Items)-1].Kind)
		require.NotRegexp(w, "hidden|pay", fmt.Sprint(done.Plan))
	})
}

func TestChangesThatNameNoPlanAllSucceed(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		var wg sync.WaitGroup
		for i := range 20 {
			wg.Go(func() {
				if _, err := ops.PutConfig.Do(w.Context(), w.nodes[i%2].Ops, operator, ops.ForConfig(cart, editor.Put{Content: fmt.Sprint(i)})); err != nil {
					w.Error(err)
				}
			})
		}
		wg.Wait()
		require.Len(w, w.numbers(cart), 20)
	})
}

func TestAStalePlanIsRefusedWhileANodeIsNotUpgraded(t *testing.T) {
	for _, meddle := range []func(*world){
		func(w *world) { w.publish(cart, "theirs") },
		func(w *world) { w.stage("theirs", config.Plan{Rule: config.Rule{Percent: 50}}) },
	} {
		simulate(t, 1, config.Limits{}, func(w *world) {
			w.publish(cart, "1")
			removal := ops.ConfigRemoval{ConfigDeletion: ops.ConfigDeletion{ConfigName: ops.NameConfig(cart)}, Review: dryRun}
			shown, err := ops.DeleteConfig.Do(w.Context(), w.nodes[0].Ops, operator, removal)
			require.NoError(w, err)
			w.proposing = func(kind string) error {
				if kind != "config.write" {
					return durable.ErrNotUpgraded
				}
				w.proposing = nil
				meddle(w)
				return nil
			}
			removal.Review = plan.Review{Plan: shown.Plan.ID}
			require.ErrorIs(w, failure(ops.DeleteConfig.Do(w.Context(), w.nodes[0].Ops, operator, removal)), plan.ErrStale)
			require.NotEmpty(w, w.content(cart))
		})
	}
}

// treeOf has one config in each group.
func treeOf(groups ...string) (req ops.TreeRequest) {
	req.Manifest = "m"
	for _, group := range groups {
		req.Body.Files = append(req.Body.Files, editor.TreeFile{Key: config.Key{Namespace: "public", Group: group, DataID: "cart"}, Content: "1"})
	}
	return req
}

func TestANodeThatIsCutOffPassesNoCheck(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.release(editor.Options{}, "cart", "1")
		n, release := w.nodes[0], editor.Release{Files: []editor.File{{DataID: "cart", Content: "1"}}}
		n.log.CutOff.Store(true)
		require.ErrorIs(w, failure(ops.CheckTree.Do(w.Context(), n.Ops, operator, treeOf("SHOP"))), config.ErrOutOfTouch)
		require.ErrorIs(w, failure(ops.CheckRelease.Do(w.Context(), n.Ops, operator, ops.ReleaseRequest{ConfigName: ops.NameConfig(key("m")), Body: release})), config.ErrOutOfTouch)
	})
}

func TestATreeChangesNothingOutsideItsScope(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		req := treeOf("SHOP", "PAY")
		req.Group = "PAY"
		done, err := ops.PutTree.Do(w.Context(), w.nodes[0].Ops, operator, req)
		require.NoError(w, err)
		require.Equal(w, plan.Totals{plan.Create: 2}, done.Plan.Totals)
		require.Empty(w, w.content(cart))
	})
}

func TestATreeAsksTheQuorumNoMoreOftenForMoreGroups(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		rounds := func(groups ...string) int32 {
			pass(0)
			before := w.syncs.Load()
			require.NoError(w, failure(ops.CheckTree.Do(w.Context(), w.nodes[0].Ops, operator, treeOf(groups...))))
			return w.syncs.Load() - before
		}
		require.Equal(w, rounds("A"), rounds("A", "B", "C"))
	})
}
