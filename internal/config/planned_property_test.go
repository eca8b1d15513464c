package config_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// TestEveryChangeDoesWhatItsPlanShowed plays a plan on a model of the state before,
// and expects the state after. The model is read through the operations that applications use.
func TestEveryChangeDoesWhatItsPlanShowed(t *testing.T) {
	applied, refused := map[string]int{}, map[string]int{}
	for seed := range uint64(25) {
		simulate(t, 2, config.Limits{}, func(w *world) {
			g := &game{world: w, random: rand.New(rand.NewPCG(seed, 17)), apps: w.fleet(4, habits{}, gameKeys()[:3]...)}
			for turn := range 120 {
				if g.random.IntN(3) == 0 {
					g.publishSomehow(pick(g, gameKeys()[:4]...))
				}
				name, run := g.operation()
				g.where = fmt.Sprintf("seed %d, turn %d: %s", seed, turn, name)
				switch g.play(run) {
				case "applied":
					applied[name]++
				case "refused":
					refused[name]++
				}
			}
		})
	}
	for _, name := range []string{
		"put", "staged put", "restore", "delete", "delete several", "clone", "import", "release", "restore release", "tree", "copy",
		"widen", "pause", "resume", "promote", "abort",
	} {
		require.Positive(t, applied[name], "%s was never applied", name)
		require.Positive(t, refused[name], "%s was never stale", name)
	}
}

type game struct {
	*world
	random *rand.Rand
	apps   []*app
	where  string
}

type change func(plan.Review) (*plan.Plan, error)

// copySource is a namespace that is only read, and no part of the state.
const copySource = "test"

func gameKeys() []config.Key {
	return []config.Key{key("a.yaml"), key("b.yaml"), key("c.yaml"), key("d.yaml"), key("manifest.json")}
}

func pick[T any](g *game, choices ...T) T { return choices[g.random.IntN(len(choices))] }

// text is so short that a diff shows all of it.
func (g *game) text() string {
	return pick(g, "limit: 1\n", "limit: 2\n", "limit: many\nsize: 1\n", "size: 1\n")
}

func (g *game) meta() config.Meta {
	return config.Meta{
		Type: pick(g, "yaml", "yaml", "text"), App: pick(g, "", "shop"), Description: pick(g, "", "", "one", "two"),
		Tags: pick(g, nil, []string{"team a"}, []string{"team", "a"}), Use: pick(g, "", "", "use"),
	}
}

func (g *game) publishSomehow(k config.Key) {
	req := ops.Publication{Key: k, Content: g.text(), Meta: g.meta()}
	switch g.random.IntN(6) {
	case 0:
		req.BetaIPs = []string{pick(g, "127.0.1.0", "127.0.1.1")}
	case 1:
		req.Tag = "blue"
	}
	g.publishAs(req)
}

func (g *game) audience() *rollout.Audience {
	return pick(g, &rollout.Audience{Percent: new(25)}, &rollout.Audience{Percent: new(75)}, &rollout.Audience{IPs: []string{"127.0.1.2"}})
}

func (g *game) stage() *rollout.Stage {
	return pick(g, &rollout.Stage{Audience: *g.audience()}, &rollout.Stage{Steps: []int{50}})
}

