package ops_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (s *stage) setSwitch(name naming.Switch, value string) {
	s.t.Helper()
	require.NoError(s.t, errOf(ops.SetSwitch.Do(s.t.Context(), s.nodes[0].Ops, auth.Caller{}, naming.SwitchChange{Switch: name, Value: value})))
}

func TestDrainWaitsForTheCacheTimeThatPollersWereTold(t *testing.T) {
	for _, lowered := range []bool{false, true} {
		onStage(t, 1, func(t *testing.T, s *stage) {
			leaving, _ := s.provider(s.nodes[0]), s.provider(s.nodes[0])
			s.setSwitch(naming.SwitchCacheTime, "120000")
			list, err := ops.Poll.Do(t.Context(), s.nodes[0].Ops, s.actor().caller, ops.Polling{ServiceKey: ordersKey})
			require.NoError(t, err)
			require.Equal(t, 2*time.Minute, list.CacheTime)
			if lowered {
				s.setSwitch(naming.SwitchCacheTime, "10000")
			}
			request := drainOf(leaving)
			request.Timeout = 3 * time.Minute
			result, took := s.drain(request)
			require.True(t, result.Proven)
			require.InDelta(t, 121+36, took.Seconds(), 1.5)
		})
	}
}

func TestDrainIsNotProvenWhilePushesAreOff(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		leaving, _ := s.provider(s.nodes[0]), s.provider(s.nodes[0])
		s.subscribe(s.nodes[0], s.actor())
		s.setSwitch(naming.SwitchPushes, "false")
		result, _ := s.drain(drainOf(leaving))
		require.Len(t, result.Behind, 1)
		require.Contains(t, result.Behind[0].Why.Text, "switched off")
	})
}

func TestMissedBeatsAreOverlookedForAWhileWithoutHealthChecks(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		n := s.nodes[0]
		s.setSwitch(naming.SwitchChecks, "false")
		cutOff(true, s.beaters(n, 10)[0])
		time.Sleep(170 * time.Second)
		require.Equal(t, 10, n.listed())
		for _, i := range n.service.Instances.View(ordersKey).Instances {
			require.True(t, i.Healthy)
		}
		time.Sleep(2 * time.Minute)
		require.Equal(t, 9, n.listed())
	})
}
