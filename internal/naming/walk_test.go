package naming_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice/timeslicetest"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/push"
)

// many is enough items for some dozens of slices.
const many = 10_000

func numbered(n int) catalog.ServiceKey {
	return catalog.ServiceKey{Namespace: "public", Group: "G", Name: fmt.Sprint("service-", n)}
}

func anyService(catalog.ServiceKey) bool { return true }

// registering returns a call that changes one instance.
func (c *conn) registering() func() {
	port := 0
	return func() {
		port = port%2 + 1
		require.NoError(c.t, c.node.Instances.Register(c.Session, nobody, numbered(-1), []catalog.Instance{instance(port, true)}))
	}
}

func TestRegistersPassDuringEveryListing(t *testing.T) {
	listings := map[string]func(context.Context, *naming.Service){
		"services":        func(_ context.Context, s *naming.Service) { s.Instances.Services("other") },
		"tallies":         func(_ context.Context, s *naming.Service) { s.Instances.Tallies() },
		"claims":          func(_ context.Context, s *naming.Service) { s.Instances.Claims(anyClaim) },
		"holds":           func(_ context.Context, s *naming.Service) { s.Instances.Holds() },
		"published":       func(_ context.Context, s *naming.Service) { s.Instances.PublishedBy(nil) },
		"subscribed":      func(_ context.Context, s *naming.Service) { s.Subscribers.SubscribedBy(nil) },
		"lags":            func(_ context.Context, s *naming.Service) { s.Subscribers.Lags() },
		"statistics":      func(_ context.Context, s *naming.Service) { s.Stats() },
		"all subscribers": func(ctx context.Context, s *naming.Service) { s.Inspect(ctx, naming.Question{}) },
		"one's subscribers": func(ctx context.Context, s *naming.Service) {
			s.Inspect(ctx, naming.Question{Service: orders})
		},
	}
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		c := f.connect(0)
		for n := range many {
			require.NoError(t, c.node.Instances.Register(c.Session, nobody, numbered(n), []catalog.Instance{instance(1, true)}))
			for _, key := range []catalog.ServiceKey{numbered(n), orders} {
				defer f.nodes[0].Subscribers.Track(key, auth.Client{}).Close()
			}
		}
		for name, list := range listings {
			t.Log(name)
			timeslicetest.RequireTurns(t, many, func() { list(t.Context(), f.nodes[0]) }, c.registering())
		}
	})
}

func TestAListingHasEachInstanceThatStaysOnce(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		var staying []catalog.Instance
		for n := range many {
			staying = append(staying, instance(2*n+2, true))
		}
		f.connect(0).register(staying...)
		passing, turn := f.connect(0), 0
		var listed []catalog.Instance
		timeslicetest.RequireTurns(t, many, func() {
			for _, claim := range f.nodes[0].Instances.Claims(anyClaim) {
				if claim.Instance.Port%2 == 0 {
					listed = append(listed, claim.Instance)
				}
			}
		}, func() {
			turn++
			passing.register(instance(turn*7919%many*2+1, true))
		})
		require.Equal(t, staying, listed)
	})
}

func TestStatisticsFollowSubscribersThatComeLagAndGo(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		node, provider := f.nodes[0], f.connect(0)
		expect := func(subscriptions, slow int) {
			t.Helper()
			wait(2 * time.Second)
			stats := node.Stats()
			require.Equal(t, [2]int{subscriptions, slow}, [2]int{stats.Subscriptions, stats.Slow})
		}
		first, second, tracker := f.connect(0).subscribe(), f.connect(0).subscribe(), node.Subscribers.Track(orders, auth.Client{})
		_, err := node.Subscribers.Poll(naming.Poll{Service: orders})
		require.NoError(t, err)
		expect(3, 1)
		first.setStalled(true)
		second.setStalled(true)
		provider.register(instance(1, true))
		expect(3, 3)
		tracker.Has(node.Instances.View(orders))
		first.Close(eviction.Closed)
		expect(2, 1)
		second.setStalled(false)
		wait(10 * time.Second)
		tracker.Close()
		expect(1, 0)
		second.setStalled(true)
		provider.register(instance(2, true))
		expect(1, 1)
	})
}

