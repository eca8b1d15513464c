package naming_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func TestServiceKeepsItsKindUntilItIsCleanedUp(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		ctx, provider := t.Context(), f.connect(0)
		provider.register(instance(1, true))
		wait(0)
		require.NoError(t, provider.node.Instances.Deregister(provider.Session, nobody, at(1)))
		wait(58 * time.Second)
		require.ErrorIs(t, f.nodes[1].Instances.RegisterPersistent(ctx, orders, instance(2, false)), catalog.ErrServiceEphemeral)
		wait(4 * time.Second)
		require.Len(t, f.recorded(timeline.ServiceRemoved), 1)

		require.NoError(t, f.nodes[1].Instances.RegisterPersistent(ctx, orders, instance(2, false)))
		require.ErrorIs(t, provider.node.Instances.Register(provider.Session, nobody, orders, []catalog.Instance{instance(1, true)}), catalog.ErrServicePersistent)
		require.ErrorIs(t, f.nodes[0].Instances.RegisterBeating(ctx, nobody, orders, instance(1, true)), catalog.ErrServicePersistent)
		require.ErrorIs(t, f.nodes[0].Settings.DeleteService(ctx, orders), catalog.ErrServiceNotEmpty)

		found, err := f.nodes[0].Instances.DeregisterPersistent(ctx, at(2))
		require.NoError(t, err)
		require.True(t, found)
		wait(125 * time.Second)
		require.Empty(t, f.nodes[1].Instances.Services(""))
	})
}

func TestPersistentInstanceOutlivesAnEphemeralDeregistration(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		require.NoError(t, f.nodes[0].Instances.RegisterPersistent(t.Context(), orders, instance(1, false)))
		require.NoError(t, f.nodes[0].Instances.DeregisterBeating(t.Context(), nobody, at(1)))
		require.NoError(t, f.nodes[0].Instances.Deregister(f.connect(0).Session, nobody, at(1)))
		wait(5 * time.Minute)
		require.Len(t, f.nodes[0].Instances.View(orders).Instances, 1)
		require.Len(t, f.recorded(timeline.Ignored), 2)
		require.Contains(t, f.recorded(timeline.Ignored)[0].Text, "ephemeral=false")
	})
}

func TestEditHoldsOnlyWhatChangedAndEndsAMinuteAfterTheInstance(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		provider, registered := f.connect(0), instance(1, true)
		edit := func(mode naming.EditMode, e catalog.Edit) {
			require.NoError(t, f.nodes[1].Overrides.Edit(t.Context(), orders, []catalog.Place{registered.Place}, mode, e))
		}
		listed := func() catalog.Instance { wait(0); return f.nodes[0].Instances.View(orders).Instances[0] }
		registered.Metadata = catalog.NewMetadata(map[string]string{"version": "1"})
		provider.register(registered)
		wait(0)
		edit(naming.Replace, catalog.Edit{Weight: new(5.0), Enabled: new(true), Metadata: map[string]string{"version": "1", "a": "x"}})
		edit(naming.Merge, catalog.Edit{Metadata: map[string]string{"b": "y"}})
		edit(naming.Unset, catalog.Edit{Metadata: map[string]string{"a": "", "version": ""}})

		require.NoError(t, provider.node.Instances.Deregister(provider.Session, nobody, at(1)))
		wait(58 * time.Second)
		registered.Metadata = catalog.NewMetadata(map[string]string{"version": "2"})
		provider.register(registered)
		require.InDelta(t, 5, listed().Weight, 0)
		require.Equal(t, map[string]string{"version": "2", "b": "y"}, listed().Metadata.Map())

		wait(2 * time.Second)
		require.NoError(t, provider.node.Instances.Deregister(provider.Session, nobody, at(1)))
		wait(62 * time.Second)
		provider.register(registered)
		require.Equal(t, registered, listed())
	})
}

func TestLoadingASnapshotShowsSubscribersNoChange(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		ctx, node := t.Context(), f.nodes[0]
		for port := 1; port <= 3; port++ {
			require.NoError(t, node.Instances.RegisterPersistent(ctx, orders, instance(port, false)))
		}
		require.NoError(t, node.Overrides.Edit(ctx, orders, []catalog.Place{instance(1, false).Place}, naming.Merge, catalog.Edit{Enabled: new(false)}))
		require.NoError(t, node.Overrides.Drain(ctx, []naming.Pair{at(2)}, "", 0))
		subscriber := f.connect(0).subscribe()
		wait(0)
		require.NoError(t, f.logs[0].Load())
		require.Same(t, node.Instances.View(orders), subscriber.latest().View)
		for _, push := range subscriber.pushes {
			require.Equal(t, []catalog.Instance{instance(3, false)}, push.Instances)
		}
	})
}

func TestDrainExpiresWithoutAQuorum(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		f.connect(0).register(instance(1, true))
		require.NoError(t, f.nodes[0].Overrides.Drain(t.Context(), []naming.Pair{at(1)}, "", time.Minute))
		f.logs[0].CutOff.Store(true)
		require.Empty(t, f.nodes[0].Instances.View(orders).Instances)
		wait(61 * time.Second)
		require.Len(t, f.nodes[0].Instances.View(orders).Instances, 1)
		f.logs[0].CutOff.Store(false)
		wait(2 * time.Second)
		require.Len(t, f.recorded(timeline.Undrained), 1)
	})
}
