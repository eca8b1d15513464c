package naming_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

func TestImportedSettingsAndEditsWaitForTheirInstances(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		ctx, node, registered := t.Context(), f.nodes[0], instance(1, true)
		require.NoError(t, node.CreateService(ctx, orders, true, naming.ServiceValues{ProtectThreshold: 0.5}))
		require.NoError(t, node.Pin(ctx, orders, registered.Place, registry.Edit{Weight: new(5.0)}))
		require.NoError(t, node.Await(ctx, orders, []registry.Place{registered.Place}))
		wait(5 * time.Minute)

		provider := f.connect(0)
		provider.register(registered)
		wait(2 * time.Second)
		summary, _ := node.Summary(orders)
		require.InDelta(t, 0.5, summary.Settings.ProtectThreshold, 0)
		require.InDelta(t, 5, node.View(orders).Instances[0].Weight, 0)

		// From then on the edit is like any other.
		require.NoError(t, provider.Deregister(nobody, at(1)))
		wait(62 * time.Second)
		require.Zero(t, node.EditAt(orders, registered.Place))
	})
}