func TestClientsOfAllNodesAreKnownByVisibleServices(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		for node, name := range []string{"near", "far"} {
			for n, key := range []catalog.ServiceKey{orders, numbered(0)} {
				session := f.nodes[node].Open(auth.Client{ConnID: fmt.Sprint(name, n)}, push.Waiting(t.Context(), new(conn).push))
				defer session.Close(eviction.Closed)
				_, err := f.nodes[node].Subscribers.Subscribe(session, key, "", anyService)
				require.NoError(t, err)
			}
		}
		_, err := f.nodes[1].Subscribers.Poll(naming.Poll{Service: orders, Client: auth.Client{IP: "127.0.0.9"}})
		require.NoError(t, err)
		require.NoError(t, f.nodes[1].Instances.RegisterBeating(t.Context(), nobody, orders, instance(1, true)))
		require.NoError(t, f.nodes[1].Instances.RegisterPersistent(t.Context(), numbered(0), instance(2, false)))
		wait(time.Second)

		onlyOrders := func(key catalog.ServiceKey) bool { return key == orders }
		all := f.nodes[0].ClientIDs(t.Context(), anyService)
		require.Equal(t, []string{"127.0.0.1:1#true", "127.0.0.1:2#false", "far0", "far1", "near0", "near1"}, all)
		require.Equal(t, []string{"127.0.0.1:1#true", "far0", "near0"}, f.nodes[0].ClientIDs(t.Context(), onlyOrders))
		for i, id := range all {
			client, _ := f.nodes[0].Client(t.Context(), id, anyService)
			require.Equal(t, 1, len(client.Claims)+len(client.Persistent)+len(client.Subscriptions), id)
			_, found := f.nodes[0].Client(t.Context(), id, onlyOrders)
			require.Equal(t, i%2 == 0, found, id)
		}
	})
}

// A tappedNet hands over the functions that answer peers.
type tappedNet struct {
	peer.Net
	handlers map[string]peer.Handler
}

func (n tappedNet) Handle(method string, handle peer.Handler) {
	n.handlers[method] = handle
	n.Net.Handle(method, handle)
}

func TestRegistersPassWhileALargeTableIsSentAndTakenIn(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		net := tappedNet{f.network.Join(id(1)), map[string]peer.Handler{}}
		sender := f.start(net, durabletest.NewLog())
		f.nodes = append(f.nodes, sender)
		wait(time.Second)
		f.network.SetLink(id(0), id(1), false)
		c := f.connect(1)
		for n := range many {
			require.NoError(t, c.node.Instances.Register(c.Session, nobody, numbered(n), []catalog.Instance{instance(1, true)}))
		}
		timeslicetest.RequireTurns(t, many, func() {
			_, err := net.handlers["naming.pull"](t.Context(), "reader", []byte("[]"))
			require.NoError(t, err)
		}, c.registering())

		f.network.SetLink(id(0), id(1), true)
		passed := f.registersDuring(func() bool { return len(f.nodes[0].Instances.View(numbered(many-1)).Instances) == 0 })
		require.Greater(t, passed, many/512, "registers between the first and the last service of the news")
	})
}

func TestRegistersPassWhileATickRemovesMany(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		node, lost := f.nodes[0], f.connect(0)
		for n := range many / 10 {
			require.NoError(t, lost.node.Instances.Register(lost.Session, nobody, numbered(n), []catalog.Instance{instance(9, true)}))
		}
		lost.Close(eviction.Closed)
		wait(time.Second)
		// The address has a new process, so the guard gives up the old one's instances.
		require.NoError(t, f.nodes[0].Instances.Register(f.connect(0).Session, ephemeral.Publisher{Session: "new"}, orders, []catalog.Instance{instance(9, true)}))
		passed := f.registersDuring(func() bool { return len(node.Instances.ServicesAt("127.0.0.1")) > 2 })
		require.Greater(t, passed, many/512)
	})
}

// registersDuring waits for a change on the first node, and counts the registers
// that pass there, with one core, for as long as changes are under way.
func (f *fleet) registersDuring(underWay func() bool) (passed int) {
	changed, register := make(chan struct{}, 1), f.connect(0).registering()
	defer f.nodes[0].Instances.Watch(func(catalog.ServiceKey) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for <-changed; underWay() && passed < many; runtime.Gosched() {
		register()
		passed++
	}
	require.False(f.t, underWay())
	return passed
}
