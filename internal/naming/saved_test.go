package naming_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

var disabled, enabled = catalog.Edit{Enabled: new(false)}, catalog.Edit{Enabled: new(true)}

func weight(w float64) catalog.Edit { return catalog.Edit{Weight: &w} }

func located(port int) naming.Location {
	return naming.Location{Service: orders, Place: instance(port, true).Place}
}

// keep saves an edit as the console does, for good if lasts is 0.
func (f *fleet) keep(node, port int, edit catalog.Edit, lasts time.Duration) {
	f.t.Helper()
	set := naming.SavedEdit{Edit: edit}
	if lasts > 0 {
		set.Until = time.Now().Add(lasts)
	}
	require.NoError(f.t, f.nodes[node].Overrides.Save(f.t.Context(), []naming.Location{located(port)}, naming.EditChange{Set: set}))
}

// put edits as a PUT to Nacos's API does.
func (f *fleet) put(node, port int, edit catalog.Edit) {
	f.t.Helper()
	require.NoError(f.t, f.nodes[node].Overrides.Edit(f.t.Context(), orders, []catalog.Place{located(port).Place}, naming.Replace, edit))
}

// serves requires every node to list these instances, each as port*weight.
func (f *fleet) serves(want ...string) {
	f.t.Helper()
	wait(time.Second)
	for i := range f.nodes {
		f.nodeServes(i, want...)
	}
}

func (f *fleet) nodeServes(node int, want ...string) {
	f.t.Helper()
	var got []string
	for _, i := range f.nodes[node].Instances.View(orders).Instances {
		got = append(got, fmt.Sprintf("%d*%v", i.Port, i.Weight))
	}
	require.Equal(f.t, want, got, "node %d", node)
}

func (f *fleet) causes(kind timeline.Kind) (causes []string) {
	for _, e := range f.recorded(kind) {
		causes = append(causes, e.Cause)
	}
	return causes
}

func (f *fleet) reload() {
	for _, log := range f.logs {
		require.NoError(f.t, log.Load())
	}
}

func TestSettingsStayUntilTheirServiceIsDeleted(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		ctx, node, used := t.Context(), f.nodes[1], numbered(1)
		check := catalog.ClusterSettings{Check: catalog.Check{Type: catalog.CheckHTTP, UseInstancePort: true, Path: "/up"}}
		require.NoError(t, node.Settings.CreateService(ctx, orders, false, naming.ServiceValues{ProtectThreshold: 0.5}))
		require.NoError(t, node.Instances.RegisterPersistent(ctx, used, instance(1, false)))
		for _, key := range []catalog.ServiceKey{orders, used} {
			require.NoError(t, node.Settings.UpdateCluster(ctx, key, "DEFAULT", check))
		}
		_, err := node.Instances.DeregisterPersistent(ctx, naming.Pair{Service: used, Addr: at(1).Addr})
		require.NoError(t, err)
		wait(10 * time.Minute)

		services := f.nodes[0].Instances.Services("")
		require.Len(t, services, 2)
		require.InDelta(t, 0.5, services[0].Settings.ProtectThreshold, 0)
		for _, service := range services {
			require.Equal(t, check, service.Settings.Cluster("DEFAULT"))
			require.NoError(t, node.Settings.DeleteService(ctx, service.Key))
		}
		require.Empty(t, f.nodes[0].Instances.Services(""))
	})
}

func TestASavedEditOutlastsItsInstanceAndIsUndoneWhileThatIsAway(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		provider := f.connect(0)
		provider.register(instance(1, true), instance(2, true))
		f.keep(1, 1, disabled, 0)
		f.keep(1, 1, weight(5), 0)
		f.keep(1, 2, weight(7), 0)
		require.NoError(t, provider.node.Instances.Deregister(provider.Session, nobody, at(1)))
		wait(10 * time.Minute)
		f.reload()

		edits := f.nodes[0].Overrides.Edits(anyService)
		require.Len(t, edits, 2)
		require.Equal(t, []any{"weight=5 enabled=false", naming.EndsNever, true}, []any{edits[0].Edit.String(), edits[0].Ends, edits[0].Away})
		require.NoError(t, f.nodes[1].Overrides.Save(t.Context(), []naming.Location{located(2)}, naming.EditChange{Undo: true}))
		provider.register(instance(1, true), instance(2, true))
		f.serves("2*1")
		f.keep(0, 1, enabled, 0)
		f.serves("1*5", "2*1")
		require.Equal(t, []string{"undone"}, f.causes(timeline.EditEnded))

		// Enabling has pinned nothing, so the application can still take itself out.
		provider.register(disabled.Apply(instance(1, true)))
		f.serves()
	})
}

