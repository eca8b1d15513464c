package naming_test

import (
	"context"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/push"
)

func TestChangesReachEveryNodeWithoutDelayAndWithRisingTimes(t *testing.T) {
	inFleet(t, 3, func(t *testing.T, f *fleet) {
		provider, subscribers := f.connect(0), []*conn{f.connect(0).subscribe(), f.connect(2).subscribe()}
		last := []int64{subscribers[0].latest().Millis, subscribers[1].latest().Millis}
		for port := 1; port <= 5; port++ { // No time passes in this loop.
			provider.register(instance(port, true))
			for i, s := range subscribers {
				list := s.latest()
				require.Equal(t, []catalog.Instance{instance(port, true)}, list.Instances)
				require.Greater(t, list.Millis, last[i])
				last[i] = list.Millis
			}
		}
	})
}

func TestDeafSubscriberIsNamedAndCatchesUp(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		provider, stalled := f.connect(0), f.connect(1).subscribe()
		provider.register(instance(1, true))
		wait(2 * time.Second)
		stalled.setStalled(true)
		provider.register(instance(2, true))
		wait(20 * time.Second)

		question := naming.Question{Service: orders, Addrs: []catalog.Addr{at(1).Addr}}
		report := f.nodes[0].Inspect(t.Context(), question)[1].Answer
		require.Empty(t, report.Lists)
		require.Equal(t, question.Addrs, report.Subscribers[0].Has)
		require.Equal(t, 20*time.Second, report.Subscribers[0].Behind)
		require.Equal(t, 1, f.nodes[1].Stats().Slow)

		stalled.setStalled(false)
		wait(6 * time.Second)
		require.True(t, stalled.latest().Lists(at(2).Addr))
		require.True(t, f.nodes[0].Inspect(t.Context(), question)[1].Answer.Subscribers[0].Current)
	})
}

func TestListIsPushedAgainIfItOvertookTheSubscribeReply(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		subscriber := f.connect(0).subscribe()
		f.connect(0).register(instance(1, true))
		first := subscriber.latest()
		wait(2 * time.Second)
		require.Same(t, first.View, subscriber.latest().View)
		require.Greater(t, subscriber.latest().Millis, first.Millis)
	})
}

func TestPushesFollowTheRight(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		var allowed atomic.Bool
		allowed.Store(true)
		f.nodes[0] = f.start(peertest.Alone(), new(durabletest.Group).Add(), func(o *naming.Options) { o.Limits.PerConnection = 1 })
		wait(time.Second)
		subscriber := f.connect(0)
		_, err := subscriber.node.Subscribers.Subscribe(subscriber.Session, orders, "", func(catalog.ServiceKey) bool { return allowed.Load() })
		require.NoError(t, err)
		_, err = subscriber.node.Subscribers.Subscribe(subscriber.Session, orders, "other", func(catalog.ServiceKey) bool { return allowed.Load() })
		require.Equal(t, fault.TooLarge, fault.KindOf(err))
		wait(2 * time.Second)

		allowed.Store(false)
		f.connect(0).register(instance(1, true))
		wait(time.Minute)
		require.Empty(t, subscriber.latest().Instances)
		allowed.Store(true)
		wait(time.Second)
		require.Len(t, subscriber.latest().Instances, 1)
	})
}

func TestDatagramsStopWhenThePollingDoes(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		var sent atomic.Int32
		_, err := f.nodes[0].Subscribers.Poll(naming.Poll{
			Service: orders, Client: auth.Client{IP: "127.0.0.1"}, UDPPort: 9, Allowed: func(catalog.ServiceKey) bool { return true },
			Sink: push.Waiting(t.Context(), func(ctx context.Context, _ naming.List) error { sent.Add(1); <-ctx.Done(); return ctx.Err() }),
		})
		require.NoError(t, err)
		provider := f.connect(0)
		provider.register(instance(1, true))
		wait(32 * time.Second)
		require.EqualValues(t, 2, sent.Load(), "an unacknowledged datagram is sent once more")
		provider.register(instance(2, true))
		wait(time.Second)
		require.EqualValues(t, 2, sent.Load())
		require.Zero(t, f.nodes[0].Stats().Pollers)
	})
}

func TestASubscriberMayHaveAnyListThatItDidNotAcknowledge(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		f.connect(0).register(instance(1, true))
		subscriber, provider := f.connect(0).subscribe(), f.connect(0)
		wait(5 * time.Second)
		subscriber.setStalled(true)
		provider.register(instance(2, true))
		wait(time.Second)
		require.NoError(t, provider.node.Instances.Deregister(provider.Session, nobody, at(2)))
		question := naming.Question{Service: orders, Addrs: []catalog.Addr{at(2).Addr}}
		wait(20 * time.Second)
		require.Equal(t, question.Addrs, f.nodes[0].Inspect(t.Context(), question)[0].Answer.Subscribers[0].Has)

		subscriber.setStalled(false)
		wait(10 * time.Second)
		require.Empty(t, f.nodes[0].Inspect(t.Context(), question)[0].Answer.Subscribers[0].Has)
	})
}

func TestPollersThatDeclareOneAddressEachGetDatagrams(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		var sent [2]atomic.Int32
		for i, from := range []string{"127.0.0.2:9", "127.0.0.3:9"} {
			_, err := f.nodes[0].Subscribers.Poll(naming.Poll{
				Service: orders, Client: auth.Client{IP: "127.0.0.1", Remote: netip.MustParseAddrPort(from)}, UDPPort: 9,
				Allowed: func(catalog.ServiceKey) bool { return true },
				Sink:    push.Waiting(t.Context(), func(context.Context, naming.List) error { sent[i].Add(1); return nil }),
			})
			require.NoError(t, err)
		}
		f.connect(0).register(instance(1, true))
		wait(time.Second)
		require.Equal(t, []int32{1, 1}, []int32{sent[0].Load(), sent[1].Load()})
	})
}

// A watcher runs under the registry's lock, so one that waits holds it.
func TestQueriesAndPushesDoNotWaitForTheRegistry(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		node, pushed := f.nodes[0], make(chan naming.List, 8)
		session := node.Open(auth.Client{ConnID: "reader"}, push.Waiting(t.Context(), func(_ context.Context, list naming.List) error {
			pushed <- list
			return nil
		}))
		defer session.Close(eviction.Closed)
		_, err := node.Subscribers.Subscribe(session, orders, "", anyService)
		require.NoError(t, err)
		require.Empty(t, (<-pushed).Instances)

		var sizes []int
		stop := node.Instances.Watch(func(catalog.ServiceKey) {
			queried, _ := node.Subscribers.Query(session, orders, "")
			polled, _ := node.Subscribers.Poll(naming.Poll{Service: orders})
			sizes = append(sizes, len(queried.Instances), len(polled.Instances), len((<-pushed).Instances))
		})
		f.connect(0).register(instance(1, true))
		stop()
		require.Equal(t, []int{1, 1, 1}, sizes)
	})
}
