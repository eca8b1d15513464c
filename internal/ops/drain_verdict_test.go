package ops_test

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/push"
)

const (
	javaSDK  = "Nacos-Java-Client:v3.0.3"
	goSDK    = "Nacos-Go-Client:v2.2.7"
	ourGoSDK = "Rollcall-Go-Client:v1"
)

func (s *stage) actorWith(agent string) *actor {
	a := s.actor()
	a.caller.Agent = agent
	return a
}

// leaving registers two providers and returns the request that drains one.
func (s *stage) leaving() drain.Request {
	s.provider(s.nodes[0])
	return drainOf(s.provider(s.nodes[0]))
}

// drainDuring drains while meanwhile runs.
func (s *stage) drainDuring(r drain.Request, meanwhile func()) (result drain.Verdict, took time.Duration) {
	var draining sync.WaitGroup
	draining.Go(func() { result, took = s.drain(r) })
	meanwhile()
	draining.Wait()
	return result, took
}

// provenEverywhere is the verdict that the console shows, which all nodes must share.
func (s *stage) provenEverywhere(r drain.Request) bool {
	s.t.Helper()
	verdicts := map[bool]bool{}
	for _, n := range s.nodes {
		progress, err := ops.DrainProgress.Do(s.t.Context(), n.Ops, auth.Caller{}, r.Target)
		require.NoError(s.t, err)
		verdicts[progress.Proven] = true
	}
	require.Len(s.t, verdicts, 1)
	return verdicts[true]
}

func TestDrainWaitsOutTheCopyThatAFrameworkMayKeep(t *testing.T) {
	for _, c := range []struct {
		agent           string
		timeout, settle time.Duration
		want            float64
	}{
		{javaSDK, time.Minute, 0, 36},
		{goSDK, time.Minute, 0, 36},
		{ourGoSDK, time.Minute, 0, 0},
		{javaSDK, 5 * time.Second, 0, 36},
		{javaSDK, 25 * time.Second, 35 * time.Second, 36},
		{javaSDK, time.Minute, 90 * time.Second, 90},
		{ourGoSDK, time.Minute, 35 * time.Second, 35},
	} {
		onStage(t, 2, func(t *testing.T, s *stage) {
			request, consumer := s.leaving(), s.subscribe(s.nodes[1], s.actorWith(c.agent))
			request.Timeout, request.Settle = c.timeout, c.settle
			result, took := s.drain(request)
			require.True(t, result.Proven)
			require.InDelta(t, c.want, took.Seconds(), 0.5, "%+v", c)
			if c.agent != ourGoSDK {
				require.Equal(t, []auth.Client{consumer.caller.Client}, result.WaitedOut)
			}
		})
	}
}

func TestEveryNodeWaitsForTheSettleThatWasAskedFor(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		request := s.leaving()
		s.subscribe(s.nodes[1], s.actorWith(javaSDK))
		request.Settle = 2 * time.Minute
		result, _ := s.drainDuring(request, func() {
			time.Sleep(110 * time.Second)
			assert.False(t, s.provenEverywhere(request))
		})
		require.True(t, result.Proven)
		require.True(t, s.provenEverywhere(request))
	})
}

func TestACallerThatStartsAfterTheTimeoutGetsTimeToAcknowledge(t *testing.T) {
	for acknowledges, want := range map[bool]float64{true: 120, false: 80} {
		onStage(t, 2, func(t *testing.T, s *stage) {
			request, starting := s.leaving(), s.actorWith(javaSDK)
			request.Settle = 2 * time.Minute
			result, took := s.drainDuring(request, func() {
				time.Sleep(70 * time.Second)
				cutOff(true, starting)
				s.subscribe(s.nodes[1], starting)
				time.Sleep(2 * time.Second)
				cutOff(!acknowledges, starting)
			})
			require.Equal(t, acknowledges, result.Proven)
			require.InDelta(t, want, took.Seconds(), 1)
		})
	}
}

func TestStopHooksDoNotWaitForEachOthersWrites(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		first, second := s.leaving(), s.leaving()
		first.Force, second.Force = true, true
		s.nodes[0].log.stalled.Store(true)
		var tookSecond time.Duration
		_, tookFirst := s.drainDuring(first, func() { _, tookSecond = s.drain(second) })
		require.Positive(t, tookFirst)
		require.Equal(t, tookFirst, tookSecond)
	})
}