// operation returns a random one, which does the same however often it is called.
func (g *game) operation() (name string, run change) {
	ctx, o, k := g.Context(), g.nodes[1].Ops, pick(g, gameKeys()[:4]...)
	manifest, options := gameKeys()[4], editor.Options{Stage: pick(g, nil, nil, g.stage())}
	outcome := func(o editor.Outcome, err error) (*plan.Plan, error) { return o.Plan, err }
	switch name = pick(g, "put", "staged put", "restore", "delete", "several", "release", "restore release", "move", "move", "tree", "copy"); name {
	case "put", "staged put":
		m := g.meta()
		put := editor.Put{Content: g.text(), Description: m.Description, Tags: m.Tags, Clear: editor.Clear{App: pick(g, false, true)}}
		if name != "put" {
			put.Stage = g.stage()
		}
		return name, func(r plan.Review) (*plan.Plan, error) {
			put.Review = r
			return outcome(ops.PutConfig.Do(ctx, o, operator, ops.ForConfig(k, put)))
		}
	case "restore", "restore release":
		if name != "restore" {
			k = manifest
		}
		restore := editor.Restore{Version: g.random.IntN(len(g.numbers(k)) + 1), Overwrite: true, Prune: pick(g, false, true), Options: options}
		return name, func(r plan.Review) (*plan.Plan, error) {
			restore.Review = r
			return outcome(ops.RestoreConfig.Do(ctx, o, operator, ops.ForConfig(k, restore)))
		}
	case "delete":
		deletion := ops.ConfigDeletion{ConfigName: ops.NameConfig(pick(g, k, k, k, manifest)), Beta: pick(g, false, false, true)}
		return name, func(r plan.Review) (*plan.Plan, error) {
			done, err := ops.DeleteConfig.Do(ctx, o, operator, ops.ConfigRemoval{ConfigDeletion: deletion, Review: r})
			return done.Plan, err
		}
	case "release":
		release := editor.Release{Overwrite: true, TakeOver: true, Prune: pick(g, false, true), Options: options}
		for _, i := range g.random.Perm(4)[:1+g.random.IntN(3)] {
			release.Files = append(release.Files, editor.File{DataID: gameKeys()[i].DataID, Content: g.text()})
		}
		return name, func(r plan.Review) (*plan.Plan, error) {
			release.Review = r
			return outcome(ops.PutRelease.Do(ctx, o, operator, ops.ReleaseRequest{ConfigName: ops.NameConfig(manifest), Body: release}))
		}
	case "tree":
		tree := ops.TreeRequest{TreeScope: editor.TreeScope{Manifest: manifest.DataID}, Body: editor.Tree{Overwrite: true, TakeOver: true, Prune: pick(g, false, true)}}
		for _, i := range g.random.Perm(4)[:1+g.random.IntN(3)] {
			tree.Body.Files = append(tree.Body.Files, editor.TreeFile{Key: gameKeys()[i], Content: g.text()})
		}
		return name, func(r plan.Review) (*plan.Plan, error) {
			tree.Body.Review = r
			done, err := ops.PutTree.Do(ctx, o, operator, tree)
			return done.Plan, err
		}
	case "copy":
		req := editor.Copy{FromNamespace: copySource, Namespace: k.Namespace, Policy: pick(g, "", config.Abort, config.Overwrite), ClearAttributes: pick(g, false, true)}
		k.Namespace = copySource
		g.publishAs(ops.Publication{Key: k, Content: g.text(), Meta: g.meta()})
		return name, func(r plan.Review) (*plan.Plan, error) {
			req.Review = r
			done, err := ops.CopyConfigs.Do(ctx, o, operator, req)
			return done.Plan, err
		}
	case "several":
		return g.transfer()
	}
	return g.rolloutMove(pick(g, append(g.nodes[0].store.Staging(), k)...))
}

func (g *game) rolloutMove(k config.Key) (name string, run change) {
	name = pick(g, "widen", "pause", "resume", "promote", "abort")
	move := rollout.Move{To: cmp.Or(map[string]config.Phase{"pause": config.Paused, "promote": config.Promoted, "abort": config.Aborted}[name], config.Running)}
	if name == "widen" {
		move.Audience = g.audience()
	}
	return name, func(r plan.Review) (*plan.Plan, error) {
		move.Review = r
		status, err := ops.MoveRollout.Do(g.Context(), g.nodes[1].Ops, operator, ops.ForConfig(k, move))
		return status.MovePlan, err
	}
}

func (g *game) transfer() (name string, run change) {
	ctx, o := g.Context(), g.nodes[1].Ops
	t := editor.Transfer{Namespace: "public", Policy: pick(g, config.Abort, config.Skip, config.Overwrite), ClearAttributes: pick(g, false, true)}
	var ids []uint64
	var items []editor.CloneItem
	var docs []config.Document
	for _, i := range g.random.Perm(4)[:2] {
		k := gameKeys()[i]
		docs = append(docs, config.Document{Version: config.Version{Key: k, Meta: g.meta()}, Content: g.text()})
		if c := g.nodes[0].store.Lookup(k); c != nil {
			ids, items = append(ids, c.ID), append(items, editor.CloneItem{ID: c.ID, DataID: gameKeys()[(i+1)%4].DataID})
		}
	}
	file := zipOf(g, docs)
	name = pick(g, "delete several", "clone", "import")
	return name, func(r plan.Review) (_ *plan.Plan, err error) {
		var done editor.Transferred
		t.Review = r
		switch name {
		case "clone":
			done, err = ops.CloneConfigs.Do(ctx, o, operator, ops.ConfigClone{Transfer: t, Items: items})
		case "import":
			done, err = ops.ImportConfigs.Do(ctx, o, operator, ops.ConfigImport{Transfer: t, RawBody: file})
		default:
			deleted, err := ops.DeleteConfigs.Do(ctx, o, operator, ops.ConfigsRemoval{IDs: ids, Review: r})
			return deleted.Plan, err
		}
		return done.Plan, err
	}
}

