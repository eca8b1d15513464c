package naming_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/quota"
)

// withQuota runs test on two nodes whose namespace public has those limits.
func withQuota(t *testing.T, limits quota.Amounts, resumed bool, test func(*testing.T, *fleet, *quota.Table)) {
	synctest.Test(t, func(t *testing.T) {
		f, group := &fleet{t: t, network: peertest.NewNetwork()}, new(durabletest.Group)
		var table *quota.Table
		for i := range 2 {
			log := group.Add()
			table = quota.New(log, nil)
			f.nodes = append(f.nodes, f.start(f.network.Join(id(i)), log, func(o *naming.Options) { o.Quotas, o.Journal, o.Resumed = table, oldJournal(nil), resumed }))
		}
		require.NoError(t, table.Set(t.Context(), "public", limits))
		wait(time.Second)
		test(t, f, table)
	})
}

func (c *conn) try(key catalog.ServiceKey, ports ...int) error {
	var instances []catalog.Instance
	for _, port := range ports {
		instances = append(instances, instance(port, true))
	}
	defer wait(time.Second)
	return c.node.Instances.Register(c.Session, nobody, key, instances)
}

func TestEveryWayToRegisterMeetsTheQuota(t *testing.T) {
	withQuota(t, quota.Amounts{Services: 2, Instances: 2}, false, func(t *testing.T, f *fleet, table *quota.Table) {
		ctx, node, c := t.Context(), f.nodes[1], f.connect(0)
		named := func(name string) catalog.ServiceKey {
			return catalog.ServiceKey{Namespace: "public", Group: "G", Name: name}
		}
		require.NoError(t, c.try(orders, 1))
		require.NoError(t, node.Instances.RegisterPersistent(ctx, named("db"), instance(1, false)))
		wait(time.Second)
		_, beat := node.Instances.Beat(ctx, nobody, at(2), new(instance(2, true)))
		for i, err := range []error{
			f.connect(1).try(orders, 2), c.try(orders, 1, 2), beat, node.Instances.RegisterBeating(ctx, nobody, orders, instance(2, true)),
			node.Instances.RegisterPersistent(ctx, named("db"), instance(2, false)), node.Settings.CreateService(ctx, named("new"), true, naming.ServiceValues{}),
		} {
			require.ErrorIs(t, err, quota.ErrExceeded, i)
		}
		require.NoError(t, c.try(orders, 3), "one in place of another")
		require.NoError(t, node.Instances.RegisterPersistent(ctx, named("db"), instance(1, false)))
		require.NoError(t, c.try(catalog.ServiceKey{Namespace: "other", Group: "G", Name: "orders"}, 1, 2, 3))
		require.NoError(t, table.Set(ctx, "public", quota.Amounts{Instances: 10}))
		require.ErrorContains(t, c.try(named("new"), 1), "quota of 2 services")
		require.Equal(t, quota.Tally{"public": {Services: 2, Instances: 2}, "other": {Services: 1, Instances: 3}}, node.Use())
	})
}

func TestAQuotaNeverEvictsNorRefusesAnInstanceThatReturns(t *testing.T) {
	withQuota(t, quota.Amounts{Instances: 3}, false, func(t *testing.T, f *fleet, table *quota.Table) {
		listed := func() int64 { return f.nodes[0].Use()["public"].Instances }
		c, restarted := f.connect(0), f.connect(0)
		require.NoError(t, c.try(orders, 1, 2))
		require.NoError(t, restarted.try(orders, 3))
		require.NoError(t, table.Set(t.Context(), "public", quota.Amounts{Instances: 1}))
		require.NoError(t, restarted.node.Instances.Deregister(restarted.Session, nobody, at(3)))
		wait(time.Hour)
		require.EqualValues(t, 2, listed())
		require.NoError(t, f.connect(1).try(orders, 3), "after a restart")

		c.Close(eviction.Closed)
		c = f.connect(1)
		require.NoError(t, c.try(orders, 1, 2), "after a reconnect")

		c.Close(eviction.Closed)
		wait(2 * eviction.HoldLimit)
		require.EqualValues(t, 1, listed())
		require.ErrorIs(t, f.connect(0).try(orders, 1, 2, 4), quota.ErrExceeded)
		require.EqualValues(t, 3, listed(), "the evicted ones are back, though their batch has a newcomer")
	})
}

func TestAfterARestoreEveryInstanceIsTakenForAWhile(t *testing.T) {
	withQuota(t, quota.Amounts{Instances: 1}, true, func(t *testing.T, f *fleet, _ *quota.Table) {
		require.NoError(t, f.connect(0).try(orders, 1, 2))
		wait(eviction.HoldLimit / 2)
		require.NoError(t, f.connect(1).try(orders, 3))
		wait(eviction.HoldLimit)
		require.ErrorIs(t, f.connect(1).try(orders, 4), quota.ErrExceeded)
	})
}
