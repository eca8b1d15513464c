package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/plan"
)

func TestAPlanLeadsWithWhatIsLostAndIsNamedByWhatItRestsOn(t *testing.T) {
	same, gone := plan.Item{Action: plan.Unchanged, Name: "a"}, plan.Item{Action: plan.Delete, Name: "b", Version: 1}
	shown := plan.New([]plan.Item{same, gone})
	require.Equal(t, []plan.Item{gone, same}, shown.Items)
	require.Equal(t, plan.Totals{plan.Delete: 1, plan.Unchanged: 1}, shown.Totals)

	applied := 0
	apply := func(review plan.Review, items ...plan.Item) error {
		return review.Apply(plan.New(items), func() error { applied++; return nil })
	}
	require.NoError(t, apply(plan.Review{DryRun: true}, gone, same))
	gone.Listeners++
	require.NoError(t, apply(plan.Review{Plan: shown.ID}, gone, same))
	gone.Version++
	require.ErrorIs(t, apply(plan.Review{Plan: shown.ID}, gone, same), plan.ErrStale)
	require.Equal(t, 1, applied)
}