func TestAnEditForATimeEndsThenAndUncoversTheOneBefore(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		f.connect(0).register(instance(1, true))
		f.keep(1, 1, weight(5), 0)
		f.keep(1, 1, weight(2), 5*time.Minute)
		f.keep(1, 1, disabled, time.Minute)
		wait(58 * time.Second)
		f.serves()
		wait(2 * time.Second)
		f.serves("1*2")

		f.loseQuorum(true)
		wait(4 * time.Minute)
		f.serves("1*5")
		f.loseQuorum(false)
		wait(5 * time.Second)
		require.Equal(t, []string{"expired", "expired"}, f.causes(timeline.EditEnded))
		require.Len(t, f.nodes[1].Overrides.Edits(anyService), 1)
	})
}

func TestAStopHooksEditEndsByItselfAndLeavesTheOperators(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		provider := f.connect(0)
		provider.register(instance(1, true))
		f.keep(1, 1, weight(5), 0)
		f.put(1, 1, disabled)
		f.serves()
		require.NoError(t, provider.node.Instances.Deregister(provider.Session, nobody, at(1)))
		wait(62 * time.Second)
		provider.register(instance(1, true))
		f.serves("1*5")
		require.Equal(t, []string{"instance-left"}, f.causes(timeline.EditEnded))
		require.Equal(t, "enabled=false", f.recorded(timeline.EditEnded)[0].Text)
	})
}

func TestSavedAndTemporaryEditsOverrideEachOther(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		f.connect(0).register(instance(1, true))
		f.put(0, 1, disabled)
		f.keep(0, 1, enabled, 0)
		f.serves("1*1")
		f.keep(0, 1, catalog.Edit{Enabled: new(false), Metadata: map[string]string{"zone": "b"}}, 0)
		f.put(0, 1, enabled)
		f.serves("1*1")
		require.NoError(t, f.nodes[0].Overrides.Edit(t.Context(), orders, []catalog.Place{located(1).Place}, naming.Unset, catalog.Edit{Metadata: map[string]string{"zone": ""}}))
		require.Empty(t, f.nodes[0].Overrides.EditAt(located(1)).Metadata)
	})
}

func TestAWeightEqualToTheRegisteredOneIsKept(t *testing.T) {
	inFleet(t, 1, func(_ *testing.T, f *fleet) {
		provider := f.connect(0)
		provider.register(instance(1, true), instance(2, true))
		f.keep(0, 1, weight(1), 0)
		f.put(0, 2, weight(1))
		provider.register(weight(9).Apply(instance(1, true)), weight(9).Apply(instance(2, true)))
		f.serves("1*1", "2*1")
	})
}

func TestADeregisteredPersistentInstanceComesBackClean(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		ctx, node := t.Context(), f.nodes[1]
		require.NoError(t, node.Instances.RegisterPersistent(ctx, orders, instance(1, false)))
		f.keep(0, 1, disabled, 0)
		f.put(0, 1, weight(5))
		_, err := node.Instances.DeregisterPersistent(ctx, at(1))
		require.NoError(t, err)
		require.NoError(t, node.Instances.RegisterPersistent(ctx, orders, instance(1, false)))
		f.reload()
		f.serves("1*1")
		require.Equal(t, []string{"deregistered"}, f.causes(timeline.EditEnded))
	})
}

func TestAnInstanceThatWasMarkedDownStaysSoWhenItRegistersAgain(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		ctx, node := t.Context(), f.nodes[0]
		healthyOnRegistering := func() bool {
			require.NoError(t, node.Instances.RegisterPersistent(ctx, orders, instance(1, false)))
			return node.Instances.View(orders).Instances[0].Healthy
		}
		require.True(t, healthyOnRegistering())
		_, err := node.Instances.MarkDown(ctx, at(1))
		require.NoError(t, err)
		require.False(t, healthyOnRegistering())
		_, err = node.Instances.SetHealth(ctx, []naming.Health{{Pair: at(1), Healthy: true}})
		require.NoError(t, err)
		require.True(t, healthyOnRegistering())
	})
}

