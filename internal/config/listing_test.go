package config_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestAListOfConfigsIsInOrderAndFollowsPublishesAndDeletions(t *testing.T) {
	simulate(t, 1, config.Limits{}, func(w *world) {
		var want []config.Key
		for n := range 600 {
			k := key(fmt.Sprint("config-", n*7919%600))
			w.publish(k, "first")
			w.publish(k, "second")
			if want = append(want, k); n%3 == 0 {
				w.remove(k)
				want = want[:len(want)-1]
			}
		}
		slices.SortFunc(want, config.Key.Compare)
		page, err := ops.SearchConfigs.Do(w.Context(), w.nodes[0].Ops, operator, config.Query{Filter: config.Filter{Namespace: "public"}})
		require.NoError(w, err)
		require.Len(w, page.Items, len(want))
		for i, entry := range page.Items {
			require.Equal(w, []any{want[i], 2}, []any{entry.Key, entry.Number})
		}
	})
}
