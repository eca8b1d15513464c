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

func TestBesideAnOldNodeWritesGoOnAndNothingIsMarked(t *testing.T) {
	simulate(t, 1, config.Limits{HistoryVersions: 2, HistoryAge: time.Hour}, func(w *world) {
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
		_, err := ops.PutConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ForConfig(cart, editor.Put{Content: "hush", Secret: new(true)}))
		require.ErrorIs(w, err, durable.ErrNotUpgraded)
		require.Empty(w, w.content(cart))
	})
}