// play asks for a plan, and then applies it or makes it stale. It says which.
func (g *game) play(run change) string {
	before := g.state()
	shown, err := run(plan.Review{DryRun: true})
	require.Equal(g, before, g.state(), g.where)
	if err != nil { // What cannot be planned cannot be done.
		_, again := run(plan.Review{})
		require.Error(g, again, g.where)
		require.NotEqual(g, fault.Internal, fault.KindOf(err), g.where)
		require.Equal(g, before, g.state(), g.where)
		return ""
	}
	writes := shown.Changes() && shown.Totals[plan.Conflict] == 0
	if len(shown.Items) > 0 && g.random.IntN(3) == 0 {
		g.spoil(run, shown, writes && pick(g, false, true))
		return "refused"
	}
	done, err := run(plan.Review{Plan: shown.ID})
	require.NoError(g, err, g.where)
	require.Equal(g, shown, done, g.where)
	pass(0)
	if !writes {
		require.Equal(g, before, g.state(), g.where)
		return ""
	}
	g.compare(before, shown, g.state())
	return "applied"
}

// spoil changes something that a plan rests on, before it is applied or else between its check and its commit.
func (g *game) spoil(run change, shown *plan.Plan, atCommit bool) {
	var spoilt state
	meddle := func(string) error {
		g.proposing = nil
		item, before := pick(g, shown.Items...), g.state()
		k := key(item.Name)
		if g.random.IntN(2) == 0 { // Each fails unless the config is in a rollout, or in none.
			_, _ = ops.MoveRollout.Do(g.Context(), g.nodes[0].Ops, operator, ops.ForConfig(k, rollout.Move{To: config.Running, Audience: &rollout.Audience{Percent: new(1 + g.random.IntN(20))}}))
			_, _ = ops.PutConfig.Do(g.Context(), g.nodes[0].Ops, operator, ops.ForConfig(k, editor.Put{Content: "new: 1\n", NoCheck: true, Options: editor.Options{Stage: g.stage()}}))
		}
		if maps.Equal(before.stamps, g.state().stamps) {
			g.publishSomehow(k)
		}
		spoilt = g.state()
		return nil
	}
	g.proposing = meddle
	if !atCommit {
		_ = meddle("")
	}
	_, err := run(plan.Review{Plan: shown.ID})
	require.Equal(g, fault.Conflict, fault.KindOf(err), "%s: %v", g.where, err)
	require.Equal(g, spoilt, g.state(), g.where)
}

// A place is a version that is served, or a rollout.
type place struct {
	kind       plan.Kind
	name, gray string
}

type state struct {
	// facts has the attributes that are not blank by their names in a plan, and the content.
	facts map[place]map[string]string
	// stamps change whenever a place is written.
	stamps map[place]string
	// served has the IDs of the versions that each app gets.
	served  []string
	records int
}

func facts(pairs ...string) map[string]string {
	all := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" && pair[1] != "0" {
			all[pair[0]] = pair[1]
		}
	}
	return all
}

func audienceFacts(r config.Rule) map[string]string {
	return facts("percent", fmt.Sprint(r.Percent), "ips", strings.Join(r.IPs, ", "), "tag", r.Tag)
}