func TestTheWaitRunsFromTheAckWhateverChangesLater(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		request, slow := s.leaving(), s.subscribe(s.nodes[1], s.actorWith(javaSDK))
		cutOff(true, slow)
		result, took := s.drainDuring(request, func() {
			time.Sleep(4 * time.Second)
			cutOff(false, slow) // The push is repeated at 6 s.
			for range 7 {
				time.Sleep(5 * time.Second)
				s.provider(s.nodes[0])
				s.subscribe(s.nodes[0], s.actorWith(javaSDK))
				assert.False(t, s.provenEverywhere(request))
			}
		})
		require.True(t, result.Proven)
		require.InDelta(t, 6+36, took.Seconds(), 0.5)
		s.provider(s.nodes[0])
		require.True(t, s.provenEverywhere(request))

		_, err := ops.Undrain.Do(t.Context(), s.nodes[0].Ops, auth.Caller{}, request.Target)
		require.NoError(t, err)
		time.Sleep(time.Second)
		_, took = s.drain(request)
		require.InDelta(t, 36, took.Seconds(), 0.5, "callers had it again")
	})
}

func TestAFrozenSubscriberIsUnknownOnEveryNodeUntilItIsBack(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		request, frozen := s.leaving(), s.subscribe(s.nodes[0], s.actorWith(javaSDK))
		time.Sleep(time.Second)
		s.subscribe(s.nodes[1], &actor{caller: frozen.caller}) // A second process of that application on that host.
		cutOff(true, frozen)
		result, took := s.drainDuring(request, func() {
			time.Sleep(23 * time.Second)
			frozen.session.Close(eviction.Mute)
		})
		require.False(t, result.Proven)
		require.Equal(t, request.Timeout, took)
		require.Len(t, result.Behind, 1)
		require.Contains(t, result.Behind[0].Why.Text, "unknown")
		require.False(t, s.provenEverywhere(request))

		time.Sleep(10 * time.Minute)
		result, _ = s.drain(request)
		require.False(t, result.Proven, "asking again proves nothing")

		cutOff(false, frozen)
		s.subscribe(s.nodes[1], frozen)
		result, took = s.drain(request)
		require.True(t, result.Proven)
		require.InDelta(t, 36, took.Seconds(), 0.5)
	})
}

func TestASubscriberThatWasCutOffEarlierIsUnknownForAWhile(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		request, lost := s.leaving(), s.subscribe(s.nodes[1], s.actorWith(javaSDK))
		cutOff(true, lost)
		time.Sleep(25 * time.Second)
		lost.session.Close(eviction.Mute)
		time.Sleep(5 * time.Minute)
		result, _ := s.drain(request)
		require.False(t, result.Proven)
		require.Equal(t, lost.caller.Client, result.Behind[0].Client)

		result, _ = s.drain(drainOf(s.provider(s.nodes[0])))
		require.True(t, result.Proven, "it never had this one")
		time.Sleep(10 * time.Minute)
		result, _ = s.drain(request)
		require.True(t, result.Proven)
	})
}

func TestASubscriberThatMovedBeforeItWasMissedIsNotWaitedFor(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		request, old := s.leaving(), s.subscribe(s.nodes[1], s.actorWith(ourGoSDK))
		time.Sleep(time.Minute)
		cutOff(true, old)
		time.Sleep(8 * time.Second)
		s.subscribe(s.nodes[0], &actor{caller: old.caller})
		time.Sleep(17 * time.Second)
		old.session.Close(eviction.Mute)
		result, took := s.drain(request)
		require.True(t, result.Proven)
		require.Less(t, took, time.Second)
	})
}

func TestDrainWaitsForASubscriberBetweenTwoConnections(t *testing.T) {
	for returns, want := range map[bool]float64{true: 8 + 36, false: 35} {
		onStage(t, 2, func(t *testing.T, s *stage) {
			request, consumer := s.leaving(), s.subscribe(s.nodes[0], s.actorWith(javaSDK))
			consumer.session.Close(eviction.Closed)
			result, took := s.drainDuring(request, func() {
				if time.Sleep(8 * time.Second); returns {
					s.subscribe(s.nodes[1], consumer)
				}
			})
			require.True(t, result.Proven)
			require.InDelta(t, want, took.Seconds(), 0.5)
		})
	}
}

