package cluster_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

func TestARemovalTakesExactlyTheNodeOfItsPlan(t *testing.T) {
	random, w := rand.New(rand.NewPCG(17, 1)), newWorld(t)
	nodes := w.found("n1", "n2", "n3", "n4", "n5")
	var stale plan.Review
	for len(nodes) > 1 {
		random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		asked, address := nodes[0], nodes[1].name+":8848"
		asked.settles(len(nodes), 0)
		before := asked.addresses()
		shown, err := asked.Remove(t.Context(), address, "", plan.Review{DryRun: true})
		require.NoError(t, err)
		require.Equal(t, plan.Totals{plan.Delete: 1}, shown.Plan.Totals)
		warnsOfTwo := slices.ContainsFunc(shown.Plan.Warnings, func(m message.Message) bool { return m.Code == "cluster.two-voters-left" })
		require.Equal(t, len(nodes) == 3, warnsOfTwo)
		if stale.Plan != "" {
			for _, other := range nodes {
				_, err = asked.Remove(t.Context(), other.name+":8848", "", stale)
				require.ErrorIs(t, err, plan.ErrStale)
			}
		}
		require.Equal(t, before, asked.addresses())

		later, err := asked.Remove(t.Context(), asked.name+":8848", "", plan.Review{DryRun: true})
		require.NoError(t, err)
		stale.Plan = later.Plan.ID
		w.eventually("the removal", func() bool {
			_, err := asked.Remove(t.Context(), address, "", plan.Review{Plan: shown.Plan.ID})
			return err == nil || fault.KindOf(err) == fault.NotFound
		})
		nodes = without(nodes, nodes[1])
		asked.settles(len(nodes), 0)
		require.Equal(t, slices.DeleteFunc(before, func(a string) bool { return a == shown.Plan.Items[0].Name }), asked.addresses())
	}
	last, err := nodes[0].Remove(t.Context(), nodes[0].name+":8848", "", plan.Review{DryRun: true})
	require.NoError(t, err)
	require.Equal(t, plan.Totals{plan.Conflict: 1}, last.Plan.Totals)
}
