package ops_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/push"
)

// A confirmer is a subscriber of orders that confirms when the test says so.
type confirmer struct {
	*actor
	t *testing.T
	// millis is that of its latest list.
	millis, pushes atomic.Int64
}

func (s *stage) confirmer(n *stageNode, a *actor) *confirmer {
	c := &confirmer{actor: s.connect(n, a), t: s.t}
	a.session = n.OpenSession(a.caller.Client, push.Waiting(s.t.Context(), func(_ context.Context, list naming.List) error {
		c.millis.Store(list.Millis)
		c.pushes.Add(1)
		return nil
	}))
	s.t.Cleanup(func() { a.session.Close(eviction.Closed) })
	_, err := ops.Subscribe.Do(s.t.Context(), n.Ops, a.caller, ops.SessionQuery{ServiceKey: ordersKey, Session: a.session})
	require.NoError(s.t, err)
	c.confirm()
	return c
}

func (c *confirmer) confirm(calling ...catalog.Addr) {
	synctest.Wait()
	c.send(naming.Confirmation{Millis: c.millis.Load(), Calling: calling})
}

func (c *confirmer) send(confirmation naming.Confirmation) {
	confirmation.Service = ordersKey
	_, err := ops.Confirm.Do(c.t.Context(), c.node.Ops, c.caller, ops.SessionConfirmation{Confirmation: confirmation, Session: c.session})
	assert.NoError(c.t, err)
}

func (s *stage) progress(r drain.Request) drain.Progress {
	progress, err := ops.DrainProgress.Do(s.t.Context(), s.nodes[0].Ops, auth.Caller{}, r.Target)
	require.NoError(s.t, err)
	return progress
}

func TestAConfirmationEndsTheWaitOnceTheCallsHaveEnded(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		s.provider(s.nodes[0])
		leaving := s.provider(s.nodes[0])
		request, caller := drainOf(leaving), s.confirmer(s.nodes[1], s.actorWith(javaSDK))
		result, took := s.drainDuring(request, func() {
			time.Sleep(time.Second)
			assert.Equal(t, "drain.unconfirmed", s.progress(request).Behind[0].Why.Code, "what it confirmed was an earlier list")
			caller.confirm(leaving.addr)
			time.Sleep(49 * time.Second)
			assert.Equal(t, "drain.calling", s.progress(request).Behind[0].Why.Code, "no time ends a call")
			caller.confirm()
		})
		require.True(t, result.Proven)
		require.InDelta(t, 50.5, took.Seconds(), 0.6)
		require.Empty(t, result.WaitedOut)
		require.Equal(t, 1, result.Acknowledged)

		s.provider(s.nodes[0])
		require.True(t, s.provenEverywhere(request), "a later list does not undo it")
	})
}

func TestAConfirmationCountsOnlyForItsOwnConnection(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		request, caller := s.leaving(), s.confirmer(s.nodes[1], s.actorWith(javaSDK))
		twin := s.subscribe(s.nodes[1], &actor{caller: caller.caller})
		result, took := s.drainDuring(request, func() {
			time.Sleep(time.Second)
			caller.confirm()
		})
		require.InDelta(t, 36, took.Seconds(), 0.5)
		require.Equal(t, []auth.Client{twin.caller.Client}, result.WaitedOut)
	})
}

func TestACallerThatHasStoppedIsNotWaitedFor(t *testing.T) {
	for stopped, want := range map[bool]float64{true: 0, false: 35} {
		onStage(t, 2, func(t *testing.T, s *stage) {
			request, caller := s.leaving(), s.confirmer(s.nodes[1], s.actorWith(javaSDK))
			caller.send(naming.Confirmation{Millis: caller.millis.Load(), Stopped: stopped})
			caller.session.Close(eviction.Closed)
			result, took := s.drain(request)
			require.True(t, result.Proven)
			require.InDelta(t, want, took.Seconds(), 0.5)
		})
	}
}

func TestACallerThatFellBackToAnOlderListIsSentTheLatest(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		s.provider(s.nodes[0])
		caller := s.confirmer(s.nodes[0], s.actorWith(javaSDK))
		before := caller.pushes.Load()
		caller.send(naming.Confirmation{Millis: caller.millis.Load() - 1})
		synctest.Wait()
		require.Equal(t, before+1, caller.pushes.Load())
	})
}

func TestAProviderThatHasDeregisteredGetsTheVerdict(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		last, caller := s.provider(s.nodes[0]), s.confirmer(s.nodes[1], s.actorWith(javaSDK))
		await := func(service string, timeout time.Duration) drain.Verdict {
			in := ops.Departure{Service: service, IP: last.addr.IP, Port: last.addr.Port, Timeout: ops.Duration{Duration: timeout}}
			start := time.Now()
			verdict, err := ops.AwaitDeparture.Do(t.Context(), s.nodes[1].Ops, last.caller, in)
			require.NoError(t, err)
			require.LessOrEqual(t, time.Since(start), timeout+100*time.Millisecond)
			return verdict
		}
		listed := await("", 0)
		require.False(t, listed.Proven)
		require.Equal(t, []naming.Pair{{Service: ordersKey, Addr: last.addr}}, listed.Drained)

		_, err := ops.DeregisterInSession.Do(t.Context(), last.node.Ops, last.caller, ops.SessionDeregistration{ServiceKey: ordersKey, Session: last.session, Addr: last.addr})
		require.NoError(t, err)
		require.False(t, await("orders", 5*time.Second).Proven)
		caller.confirm()
		require.True(t, await("orders", time.Second).Proven)

		s.register(s.connect(s.nodes[1], last), ordersKey)
		require.Equal(t, 1, s.nodes[1].listed(), "the next process on the address")
	})
}
