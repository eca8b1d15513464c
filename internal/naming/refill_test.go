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
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// oldJournal was last saved an hour ago, or never if it is nil.
type oldJournal []distro.Record[ephemeral.Record]

func (j oldJournal) Load() (ephemeral.News, bool, error) {
	return ephemeral.News{Wall: time.Now().Add(-time.Hour), Updates: []distro.Update[ephemeral.Record]{{Records: j}}}, j != nil, nil
}
func (oldJournal) Cursors() []distro.Cursor  { return nil }
func (oldJournal) Save(ephemeral.News) error { return nil }

// resume starts a lone node on a cluster's data.
func resume(t *testing.T, journal oldJournal) *fleet {
	f := &fleet{t: t, network: peertest.NewNetwork()}
	f.nodes = append(f.nodes, f.start(f.network.Join(id(0)), new(durabletest.Group).Add(), func(o *naming.Options) { o.Journal, o.Resumed = journal, true }))
	wait(time.Second)
	return f
}

func TestNoListIsShortWhileClientsBringTheirInstancesBack(t *testing.T) {
	for name, journal := range map[string]oldJournal{
		"after a restore":   nil,
		"after a long stop": {{Value: &ephemeral.Record{Service: &orders, Claim: &ephemeral.Claim{Instance: instance(1, true)}}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := resume(t, journal)
				wait(time.Minute) // Until the load balancer leads here.
				subscriber := f.connect(0)
				_, err := subscriber.node.Subscribers.Subscribe(subscriber.Session, orders, "", func(catalog.ServiceKey) bool { return true })
				require.ErrorIs(t, err, naming.ErrRefilling)
				f.connect(0).register(instance(1, true))

				f.nodes = append(f.nodes, f.start(f.network.Join(id(1)), new(durabletest.Group).Add()))
				wait(8 * time.Second)
				f.connect(0).register(instance(2, true))
				for _, node := range f.nodes {
					_, err = node.Subscribers.Poll(naming.Poll{Service: orders})
					require.ErrorIs(t, err, naming.ErrRefilling)
					require.False(t, node.Instances.Listable())
				}

				wait(4 * time.Second)
				for _, node := range f.nodes {
					list, err := node.Subscribers.Poll(naming.Poll{Service: orders})
					require.NoError(t, err)
					require.Len(t, list.Instances, 2)
				}
			})
		})
	}
}

func TestSubscribersAreUnknownUntilTheyHaveHadTimeToReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := resume(t, nil)
		remembers := func() time.Duration {
			return f.nodes[0].Holdings(t.Context(), orders, []catalog.Addr{at(1).Addr}, 0)[0].Answer.Remembers
		}
		wait(time.Minute)
		f.connect(0).register(instance(1, true))
		wait(11 * time.Second)
		require.Less(t, remembers(), 2*time.Second, "they were refused until now")
		wait(naming.ReturnTime)
		require.GreaterOrEqual(t, remembers(), naming.ReturnTime)
	})
}

func TestANodeThatLostItsJournalDoesNotKnowWhomItHad(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		f.connect(0).register(instance(1, true))
		resumed := func(o *naming.Options) { o.Journal, o.Resumed = oldJournal(nil), true }
		f.start(f.network.Join(id(1)), new(durabletest.Group).Add(), resumed)
		wait(2 * time.Second)
		replies := f.nodes[0].Holdings(t.Context(), orders, []catalog.Addr{at(2).Addr}, 0)
		require.Less(t, replies[1].Answer.Remembers, naming.ReturnTime)
	})
}

func TestANodeThatHadNoInstancesListsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := resume(t, oldJournal{}).nodes[0].Subscribers.Poll(naming.Poll{Service: orders})
		require.NoError(t, err)
	})
}
