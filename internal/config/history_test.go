package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestHistoryIsKeptByTimeWithinItsBounds(t *testing.T) {
	const age = time.Minute
	simulate(t, 2, config.Limits{HistoryVersions: 4, HistoryAge: age, HistoryBytes: 1000}, func(w *world) {
		burst := func(k config.Key, n int, content string) {
			for i := range n {
				w.publish(k, fmt.Sprint(content, i))
			}
		}
		burst(cart, 1, "served for long")
		pass(2 * age)
		burst(cart, 9, "v")
		require.Len(w, w.numbers(cart), 10, "the first was replaced only a moment ago")
		pass(age)
		burst(cart, 6, "v")
		require.Equal(w, []int{16, 15, 14, 13, 12, 11, 10}, w.numbers(cart))
		pass(age)
		burst(cart, 1, "v")
		require.Equal(w, []int{17, 16, 15, 14}, w.numbers(cart), "the count is kept whatever the age")

		burst(cart, 50, "v")
		require.Len(w, w.numbers(cart), 40)
		burst(key("large"), 30, strings.Repeat("x", 200))
		require.Len(w, w.numbers(key("large")), 10)
	})
}

func TestDeletedConfigsAreKeptByTimeWithinTheirBound(t *testing.T) {
	const age = time.Minute
	simulate(t, 2, config.Limits{DeletedConfigs: 2, HistoryAge: age}, func(w *world) {
		w.publish(cart, "served for long")
		pass(2 * age)
		w.remove(cart)
		w.churn("a", 4)
		require.Equal(w, []string{"a3", "a2", "a1", "a0", cart.DataID}, w.restorable(), "age counts from the deletion")
		pass(age)
		w.churn("b", 1)
		require.Equal(w, []string{"b0", "a3", "a2", "a1"}, w.restorable(), "a deletion forgets at most two")
		require.Empty(w, w.numbers(cart))
		pass(age)
		w.churn("c", 2)
		require.Equal(w, []string{"c1", "c0"}, w.restorable())
		pass(age)
		w.churn("d", 1)
		require.Equal(w, []string{"d0", "c1"}, w.restorable(), "the count is kept whatever the age")

		w.churn("e", 25)
		require.Len(w, w.restorable(), 20)
		require.Empty(w, w.numbers(key("e4")))
		require.Len(w, w.numbers(key("e5")), 2)
	})
}

// churn publishes some configs, and deletes each.
func (w *world) churn(prefix string, n int) {
	for i := range n {
		k := key(fmt.Sprintf("%s%d", prefix, i))
		w.publish(k, "x")
		w.remove(k)
	}
}

// restorable returns the data IDs of the deleted configs, the latest first.
func (w *world) restorable() (ids []string) {
	listing := ops.DeletedListing{ConfigSelection: ops.ConfigSelection{Namespace: cart.Namespace}}
	list, err := ops.ListDeletedConfigs.Do(w.Context(), w.nodes[0].Ops, operator, listing)
	require.NoError(w, err)
	for _, v := range list.Configs {
		ids = append(ids, v.DataID)
	}
	return ids
}

func TestBesideAnOldNodeWritesGoOnAndNothingIsMarked(t *testing.T) {
	simulate(t, 1, config.Limits{HistoryVersions: 2, DeletedConfigs: 2, HistoryAge: time.Hour}, func(w *world) {
		w.proposing = func(kind string) error {
			if kind != "config.write" {
				return durable.ErrNotUpgraded
			}
			return nil
		}
		encrypted := key("cipher-aes-db")
		for _, content := range []string{"1", "2", "3"} {
			w.publish(encrypted, content)
		}
		require.Equal(w, "3", w.content(encrypted))
		require.Equal(w, []int{3, 2}, w.numbers(encrypted), "as the old node keeps it")
		w.churn("a", 3)
		require.Equal(w, []string{"a2", "a1"}, w.restorable(), "as the old node keeps them")
		_, err := ops.PutConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ForConfig(cart, editor.Put{Content: "hush", Secret: new(true)}))
		require.ErrorIs(w, err, durable.ErrNotUpgraded)
		require.Empty(w, w.content(cart))
	})
}
