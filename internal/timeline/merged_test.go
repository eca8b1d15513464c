package timeline_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func join(t *testing.T, network *peertest.Network, id peer.ID) (*timeline.Store, *timeline.Merged) {
	store, net := open(t, options(t)), network.Join(id)
	store.SetNode(net.Self().Address)
	return store, timeline.Merge(store, net)
}

func TestReadMergesTheNodesThatAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := peertest.NewNetwork()
		n1, merged := join(t, network, "n1")
		n2, _ := join(t, network, "n2")
		for i, store := range []*timeline.Store{n1, n2, n1, n2} {
			store.Record(registered(i))
			time.Sleep(time.Second)
		}
		page := merged.Read(t.Context(), timeline.Filter{}, 3, anything)
		require.Equal(t, []string{"1", "2", "3"}, details(page.Events))
		require.Equal(t, "n2:8848", page.Events[0].Node)
		require.True(t, page.More)

		network.SetLink("n1", "n2", false)
		page = merged.Read(t.Context(), timeline.Filter{}, 3, anything)
		require.Equal(t, []string{"0", "2"}, details(page.Events))
		require.Equal(t, []string{"n2:8848"}, page.Unreachable)
		require.False(t, page.More)
	})
}

func TestHiddenEventsDoNotUseUpTheLimit(t *testing.T) {
	network := peertest.NewNetwork()
	_, merged := join(t, network, "n1")
	n2, _ := join(t, network, "n2")
	for i := range 2500 {
		n2.Record(registered(i))
	}
	page := merged.Read(t.Context(), timeline.Filter{}, 2, func(e timeline.Event) bool { return len(e.Text) == 1 })
	require.Equal(t, []string{"8", "9"}, details(page.Events))
}

func TestFilters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, merged := join(t, peertest.NewNetwork(), "n1")
		store.Record(timeline.Event{Kind: timeline.Registered, Service: "a", Instance: "127.0.0.1:80", Detail: message.Detail{Text: "a"}})
		store.Record(timeline.Event{Kind: timeline.Removed, Service: "b", Instance: "127.0.0.11:80", Detail: message.Detail{Text: "b"}})
		store.Record(timeline.Event{Kind: timeline.Held, Group: "G", Service: "c", Instance: "[::1]:80", Detail: message.Detail{Text: "c"}})
		time.Sleep(time.Minute)
		store.Record(timeline.Event{Kind: timeline.ConfigDeleted, Namespace: "dev", DataID: "a", Detail: message.Detail{Text: "d"}})
		for want, filters := range map[string][]timeline.Filter{
			"a": {{Service: "a"}, {Address: "127.0.0.1"}},
			"b": {{Kinds: []timeline.Kind{timeline.Removed}}, {Address: "127.0.0.11:80"}},
			"c": {{Address: "::1"}, {Group: "G"}},
			"d": {{DataID: "a"}, {Namespace: "dev"}, {Since: time.Now().Add(-time.Second)}},
		} {
			for _, filter := range filters {
				require.Equal(t, []string{want}, details(merged.Read(t.Context(), filter, 10, anything).Events), "%+v", filter)
			}
		}
	})
}

func TestFollowMissesNothingAcrossACutLinkAndAJoin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := peertest.NewNetwork()
		n1, merged := join(t, network, "n1")
		n2, _ := join(t, network, "n2")
		n2.Record(registered(0))
		page := merged.Read(t.Context(), timeline.Filter{}, 10, anything)
		n1.Record(registered(1))
		var seen []timeline.Event
		stop := run(t, func(ctx context.Context) {
			_ = merged.Follow(ctx, timeline.Filter{}, page, func(e timeline.Event) error { seen = append(seen, e); return nil })
		})
		synctest.Wait()
		network.SetLink("n1", "n2", false)
		n2.Record(registered(2))
		time.Sleep(time.Minute)
		network.SetLink("n1", "n2", true)
		time.Sleep(time.Minute + time.Second/2)
		n3, _ := join(t, network, "n3")
		n3.Record(registered(3))
		time.Sleep(time.Minute)
		stop()
		require.Equal(t, []string{"1", "2", "3"}, details(seen))
	})
}
