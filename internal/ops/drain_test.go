package ops_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func drainOf(a *actor) ops.DrainRequest {
	return ops.DrainRequest{Target: ops.Target{Address: a.addr.IP}, Timeout: time.Minute}
}

// drain drains through the first node, and says how long that took.
func (s *stage) drain(r ops.DrainRequest) (ops.DrainResult, time.Duration) {
	s.t.Helper()
	start := time.Now()
	result, err := s.nodes[0].Drains.Drain(s.t.Context(), auth.Caller{}, r)
	require.NoError(s.t, err)
	return result, time.Since(start)
}

func TestDrainIsProvenByEverySubscriberAndHasAnInverse(t *testing.T) {
	onStage(t, 3, func(t *testing.T, s *stage) {
		leaving, staying := s.provider(s.nodes[1]), s.provider(s.nodes[1])
		s.register(leaving, catalog.ServiceKey{Namespace: "dev", Name: "cart"})
		s.register(staying, catalog.ServiceKey{Namespace: "dev", Name: "cart"})
		consumers := []*actor{s.subscribe(s.nodes[0], s.actor()), s.subscribe(s.nodes[2], s.actor())}
		request := drainOf(leaving)
		request.Settle = 35 * time.Second
		result, took := s.drain(request)
		require.True(t, result.Proven)
		require.Len(t, result.Drained, 2)
		require.Equal(t, 2, result.Acknowledged)
		require.Empty(t, result.Caveats)
		require.InDelta(t, 36, took.Seconds(), 0.5, "settle is no further wait")
		for _, consumer := range consumers {
			require.EqualValues(t, 1, consumer.listed.Load())
		}

		leaving.session.Close(eviction.Closed)
		time.Sleep(3 * time.Second)
		s.register(s.connect(s.nodes[2], leaving), ordersKey)
		time.Sleep(90 * time.Second)
		require.EqualValues(t, 1, consumers[0].listed.Load(), "a reconnect does not end a drain")

		_, err := s.nodes[2].Drains.Undrain(t.Context(), auth.Caller{}, request.Target)
		require.NoError(t, err)
		time.Sleep(time.Second)
		require.EqualValues(t, 2, consumers[0].listed.Load())
		_, err = s.nodes[2].Drains.Undrain(t.Context(), auth.Caller{}, request.Target)
		require.ErrorContains(t, err, "nothing is drained")
	})
}

func TestDrainNamesWhoIsBehind(t *testing.T) {
	onStage(t, 3, func(t *testing.T, s *stage) {
		leaving, _ := s.provider(s.nodes[0]), s.provider(s.nodes[0])
		stuck, _ := s.subscribe(s.nodes[1], s.actor()), s.subscribe(s.nodes[1], s.actor())
		cutOff(true, stuck)
		s.network.SetLink("n1", "n3", false)
		result, took := s.drain(drainOf(leaving))
		require.False(t, result.Proven)
		require.Equal(t, time.Minute, took)
		require.Equal(t, []ops.Laggard{
			{Service: ordersKey, Node: "n3:8848", Why: "the node does not answer, so its subscribers are unknown"},
			{Service: ordersKey, Node: "n2:8848", Client: stuck.caller.Client, Why: "has acknowledged no push for 1m0s"},
		}, result.Behind)
		require.Equal(t, 1, s.nodes[0].listed(), "it stays drained")
	})
}

func TestDrainCountsAPushThatMayHaveArrived(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		s.provider(s.nodes[0])
		stuck := s.subscribe(s.nodes[0], s.actor())
		cutOff(true, stuck)
		request := drainOf(s.provider(s.nodes[0]))
		request.Timeout = time.Second
		result, _ := s.drain(request)
		require.False(t, result.Proven)
	})
}

func TestTheLastInstanceTakesForceAndComesWithAWarning(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		request := drainOf(s.provider(s.nodes[0]))
		s.subscribe(s.nodes[0], s.actorWith(javaSDK))
		_, err := s.nodes[0].Drains.Drain(t.Context(), auth.Caller{}, request)
		require.ErrorIs(t, err, ops.ErrLastInstance)
		require.Equal(t, 1, s.nodes[0].listed())

		request.Force = true
		result, took := s.drain(request)
		require.True(t, result.Proven)
		require.InDelta(t, 36, took.Seconds(), 0.5)
		require.Len(t, result.Caveats, 2)
		require.Contains(t, result.Caveats[0], "namingPushEmptyProtection")
		require.Contains(t, result.Caveats[1], "no healthy instance left")
	})
}

func TestDrainsThroughSeveralNodesAtOnceLeaveAnInstance(t *testing.T) {
	onStage(t, 3, func(t *testing.T, s *stage) {
		providers := []*actor{s.provider(s.nodes[0]), s.provider(s.nodes[1]), s.provider(s.nodes[2])}
		var draining sync.WaitGroup
		for i, n := range s.nodes {
			draining.Go(func() {
				if _, err := n.Drains.Drain(t.Context(), auth.Caller{}, drainOf(providers[i])); err != nil {
					assert.ErrorIs(t, err, ops.ErrLastInstance)
				}
			})
		}
		draining.Wait()
		require.Positive(t, s.nodes[0].listed())
	})
}

func TestADrainExpires(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		leaving, _ := s.provider(s.nodes[0]), s.provider(s.nodes[0])
		request := drainOf(leaving)
		request.Lasts = 3 * time.Minute
		s.drain(request)
		time.Sleep(2 * time.Minute)
		require.Equal(t, 1, s.nodes[0].listed())
		time.Sleep(2 * time.Minute)
		require.Equal(t, 2, s.nodes[0].listed())
	})
}