func TestAnImportedEditWaitsForItsInstance(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		require.NoError(t, f.nodes[0].Overrides.Import(t.Context(), located(1), weight(5)))
		// Earlier versions gave the wait an end, which has passed.
		ranOut, err := json.Marshal([]any{map[string]any{"service": orders, "place": located(1).Place, "until": time.Now()}})
		require.NoError(t, err)
		_, err = f.logs[0].Propose(t.Context(), "naming.await", ranOut)
		require.NoError(t, err)
		f.reload()
		wait(10 * time.Minute)
		require.True(t, f.nodes[0].Overrides.Edits(anyService)[0].Awaited)
		provider := f.connect(0)
		provider.register(instance(1, true))
		f.serves("1*5")

		// From then on it is like any other edit that was made in Nacos.
		require.NoError(t, provider.node.Instances.Deregister(provider.Session, nobody, at(1)))
		wait(63 * time.Second)
		require.Empty(t, f.nodes[0].Overrides.Edits(anyService))
	})
}

func TestWhatIsKeptHasBounds(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		ctx, node := t.Context(), f.nodes[0]
		refusedAfter := func(try func(n int) error) (n int) {
			err := try(n)
			for ; err == nil; err = try(n) {
				n++
			}
			require.Equal(t, fault.TooLarge, fault.KindOf(err), err)
			return n
		}
		require.Equal(t, 16, refusedAfter(func(n int) error {
			set := naming.SavedEdit{Edit: weight(2), Until: time.Now().Add(time.Hour - time.Duration(n)*time.Second)}
			return node.Overrides.Save(ctx, []naming.Location{located(0)}, naming.EditChange{Set: set})
		}))
		require.NoError(t, node.Settings.CreateService(ctx, orders, true, naming.ServiceValues{}))
		require.Equal(t, 256, refusedAfter(func(n int) error {
			return node.Settings.UpdateCluster(ctx, orders, fmt.Sprint(n), catalog.ClusterSettings{})
		}))
		var everywhere []naming.Location
		for n := range 50_000 {
			everywhere = append(everywhere, located(n+1))
		}
		require.Zero(t, refusedAfter(func(int) error {
			return node.Overrides.Save(ctx, everywhere, naming.EditChange{Set: naming.SavedEdit{Edit: disabled}})
		}))
	})
}

func TestBesideANodeThatIsNotUpgradedAnEditSaysHowLongItLasts(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		f.mixed.Store(true)
		f.connect(0).register(instance(1, true))
		f.keep(1, 1, weight(1), 0)
		f.keep(1, 1, disabled, 0)
		f.serves()
		require.Equal(t, naming.EndsWithInstance, f.nodes[0].Overrides.Edits(anyService)[0].Ends)
		f.keep(1, 1, enabled, 0)
		f.serves("1*1")
		require.Equal(t, weight(1), f.nodes[0].Overrides.EditAt(located(1)))
		timed := naming.EditChange{Set: naming.SavedEdit{Edit: disabled, Until: time.Now().Add(time.Hour)}}
		require.ErrorIs(t, f.nodes[1].Overrides.Save(t.Context(), []naming.Location{located(1)}, timed), durable.ErrNotUpgraded)
	})
}

func TestAnEditsEventTellsTheEnabledFlagByItsCode(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		where := []naming.Location{{Service: orders, Place: instance(1, true).Place}}
		for _, saved := range []naming.SavedEdit{
			{Edit: catalog.Edit{Weight: new(2.0), Enabled: new(false)}, Until: time.Now().Add(time.Hour)},
			{Edit: catalog.Edit{Metadata: map[string]string{"enabled=false": "x"}}},
			{Edit: catalog.Edit{Enabled: new(true)}},
		} {
			require.NoError(t, f.nodes[0].Overrides.Save(t.Context(), where, naming.EditChange{Set: saved}))
		}
		var told [][2]bool
		for _, e := range f.recorded(timeline.Edited) {
			enabled, named := naming.EnabledBy(e)
			told = append(told, [2]bool{enabled, named})
		}
		require.Equal(t, [][2]bool{{false, true}, {false, false}, {true, true}}, told)
		require.Contains(t, f.recorded(timeline.Edited)[0].Text, "weight=2 enabled=false until ")
	})
}
