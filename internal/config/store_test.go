package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func TestCompareAndSet(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		first := w.publishAs(ops.Publication{Key: cart, Content: "1", IfMD5: "creates whatever it says"})
		w.publishAs(ops.Publication{Key: cart, Content: "2", IfMD5: first.MD5})
		_, err := ops.PublishConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.Publication{Key: cart, Content: "3", IfMD5: first.MD5})
		require.ErrorIs(w, err, config.ErrChanged)
		require.Equal(w, "2", w.content(cart))
		require.Equal(w, []string{"created", "updated"}, w.causes(timeline.ConfigPublished))
	})
}

func TestARepublishKeepsOnlyApplicationAndTags(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.publishAs(ops.Publication{Key: cart, Content: "1", Meta: config.Meta{Type: "yaml", App: "shop", Tags: []string{"a"}, Description: "d"}})
		require.Equal(w, config.Meta{Type: "text", App: "shop", Tags: []string{"a"}}, w.publish(cart, "2").Meta)
	})
}

func TestBadInputNeverReachesTheLog(t *testing.T) {
	simulate(t, 1, config.Limits{ContentBytes: 10}, func(w *world) {
		w.nodes[0].log.CutOff.Store(true) // Whatever reached it would fail as unavailable.
		for kind, requests := range map[fault.Kind][]ops.Publication{
			fault.TooLarge: {{Key: cart, Content: "12345678901"}},
			fault.Invalid: {
				{Key: key(""), Content: "x"},
				{Key: key("a/b"), Content: "x"},
				{Key: key(strings.Repeat("x", 257)), Content: "x"},
				{Key: cart, Content: " \r\n"},
				{Key: cart, Content: "\xff"},
				{Key: cart, Content: "x", Tag: "a b"},
				{Key: cart, Content: "x", Meta: config.Meta{Schema: strings.Repeat("x", 32769)}},
			},
		} {
			for _, req := range requests {
				_, err := ops.PublishConfig.Do(w.Context(), w.nodes[0].Ops, operator, req)
				require.Equal(w, kind, fault.KindOf(err), "%v", err)
			}
		}
	})
}

func TestRestoreIsANewVersionThatListenersHear(t *testing.T) {
	simulate(t, 2, config.Limits{}, func(w *world) {
		a := w.connect(1, habits{}, cart)
		for _, content := range []string{"v: 1", "v: 2", "v: 3"} {
			w.publishAs(ops.Publication{Key: cart, Content: content, Meta: config.Meta{Type: "yaml"}})
		}
		restore := func(number int) {
			_, err := ops.RestoreConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ForConfig(cart, editor.Restore{Version: number}))
			require.NoError(w, err)
			pass(0)
		}
		restore(1)
		w.remove(cart)
		restore(2)
		require.Equal(w, []string{"v: 1", "v: 2", "v: 3", "v: 1", "", "v: 2"}, a.history())
		require.Equal(w, []int{6, 5, 4, 3, 2, 1}, w.numbers(cart))
		doc, err := ops.FetchConfig.Do(w.Context(), w.nodes[1].Ops, operator, ops.ConfigFetch{Key: cart})
		require.NoError(w, err)
		require.Equal(w, "yaml", doc.Type)
		deletion, err := ops.GetConfigVersion.Do(w.Context(), w.nodes[1].Ops, operator, ops.ConfigVersion{Key: cart, Number: 5})
		require.NoError(w, err)
		require.Equal(w, "v: 1", deletion.Before.Content)
	})
}

