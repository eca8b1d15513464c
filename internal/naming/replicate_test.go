package naming_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func TestNewNodeIsReadyOnlyOnceItHasTheData(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		batch := make([]catalog.Instance, 2000) // Many pages.
		for i := range batch {
			batch[i] = instance(i+1, true)
			batch[i].Metadata = catalog.NewMetadata(map[string]string{"k": strings.Repeat("v", 900)})
		}
		f.connect(0).register(batch...)
		f.network.SetLink(id(0), id(1), false)
		late := f.start(f.network.Join(id(1)), durabletest.NewLog())
		wait(time.Minute)
		_, err := late.Subscribers.Poll(naming.Poll{Service: orders})
		require.ErrorIs(t, err, naming.ErrWarmingUp)

		f.network.SetLink(id(0), id(1), true)
		wait(time.Second)
		list, err := late.Subscribers.Poll(naming.Poll{Service: orders})
		require.NoError(t, err)
		require.Len(t, list.Instances, len(batch))
		require.Equal(t, f.nodes[0].Instances.Digest(), late.Instances.Digest())
	})
}

func TestBeatsAreForwardedAndTakenOver(t *testing.T) {
	inFleet(t, 3, func(t *testing.T, f *fleet) {
		const instances = 30
		for port := 1; port <= instances; port++ {
			require.NoError(t, f.nodes[0].Instances.RegisterBeating(t.Context(), nobody, orders, instance(port, true)))
			require.Len(t, f.nodes[0].Instances.View(orders).Instances, port, "a client reads its own write")
		}
		require.Positive(t, f.nodes[1].Stats().Owned)
		require.Positive(t, f.nodes[2].Stats().Owned)

		f.network.SetLink(id(0), id(2), false)
		for range 12 {
			for port := 1; port <= instances; port++ {
				beat, err := f.nodes[0].Instances.Beat(t.Context(), nobody, at(port), nil)
				require.NoError(t, err)
				require.Equal(t, naming.Beat{Known: true, Interval: 5 * time.Second}, beat)
			}
			wait(5 * time.Second)
		}
		require.Zero(t, f.nodes[2].Stats().Owned, "the old owner lets go")
		require.Len(t, f.nodes[2].Instances.View(orders).Instances, instances)
		require.Empty(t, append(f.recorded(timeline.Removed), f.recorded(timeline.Unhealthy)...), "and counts no loss")

		require.NoError(t, f.nodes[2].Instances.DeregisterBeating(t.Context(), nobody, at(1)))
		wait(time.Second)
		beat, err := f.nodes[0].Instances.Beat(t.Context(), nobody, at(1), nil)
		require.NoError(t, err)
		require.False(t, beat.Known)
	})
}