func TestASubscriberThatIgnoresAnEmptyListIsUnknownUntilItGetsAnother(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		request := drainOf(s.provider(s.nodes[0]))
		s.subscribe(s.nodes[0], s.actorWith(goSDK))
		request.Force = true
		result, _ := s.drain(request)
		require.False(t, result.Proven)
		require.Contains(t, result.Behind[0].Why.Text, "ignores an empty list")

		s.provider(s.nodes[0])
		result, took := s.drain(request)
		require.True(t, result.Proven)
		require.InDelta(t, 36, took.Seconds(), 0.5)
	})
}

func TestAPollersListAndItsFrameworksCopyAddUp(t *testing.T) {
	for _, c := range []struct {
		every   time.Duration
		udpPort int
		want    float64
	}{{5 * time.Second, 0, 11 + 36}, {10 * time.Second, 9, 21 + 36}, {30 * time.Second, 0, 29 + 36}} {
		onStage(t, 2, func(t *testing.T, s *stage) {
			request, poller, poll := s.leaving(), s.actor(), ops.Polling{ServiceKey: ordersKey, UDPPort: c.udpPort}
			if c.udpPort != 0 {
				poll.Sink = push.Waiting(t.Context(), func(context.Context, naming.List) error { return context.DeadlineExceeded })
			}
			polls := 0
			s.spawn(func(ctx context.Context) {
				clock.Every(ctx, c.every, func() {
					polls++
					_, err := ops.Poll.Do(ctx, s.nodes[polls/3%2].Ops, poller.caller, poll)
					assert.NoError(t, err)
				})
			})
			time.Sleep(61 * time.Second)
			result, took := s.drain(request)
			require.True(t, result.Proven)
			require.Equal(t, 1, result.Polling)
			require.InDelta(t, c.want, took.Seconds(), 0.5)
		})
	}
}

func TestDrainWaitsOutAnAnswerFromDNS(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		request := s.leaving()
		s.nodes[1].service.Subscribers.Resolved(ordersKey)
		result, took := s.drain(request)
		require.True(t, result.Proven)
		require.InDelta(t, 36, took.Seconds(), 0.5)
		require.Contains(t, result.Caveats[0].Text, "DNS")
	})
}

func TestDrainWaitsForCallersBehindABridge(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		s.register(s.connect(s.nodes[1], s.actor()), drain.BridgeService())
		result, took := s.drain(s.leaving())
		require.True(t, result.Proven)
		require.InDelta(t, 60, took.Seconds(), 0.5)
		require.Contains(t, result.Caveats[0].Text, "Nacos")
	})
}

type upgradableNet struct {
	peer.Net
	notUpgraded *atomic.Bool
}

func (n upgradableNet) Handle(method string, handle peer.Handler) {
	n.Net.Handle(method, func(ctx context.Context, from peer.ID, request []byte) ([]byte, error) {
		if n.notUpgraded.Load() {
			request = bytes.ReplaceAll(request, []byte(`"holdings":`), []byte(`"unknown":`))
		}
		return handle(ctx, from, request)
	})
}

func TestDrainJudgesTheSubscribersOfANodeThatIsYetToBeUpgraded(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		old, poller := s.nodes[1], s.actor()
		old.notUpgraded.Store(true)
		request, consumer := s.leaving(), s.subscribe(old, s.actorWith(javaSDK))
		s.spawn(func(ctx context.Context) {
			clock.Every(ctx, 5*time.Second, func() {
				_, err := ops.Poll.Do(ctx, old.Ops, poller.caller, ops.Polling{ServiceKey: ordersKey})
				assert.NoError(t, err)
			})
		})
		time.Sleep(11 * time.Second)
		result, took := s.drain(request)
		require.True(t, result.Proven)
		require.InDelta(t, 11+36, took.Seconds(), 0.5)

		request = drainOf(s.provider(s.nodes[0]))
		cutOff(true, consumer)
		consumer.session.Close(eviction.Mute)
		result, _ = s.drain(request)
		require.False(t, result.Proven)
		require.Equal(t, consumer.addr.IP, result.Behind[0].Client.IP)
	})
}
