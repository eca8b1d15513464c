package ops_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func drainOf(a *actor) drain.Request {
	return drain.Request{Target: naming.Target{Address: a.addr.IP}, Timeout: time.Minute}
}

func draining(r drain.Request) ops.Draining {
	return ops.Draining{
		Target: r.Target, Force: ops.OptionalBool{Value: r.Force, Given: true},
		Timeout: ops.Duration{Duration: r.Timeout}, Settle: ops.Duration{Duration: r.Settle}, Lasts: ops.Duration{Duration: r.Lasts},
	}
}

// drain drains through the first node, and says how long that took.
func (s *stage) drain(r drain.Request) (drain.Verdict, time.Duration) {
	s.t.Helper()
	start := time.Now()
	result, err := ops.Drain.Do(s.t.Context(), s.nodes[0].Ops, auth.Caller{}, draining(r))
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

		_, err := ops.Undrain.Do(t.Context(), s.nodes[2].Ops, auth.Caller{}, request.Target)
		require.NoError(t, err)
		time.Sleep(time.Second)
		require.EqualValues(t, 2, consumers[0].listed.Load())
		_, err = ops.Undrain.Do(t.Context(), s.nodes[2].Ops, auth.Caller{}, request.Target)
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
		require.Equal(t, []drain.Laggard{
			{Service: ordersKey, Node: "n3:8848", Why: message.New("drain.node-down")},
			{Service: ordersKey, Node: "n2:8848", Client: stuck.caller.Client, Why: message.New("drain.no-ack", time.Minute)},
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
		_, err := ops.Drain.Do(t.Context(), s.nodes[0].Ops, auth.Caller{}, draining(request))
		require.ErrorIs(t, err, drain.ErrLastInstance)
		require.Equal(t, 1, s.nodes[0].listed())

		request.Force = true
		result, took := s.drain(request)
		require.True(t, result.Proven)
		require.InDelta(t, 36, took.Seconds(), 0.5)
		require.Len(t, result.Caveats, 2)
		require.Contains(t, result.Caveats[0].Text, "namingPushEmptyProtection")
		require.Contains(t, result.Caveats[1].Text, "no healthy instance left")
	})
}

func TestDrainsThroughSeveralNodesAtOnceLeaveAnInstance(t *testing.T) {
	onStage(t, 3, func(t *testing.T, s *stage) {
		providers := []*actor{s.provider(s.nodes[0]), s.provider(s.nodes[1]), s.provider(s.nodes[2])}
		var drains sync.WaitGroup
		for i, n := range s.nodes {
			drains.Go(func() {
				if _, err := ops.Drain.Do(t.Context(), n.Ops, auth.Caller{}, draining(drainOf(providers[i]))); err != nil {
					assert.ErrorIs(t, err, drain.ErrLastInstance)
				}
			})
		}
		drains.Wait()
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