func TestHistoryIsBounded(t *testing.T) {
	simulate(t, 2, config.Limits{HistoryVersions: 12, HistoryBytes: 100, DeletedConfigs: 2}, func(w *world) {
		w.publish(cart, "main")
		for i := range 30 {
			w.publishAs(ops.Publication{Key: cart, Content: fmt.Sprint(i), Tag: "t"})
			w.publish(key("large"), strings.Repeat("x", 200))
		}
		require.Equal(w, []int{31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 1}, w.numbers(cart), "what is served stays")
		require.Len(w, w.numbers(key("large")), 10, "the last versions stay whatever their size")

		for _, name := range []string{"a", "b", "c"} {
			w.publish(key(name), name)
			w.remove(key(name))
		}
		require.Empty(w, w.numbers(key("a")))
		w.publish(key("b"), "back")
		w.remove(key("large"))
		require.Len(w, w.numbers(key("b")), 3)
		require.Len(w, w.numbers(key("c")), 2)

		require.NoError(w, w.nodes[1].log.View(func(r durable.Reader) error {
			for id := range r.Scan("config.content", "") {
				found := false
				for path := range r.Scan("config.version", "") {
					found = found || strings.HasSuffix(path, id)
				}
				require.True(w, found, "content %s outlived its version", id)
			}
			return nil
		}))
	})
}

func TestBetaGoesBeforeTagBeforeMain(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.publish(cart, "main")
		apps := w.fleet(2, habits{}, cart)
		w.publishAs(ops.Publication{Key: cart, Content: "tagged", Tag: "blue"})
		w.publishAs(ops.Publication{Key: cart, Content: "beta", BetaIPs: []string{"127.0.1.1"}})
		get := func(a *app, tag string, only bool) string {
			doc, _ := ops.FetchConfig.Do(w.Context(), w.nodes[0].Ops, a.caller, ops.ConfigFetch{Key: cart, Tag: tag, OnlyTag: only})
			return doc.Content
		}
		require.Equal(w, []string{"beta", "tagged", "main", ""},
			[]string{get(apps[1], "blue", true), get(apps[0], "blue", true), get(apps[0], "red", false), get(apps[0], "red", true)})

		_, err := ops.RemoveConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ConfigDeletion{ConfigName: ops.NameConfig(cart), Beta: true})
		require.NoError(w, err)
		pass(0)
		require.Equal(w, []string{"main", "beta", "main"}, apps[1].history())
		require.Zero(w, apps[0].pushes.Load(), "nothing changed for it")

		for i := range 10 {
			_, err = ops.PublishConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.Publication{Key: cart, Content: "x", Tag: fmt.Sprint(i)})
		}
		require.Equal(w, fault.TooLarge, fault.KindOf(err))
	})
}

func TestSearch(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		w.publishAs(ops.Publication{Key: key("a.yaml"), Content: "port: 1", Meta: config.Meta{Type: "yaml", App: "x", Tags: []string{"t"}}})
		w.publish(key("aba"), "host: 2")
		id := w.publish(config.Key{Namespace: "dev", Group: "SHOP", DataID: "other"}, "port: 3").ConfigID
		for want, requests := range map[string][]config.Query{
			"a.yaml aba ": {{}, {Filter: config.Filter{Group: "S*P", DataID: "a*", Wildcards: true}}},
			"a.yaml ": {
				{Limit: 1}, {Filter: config.Filter{App: "x"}}, {Filter: config.Filter{Tags: []string{"u", "t"}}},
				{Filter: config.Filter{Types: []string{"yaml"}}}, {Content: "*or*"},
			},
			"aba ":   {{Offset: 1}, {Filter: config.Filter{DataID: "a*a", Wildcards: true}}},
			"other ": {{Filter: config.Filter{IDs: []uint64{id}}}},
			"":       {{Offset: 9}, {Filter: config.Filter{DataID: "a*"}}, {Filter: config.Filter{DataID: "ab*ba", Wildcards: true}}},
		} {
			for _, req := range requests {
				req.Namespace = "public"
				page, err := ops.SearchConfigs.Do(w.Context(), w.nodes[0].Ops, operator, req)
				require.NoError(w, err)
				var got strings.Builder
				for _, entry := range page.Items {
					got.WriteString(entry.DataID + " ")
				}
				require.Equal(w, want, got.String(), "%+v", req)
			}
		}
	})
}