func (g *game) state() state {
	pass(0)
	s, store := state{facts: map[place]map[string]string{}, stamps: map[place]string{}, records: len(g.events)}, g.nodes[0].store
	for _, c := range store.All() {
		for _, gray := range append(c.GrayNames(), "") {
			doc, err := store.Show(g.Context(), c.Key, gray)
			if err != nil || c.Namespace == copySource {
				continue
			}
			if _, manifest := config.ParseManifest(doc.Content); manifest {
				doc.Content = ""
			}
			at, rule := place{plan.Config, c.DataID, gray}, cmp.Or(c.Gray(gray), &config.Gray{})
			s.facts[at] = facts("content", doc.Content, "type", doc.Type, "app", doc.App, "description", doc.Description, "tags", strings.Join(doc.Tags, ", "), "use", doc.Use)
			s.stamps[at] = fmt.Sprint(doc.ID, rule.Dormant, audienceFacts(rule.Rule))
			if gray != "" && gray != config.Staged {
				maps.Copy(s.facts[at], audienceFacts(rule.Rule))
				s.facts[at]["served"] = fmt.Sprint(!rule.Dormant)
			}
		}
	}
	for _, subject := range store.Staging() {
		r, at := g.rollout(subject), place{kind: plan.Rollout, name: subject.DataID}
		s.facts[at], s.stamps[at] = audienceFacts(r.Plan.Rule), fmt.Sprint(r.Revision)
		s.facts[at]["phase"] = string(r.Phase)
		if r.Plan.Automatic() {
			maps.Copy(s.facts[at], facts("steps", strings.Trim(fmt.Sprint(r.Plan.Steps), "[]"), "window", r.Plan.Window.String(), "soak", r.Plan.Soak.String()))
		}
	}
	for _, a := range g.apps {
		var ids []uint64
		for _, k := range gameKeys()[:3] {
			doc, _ := ops.FetchConfig.Do(g.Context(), a.node.Ops, a.caller, ops.ConfigFetch{Key: k})
			ids = append(ids, doc.ID)
		}
		s.served = append(s.served, fmt.Sprint(ids))
	}
	return s
}

func (g *game) compare(before state, shown *plan.Plan, after state) {
	want, named := maps.Clone(before.facts), map[place]bool{}
	for _, item := range shown.Items {
		at := place{item.Kind, item.Name, item.Gray}
		if item.Action == plan.Skip || item.Action == plan.Unchanged {
			continue
		}
		named[at] = true
		base := before.facts[at]
		if item.Gray == config.Staged {
			base = before.facts[place{item.Kind, item.Name, ""}]
		}
		if item.Action != plan.Delete {
			require.Equal(g, item.Action == plan.Create, base == nil, g.where)
			want[at] = g.amend(base, item)
		}
		if item.Action == plan.Delete || want[at]["phase"] == string(config.Promoted) {
			delete(want, at)
		}
	}
	if slices.ContainsFunc(shown.Items, func(i plan.Item) bool { return slices.ContainsFunc(i.Attributes, promotes) }) {
		for at := range maps.Clone(named) { // A promoted version is no longer staged.
			if at.gray == "" && at.kind == plan.Config {
				at.gray = config.Staged
				named[at] = true
				delete(want, at)
			}
		}
	}
	require.Equal(g, want, after.facts, g.where)
	written := map[place]bool{}
	for _, at := range slices.Concat(slices.Collect(maps.Keys(before.stamps)), slices.Collect(maps.Keys(after.stamps))) {
		if before.stamps[at] != after.stamps[at] {
			written[at] = true
		}
	}
	require.Equal(g, named, written, g.where)
	switched := 0
	for i := range before.served {
		if before.served[i] != after.served[i] {
			switched++
		}
	}
	require.Equal(g, switched, shown.Listeners, g.where)
}

func promotes(c plan.Change) bool { return c.Name == "phase" && c.To == string(config.Promoted) }

// amend returns some facts with an item's attributes and diff applied.
func (g *game) amend(base map[string]string, item plan.Item) map[string]string {
	next := map[string]string{}
	if base == nil && item.Gray != "" && item.Gray != config.Staged {
		next["served"] = "true"
	}
	maps.Copy(next, base)
	for _, c := range item.Attributes {
		require.Equal(g, next[c.Name], c.From, "%s: %s", g.where, c.Name)
		next[c.Name] = c.To
	}
	if item.Diff != "" {
		var from, to string
		for _, line := range slices.Collect(strings.Lines(item.Diff))[3:] {
			if line[0] != '+' {
				from += line[1:]
			}
			if line[0] != '-' {
				to += line[1:]
			}
		}
		if !strings.Contains(from+to, "rollcall-release") {
			require.Equal(g, next["content"], from, g.where)
		}
		next["content"] = to
		if _, manifest := config.ParseManifest(to); manifest {
			next["content"] = ""
		}
	}
	maps.DeleteFunc(next, func(_, value string) bool { return value == "" })
	return next
}
