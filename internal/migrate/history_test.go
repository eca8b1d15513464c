package migrate

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
)

// Whatever was published and deleted, and however many old rows Nacos has
// purged, its rows give back the end of that story with the right authors.
func TestNacosHistoryGivesBackWhatWasServed(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var rows []change
		var served []config.Step
		var current *config.Step
		for i := range 1 + random.IntN(8) {
			step := config.Step{Content: fmt.Append(nil, random.IntN(3)), By: config.Author{User: fmt.Sprint("user", i)}}
			row := change{Row: nacosclient.Row{Op: nacosclient.Inserted, By: step.By}, holds: config.Step{Content: step.Content}}
			if current != nil {
				row.Op, row.holds.Content = nacosclient.Updated, current.Content
			}
			if current = (&config.Step{Content: step.Content}); row.Op == nacosclient.Updated && random.IntN(3) == 0 {
				row.Op, step.Delete, step.Content, current = nacosclient.Deleted, true, nil, nil
			}
			rows, served = append(rows, row), append(served, step)
		}
		purged := random.IntN(len(rows))
		want := served[purged:]
		if rows[purged].Op != nacosclient.Inserted {
			want = append([]config.Step{{Content: served[purged-1].Content}}, want...)
		}
		require.Equal(t, want, versions(rows[purged:], current), "seed %d", seed)
	}
}

func TestAHistoryThatMissesChangesEndsAsTheSourceStands(t *testing.T) {
	first, edited := config.Step{Content: []byte("first")}, config.Step{Content: []byte("edited in SQL")}
	rows := []change{{Row: nacosclient.Row{Op: nacosclient.Inserted}, holds: first}}
	require.Equal(t, []config.Step{first, edited}, versions(rows, &edited))
	require.Equal(t, []config.Step{first, {Delete: true}}, versions(rows, nil))
}
