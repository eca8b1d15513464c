package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/aesplugin"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

func TestAnEncryptedConfigIsJudgedByItsText(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		ctx, n, k := w.Context(), w.nodes[0].Ops, key("cipher-aes-db.yaml")
		put := func(content string, review plan.Review) editor.Outcome {
			outcome, err := ops.PutConfig.Do(ctx, n, operator, ops.ForConfig(k, editor.Put{Content: content, Options: editor.Options{Review: review}}))
			require.NoError(w, err)
			return outcome
		}
		put("port: 1\n", plan.Review{})
		require.Empty(w, put("port: 1\n", plan.Review{}).Changes)
		planned := put("port: 2\n", plan.Review{DryRun: true})
		require.Contains(w, planned.Changes[0].Diff, "-port: 1\n+port: 2\n")
		put("port: 2\n", plan.Review{Plan: planned.Plan.ID})

		served, err := ops.FetchConfig.Do(ctx, n, operator, ops.ConfigFetch{Key: k})
		require.NoError(w, err)
		stored := served.AsStored()
		require.NotContains(w, stored.Content, "port")
		require.Equal(w, config.MD5([]byte(stored.Content)), served.MD5)
		found, err := ops.ListConfigs.Do(ctx, n, operator, ops.ConfigListing{ConfigSelection: ops.ConfigSelection{Namespace: "public"}, Contains: "port: 2"})
		require.NoError(w, err)
		require.Equal(w, 1, found.Total)

		// A client that is given the text knows only the md5 of that.
		ofText := config.MD5([]byte("port: 2\n"))
		changed, err := ops.PollConfigs.Do(ctx, n, operator, ops.ConfigWatches{Watches: []listen.Watch{{Key: k, MD5: ofText}}, Wait: time.Second})
		require.NoError(w, err)
		require.Empty(w, changed)
		w.publishAs(ops.Publication{Key: k, Content: "port: 3\n", IfMD5: ofText})
		_, err = ops.PublishConfig.Do(ctx, n, operator, ops.Publication{Key: k, Content: "port: 4\n", IfMD5: ofText})
		require.ErrorIs(w, err, config.ErrChanged)

		// Ciphertext that comes back is not encrypted twice.
		w.publishAs(ops.Publication{Key: k, Content: stored.Content, Meta: stored.Meta})
		w.publish(k, stored.Content)
		require.Equal(w, "port: 2\n", w.content(k))

		_, err = ops.CloneConfigs.Do(ctx, n, operator, ops.ConfigClone{
			Transfer: editor.Transfer{Namespace: "public"}, Items: []editor.CloneItem{{ID: served.ConfigID, DataID: cart.DataID}},
		})
		require.NoError(w, err)
		require.Equal(w, "port: 2\n", w.content(cart))
	})
}

func TestWhatAnotherPluginEncryptedIsLeftAlone(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		changed, other := key("cipher-aes-db"), key("cipher-kms-aes-256-db")
		for _, k := range []config.Key{changed, other} {
			w.publishAs(ops.Publication{Key: k, Content: "Y2lwaGVy", Meta: config.Meta{EncryptedDataKey: "wrapped"}})
			require.Equal(w, "Y2lwaGVy", w.content(k))
		}
		_, err := ops.PublishConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.Publication{Key: changed, Content: "text"})
		require.ErrorContains(w, err, "a plug-in other than")
		outcome, err := ops.PutConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ForConfig(other, editor.Put{Content: "text"}))
		require.NoError(w, err)
		require.Equal(w, "cipher.in-clear", outcome.Plan.Warnings[0].Code)
	})
}

func TestAConfigThatCameInClearStaysReadableWithoutThePlugin(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		ctx, n, k := w.Context(), w.nodes[0], key("cipher-aes-db")
		require.NoError(w, failure(n.store.Import(ctx, config.Import{Key: k, Steps: []config.Step{{Content: []byte("from before")}}})))
		forSDKs := func(tag string) string {
			served, err := ops.FetchConfig.Do(ctx, n.Ops, operator, ops.ConfigFetch{Key: k, Tag: tag})
			require.NoError(w, err)
			return served.AsStored().Content
		}
		w.publish(k, "published")
		require.Equal(w, "published", forSDKs(""))
		w.publishAs(ops.Publication{Key: k, Content: "tagged", Tag: "blue"})
		require.Equal(w, "tagged", forSDKs("blue"))
		w.remove(k)
		outcome, err := ops.RestoreConfig.Do(ctx, n.Ops, operator, ops.ForConfig(k, editor.Restore{}))
		require.NoError(w, err)
		require.Equal(w, "published", forSDKs(""))
		require.Equal(w, "cipher.in-clear", outcome.Plan.Warnings[0].Code)

		// An SDK with the plug-in shows that it is in use.
		dataKey := aesplugin.NewKey()
		ciphertext, _ := aesplugin.Encrypt(k.DataID, dataKey, []byte("by the plug-in"))
		w.publishAs(ops.Publication{Key: k, Content: string(ciphertext), Meta: config.Meta{EncryptedDataKey: dataKey}})
		w.publish(k, "hush")
		require.NotContains(w, forSDKs(""), "hush")
		require.Equal(w, "hush", w.content(k))
	})
}
