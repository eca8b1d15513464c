package naming_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

func TestABurstInALargeServiceCollapsesIntoFewViews(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		const size, burst = 2000, 200
		batch := make([]catalog.Instance, size)
		for port := range batch {
			batch[port] = instance(port, true)
		}
		f.connect(0).register(batch...)
		subscribers := []*conn{f.connect(0).subscribe(), f.connect(0).subscribe()}
		wait(2 * time.Second)

		f.connect(0).register(instance(size, true))
		require.Len(t, subscribers[0].latest().Instances, size+1, "the first change goes out at once")
		for i := 1; i <= burst; i++ {
			f.connect(0).register(instance(size+i, true))
			wait(time.Millisecond)
		}
		wait(100 * time.Millisecond)
		views := map[*catalog.View]bool{}
		for _, c := range subscribers {
			require.Equal(t, size+1+burst, len(c.latest().Instances))
			for _, list := range c.pushes {
				views[list.View] = true
			}
		}
		require.Less(t, len(views), 10)
		wait(2 * time.Second)
		require.Zero(t, f.nodes[0].Stats().Slow)
	})
}

func TestTimeRisesAcrossAGapInASubscription(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		c := f.connect(0).subscribe()
		before := c.latest()
		_, err := c.node.Subscribers.Unsubscribe(c.Session, orders, "")
		require.NoError(t, err)
		c.register(instance(1, true))
		synctest.Wait()
		require.Greater(t, c.subscribe().latest().Millis, before.Millis)
	})
}