func TestImportAndCloneAreAllOrNothing(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		ctx, n := w.Context(), w.nodes[0]
		w.publish(key("cart2"), "exported")
		id := w.publishAs(ops.Publication{Key: key("pay"), Content: "exported", Meta: config.Meta{Type: "yaml"}}).ConfigID
		file, err := ops.ArchiveConfigs.Do(ctx, n.Ops, operator, editor.Export{Filter: config.Filter{Namespace: "public"}})
		require.NoError(w, err)
		w.remove(key("cart2"))
		w.publish(key("pay"), "changed")
		run := func(caller auth.Caller, policy config.Policy) (editor.Transferred, error) {
			return ops.ImportConfigs.Do(ctx, n.Ops, caller, ops.ConfigImport{Transfer: editor.Transfer{Namespace: "public", Policy: policy}, RawBody: file})
		}
		state := func() string { return w.content(key("cart2")) + "," + w.content(key("pay")) }

		_, err = run(auth.Caller{Credentials: auth.Credentials{Username: "cart"}}, config.Overwrite)
		require.Equal(w, fault.Forbidden, fault.KindOf(err))
		done, err := run(operator, "")
		require.NoError(w, err)
		require.Equal(w, editor.Transferred{Plan: done.Plan, Skipped: []config.Key{key("cart2")}, Conflicts: []config.Key{key("pay")}}, done)
		require.Equal(w, ",changed", state())
		_, err = run(operator, config.Skip)
		require.NoError(w, err)
		require.Equal(w, "exported,changed", state())
		_, err = run(operator, config.Overwrite)
		require.NoError(w, err)
		require.Equal(w, "exported,exported", state())

		clone := ops.ConfigClone{Transfer: editor.Transfer{Namespace: "dev"}, Items: []editor.CloneItem{{ID: id, DataID: "copy"}}}
		_, err = ops.CloneConfigs.Do(ctx, n.Ops, operator, clone)
		require.ErrorIs(w, err, config.ErrNoNamespace)
		_, err = ops.CreateNamespace.Do(ctx, n.Ops, operator, ops.Body(config.Namespace{ID: "dev", Name: "Development"}))
		require.NoError(w, err)
		_, err = ops.CloneConfigs.Do(ctx, n.Ops, operator, clone)
		require.NoError(w, err)
		require.Equal(w, "exported", w.content(config.Key{Namespace: "dev", Group: "SHOP", DataID: "copy"}))
	})
}

func TestNamespaces(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		ctx, n := w.Context(), w.nodes[0]
		ns, err := ops.CreateNamespace.Do(ctx, n.Ops, operator, ops.Body(config.Namespace{Name: "Development"}))
		require.NoError(w, err)
		_, err = ops.CreateNamespace.Do(ctx, n.Ops, operator, ops.Body(ns))
		require.ErrorIs(w, err, config.ErrNamespaceExists)
		require.ErrorIs(w, failure(ops.UpdateNamespace.Do(ctx, n.Ops, operator, config.Namespace{ID: "none", Name: "x"})), config.ErrNoNamespace)
		inside := config.Key{Namespace: ns.ID, Group: "G", DataID: "cart"}
		w.publish(inside, "x")

		team := auth.Caller{Credentials: auth.Credentials{Username: "cart"}}
		visible, err := ops.ListCreatedNamespaces.Do(ctx, n.Ops, team, ops.None{})
		require.NoError(w, err)
		require.Equal(w, []config.NamespaceInfo{{Namespace: ns, Version: visible[0].Version, Configs: 1}}, visible)
		_, err = ops.UnlistNamespace.Do(ctx, n.Ops, team, ns.ID)
		require.Equal(w, fault.Forbidden, fault.KindOf(err))
		_, err = ops.UnlistNamespace.Do(ctx, n.Ops, operator, ns.ID)
		require.NoError(w, err)
		require.Equal(w, "x", w.content(inside))
		require.Equal(w, []string{"created", "deleted"}, w.causes(timeline.NamespaceChanged))
	})
}
