package ops_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/diagnosis"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// blames checks that explain gives this one cause for orders, and no other.
func (s *stage) blames(cause diagnosis.Cause) diagnosis.Finding {
	s.t.Helper()
	findings := s.explain(ordersTarget).Findings
	require.Len(s.t, findings, 1)
	require.Equal(s.t, cause, findings[0].Cause, "%+v", findings[0])
	return findings[0]
}

func TestExplainGivesTheThreeFacts(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		n1, n2 := s.nodes[0], s.nodes[1]
		s.beaters(n1, 1)
		s.subscribe(n1, s.actor())
		poller := s.actor()
		_, err := ops.Poll.Do(t.Context(), n2.Ops, poller.caller, ops.Polling{ServiceKey: ordersKey})
		require.NoError(t, err)
		provider := s.provider(n2)
		time.Sleep(2 * time.Second)

		report := s.explain(ordersTarget).Services[0]
		require.True(t, report.Agree)
		require.Equal(t, "last beat 2s ago", report.Instances[0].Evidence.Text)
		require.Equal(t, "connection open, last heard 2s ago", report.Instances[1].Evidence.Text)
		require.Equal(t, provider.caller.App, report.Instances[1].By.App)
		require.Equal(t, "n2:8848", report.Instances[1].Node)
		require.Equal(t, inspect.SubscriberCurrent, report.Subscribers[0].State)
		require.Equal(t, inspect.SubscriberPolls, report.Subscribers[1].State)
		require.Equal(t, "was given an older list 2s ago", report.Subscribers[1].Detail.Text)
		s.blames(diagnosis.Unknown)

		byAddress := s.explain(naming.Target{Address: provider.addr.IP})
		require.Equal(t, report.Instances[1:], byAddress.Services[0].Instances)
		require.Len(t, byAddress.Timeline.Events, 1)
	})
}

func TestExplainBlamesAClientThatPausesAndThenFlaps(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		pausing := s.beaters(s.nodes[0], 4)[0]
		for _, cause := range []diagnosis.Cause{diagnosis.ClientPaused, diagnosis.ClientFlapping, diagnosis.ClientFlapping} {
			cutOff(true, pausing)
			time.Sleep(40 * time.Second)
			require.Equal(t, 3, s.nodes[0].listed())
			cutOff(false, pausing)
			time.Sleep(2 * time.Minute)
			require.Equal(t, 4, s.nodes[0].listed())
			require.Equal(t, []message.Message{{Text: pausing.addr.String()}}, s.blames(cause).Subjects)
		}
	})
}

func TestExplainTellsALoneSilenceApartByWhatItsPortAnsweredThen(t *testing.T) {
	for then, cause := range map[eviction.Answer]diagnosis.Cause{
		eviction.Responded:   diagnosis.BeatsStopped,
		eviction.Accepted:    diagnosis.ProcessFrozen,
		eviction.Refused:     diagnosis.ProcessDied,
		eviction.NoAnswer:    diagnosis.HostLost,
		eviction.Intercepted: diagnosis.Unknown,
		eviction.Unknown:     diagnosis.Unknown,
	} {
		onStage(t, 1, func(t *testing.T, s *stage) {
			silent := s.responding(s.beaters(s.nodes[0], 3))[0]
			cutOff(true, silent)
			s.ports.Store(silent.addr, then)
			time.Sleep(time.Minute)
			for _, now := range []eviction.Answer{eviction.Responded, eviction.Refused, eviction.NoAnswer} {
				s.ports.Store(silent.addr, now)
				finding := s.blames(cause)
				require.Contains(t, finding.Summary.Text, silent.addr.String())
				require.Equal(t, timeline.Removed, finding.Evidence[len(finding.Evidence)-1].Kind)
				require.Equal(t, []diagnosis.Port{{Address: silent.addr.String(), Probe: now}}, finding.Now)
			}
		})
	}
}

// responding makes the actors' servers respond to probes, and waits until the guard knows.
func (s *stage) responding(actors []*actor) []*actor {
	for _, a := range actors {
		s.ports.Store(a.addr, eviction.Responded)
	}
	time.Sleep(6 * time.Second)
	return actors
}

func TestExplainDoesNotCallDeadHostsTheNetwork(t *testing.T) {
	for name, c := range map[string]struct{ bystanders, newcomers int }{"replaced": {0, 2}, "while the cluster is heard": {6, 0}} {
		t.Run(name, func(t *testing.T) {
			onStage(t, 1, func(t *testing.T, s *stage) {
				n := s.nodes[0]
				for range c.bystanders {
					s.register(s.connect(n, s.actor()), catalog.ServiceKey{Name: "cart"})
				}
				dead := s.responding(s.beaters(n, 5))
				cutOff(true, dead...)
				for _, a := range dead {
					s.ports.Store(a.addr, eviction.NoAnswer)
				}
				time.Sleep(20 * time.Second)
				s.responding(s.beaters(n, c.newcomers))
				time.Sleep(time.Minute)
				require.Len(t, s.blames(diagnosis.HostLost).Subjects, 5)
			})
		})
	}
}

func TestExplainBlamesTheWayToTheRegistryForAFirewall(t *testing.T) {
	for probes, shown := range map[eviction.Answer]eviction.Answer{eviction.Responded: eviction.Responded, eviction.NoAnswer: eviction.Inconclusive} {
		onStage(t, 2, func(t *testing.T, s *stage) {
			providers, consumer := s.beaters(s.nodes[0], 6), s.subscribe(s.nodes[1], s.actor())
			for _, p := range providers {
				s.ports.Store(p.addr, probes)
			}
			cutOff(true, providers...)
			time.Sleep(5 * time.Minute)
			require.EqualValues(t, 6, consumer.listed.Load())
			alerts := 0
			for _, n := range s.nodes {
				alerts += n.service.Stats().Common
			}
			require.Equal(t, 6, alerts)
			require.Len(t, s.blames(diagnosis.Network).Subjects, 6)
			instance := s.explain(ordersTarget).Services[0].Instances[0]
			require.True(t, instance.Held)
			require.Contains(t, instance.Evidence.Text, "probe: "+string(shown))

			cutOff(false, providers...)
			time.Sleep(time.Minute)
			s.blames(diagnosis.Network)
		})
	}
}

func TestExplainBlamesTheSameForAnInstanceAsForItsService(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		n := s.nodes[0]
		for range 200 { // The loss is no crowd in the registry, but is one in its service.
			s.register(s.connect(n, s.actor()), catalog.ServiceKey{Name: "cart"})
		}
		lost := s.responding(s.beaters(n, 8))
		cutOff(true, lost...)
		time.Sleep(time.Minute)
		s.blames(diagnosis.Network)
		for _, target := range []naming.Target{{Address: lost[0].addr.IP}, {Service: ordersKey.Name, Address: lost[0].addr.String()}} {
			findings := s.explain(target).Findings
			require.Len(t, findings, 1)
			require.Equal(t, diagnosis.Network, findings[0].Cause)
		}
	})
}

func TestExplainBlamesALoadBalancerResetAlsoForAServiceOfOne(t *testing.T) {
	onStage(t, 1, func(_ *testing.T, s *stage) {
		n, providers := s.nodes[0], map[*actor]catalog.ServiceKey{}
		for _, name := range []string{"orders", "cart", "pay"} {
			key := catalog.ServiceKey{Name: name}
			providers[s.register(s.connect(n, s.actor()), key)] = key
		}
		for p := range providers {
			p.session.Close(eviction.Closed)
		}
		time.Sleep(3 * time.Second)
		for p, key := range providers {
			s.register(s.connect(n, p), key)
		}
		time.Sleep(time.Minute)
		s.blames(diagnosis.Network)
	})
}

func TestExplainDoesNotBlameTheNetworkForManyDeaths(t *testing.T) {
	for port, cause := range map[eviction.Answer]diagnosis.Cause{eviction.Refused: diagnosis.ProcessDied, eviction.NoAnswer: diagnosis.HostLost} {
		onStage(t, 1, func(t *testing.T, s *stage) {
			for _, p := range []*actor{s.provider(s.nodes[0]), s.provider(s.nodes[0]), s.provider(s.nodes[0])} {
				s.ports.Store(p.addr, port)
				p.session.Close(eviction.Closed)
			}
			time.Sleep(3 * time.Minute)
			x := s.explain(ordersTarget)
			require.True(t, x.Known)
			require.False(t, x.Services[0].Exists, "the service is gone, and is explained all the same")
			require.Len(t, s.blames(cause).Subjects, 3)
		})
	}
}

func TestExplainBlamesAPausedNode(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		n := s.nodes[0]
		providers, impatient := s.beaters(n, 20), s.provider(n)
		cutOff(true, append(providers, impatient)...)
		n.halt()
		time.Sleep(45 * time.Second)
		s.run(n)
		cutOff(false, append(providers, impatient)...)
		impatient.session.Close(eviction.Closed)
		time.Sleep(3 * time.Second)
		s.register(s.connect(n, impatient), ordersKey)
		time.Sleep(time.Minute)

		require.Equal(t, 21, n.listed())
		finding := s.blames(diagnosis.NodePaused)
		require.Equal(t, []message.Message{{Text: "n1:8848"}}, finding.Subjects)
		require.Contains(t, finding.Evidence[0].Text, "did not run for 45")
	})
}

func TestExplainBlamesAPartitionBetweenNodes(t *testing.T) {
	onStage(t, 3, func(t *testing.T, s *stage) {
		s.provider(s.nodes[0])
		s.provider(s.nodes[2])
		s.network.SetLink("n2", "n3", false)
		time.Sleep(20 * time.Second)
		require.Contains(t, s.blames(diagnosis.Partition).Summary.Text, "n2:8848 does not hear n3:8848")

		// Without a path to it, a node that is cut off looks like one that is down.
		s.network.SetLink("n1", "n3", false)
		time.Sleep(20 * time.Second)
		require.Equal(t, []message.Message{{Text: "n3:8848"}}, s.blames(diagnosis.NodeUnreachable).Subjects)
	})
}

func TestExplainRecognisesADeployment(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		for _, old := range []*actor{s.provider(s.nodes[0]), s.provider(s.nodes[0]), s.provider(s.nodes[0])} {
			s.provider(s.nodes[0])
			_, err := ops.DeregisterInSession.Do(t.Context(), old.node.Ops, old.caller, ops.SessionDeregistration{ServiceKey: ordersKey, Session: old.session, Addr: old.addr})
			require.NoError(t, err)
			old.session.Close(eviction.Closed)
			time.Sleep(2 * time.Second)
		}
		require.Len(t, s.blames(diagnosis.Deployment).Subjects, 3)
	})
}

func TestExplainShowsACutOffConsumerLaggingThenGone(t *testing.T) {
	onStage(t, 2, func(t *testing.T, s *stage) {
		s.provider(s.nodes[0])
		consumer := s.subscribe(s.nodes[1], s.actor())
		cutOff(true, consumer)
		s.provider(s.nodes[0])
		time.Sleep(20 * time.Second)
		lagging := s.explain(ordersTarget).Services[0].Subscribers[0]
		require.Equal(t, inspect.SubscriberLagging, lagging.State)
		require.Equal(t, "has acknowledged no push for 20s", lagging.Detail.Text)

		consumer.session.Close(eviction.Mute)
		require.Empty(t, s.explain(ordersTarget).Services[0].Subscribers)
		require.Contains(t, s.blames(diagnosis.SubscriberLost).Evidence[0].Text, consumer.addr.IP)
		require.EqualValues(t, 1, consumer.listed.Load())

		cutOff(false, consumer)
		s.subscribe(s.nodes[1], consumer)
		require.EqualValues(t, 2, consumer.listed.Load())
		require.Equal(t, inspect.SubscriberCurrent, s.explain(ordersTarget).Services[0].Subscribers[0].State)
	})
}

func TestExplainPointsToNearMatches(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		near := []catalog.ServiceKey{
			{Namespace: "dev", Group: "DEFAULT_GROUP", Name: "orders"},
			{Namespace: "public", Group: "SHOP", Name: "Orders"},
			{Namespace: "public", Group: "DEFAULT_GROUP", Name: "order"},
			{Namespace: "public", Group: "DEFAULT_GROUP", Name: "orders-service"},
		}
		provider := s.connect(s.nodes[0], s.actor())
		for _, key := range append(near, catalog.ServiceKey{Name: "cart"}) {
			s.register(provider, key)
		}
		x := s.explain(ordersTarget)
		require.False(t, x.Known)
		require.Equal(t, near, x.NearMatches)
	})
}

func TestFreezeHoldsEverythingUntilItEndsOrIsReleased(t *testing.T) {
	onStage(t, 3, func(t *testing.T, s *stage) {
		n1, n2 := s.nodes[0], s.nodes[1]
		providers := []*actor{s.provider(n1), s.provider(n1), s.provider(n1)}
		_, err := ops.Freeze.Do(t.Context(), n2.Ops, auth.Caller{}, ops.Freezing{For: ops.Duration{Duration: 25 * time.Hour}})
		require.ErrorContains(t, err, "between 0s and 24h")
		_, err = ops.Freeze.Do(t.Context(), n2.Ops, auth.Caller{}, ops.Freezing{For: ops.Duration{Duration: 2 * time.Minute}})
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		for _, dead := range providers[:2] {
			s.ports.Store(dead.addr, eviction.Refused)
			dead.session.Close(eviction.Closed)
		}
		time.Sleep(time.Minute)
		eviction, err := ops.ShowEviction.Do(t.Context(), n2.Ops, auth.Caller{}, ops.None{})
		require.NoError(t, err)
		require.Len(t, eviction.Holds, 2)
		require.False(t, s.explain(ordersTarget).FrozenUntil.IsZero())

		_, err = ops.ReleaseHolds.Do(t.Context(), n2.Ops, auth.Caller{}, ops.HoldRelease{Target: naming.Target{}})
		require.ErrorContains(t, err, "name a service or an address")
		_, err = ops.ReleaseHolds.Do(t.Context(), n2.Ops, auth.Caller{}, ops.HoldRelease{Target: naming.Target{Address: providers[2].addr.IP}})
		require.ErrorContains(t, err, "no held instance", "a live instance cannot be released")
		released, err := ops.ReleaseHolds.Do(t.Context(), n2.Ops, auth.Caller{}, ops.HoldRelease{Target: naming.Target{Address: providers[0].addr.IP}})
		require.NoError(t, err)
		require.Equal(t, []naming.Pair{{Service: ordersKey, Addr: providers[0].addr}}, released)
		time.Sleep(time.Second)
		require.Equal(t, 2, n1.listed())
		require.True(t, slices.ContainsFunc(s.explain(ordersTarget).Findings, func(f diagnosis.Finding) bool { return f.Cause == diagnosis.Operator }))

		time.Sleep(time.Minute)
		require.Equal(t, 1, n1.listed())
	})
}

func TestExplainNamesAFailedCheck(t *testing.T) {
	onStage(t, 1, func(t *testing.T, s *stage) {
		n, instance := s.nodes[0], s.actor().instance()
		instance.Ephemeral, instance.Cluster = false, catalog.DefaultCluster
		require.NoError(t, errOf(ops.Register.Do(t.Context(), n.Ops, auth.Caller{}, ops.ServiceInstance{ServiceKey: ordersKey, Instance: instance})))
		unchecked := catalog.ClusterSettings{Check: catalog.Check{Type: catalog.CheckNone}}
		require.NoError(t, errOf(ops.UpdateCluster.Do(t.Context(), n.Ops, auth.Caller{}, ops.ClusterUpdate{ServiceKey: ordersKey, Cluster: instance.Cluster, Settings: unchecked})))
		require.NoError(t, errOf(ops.SetHealth.Do(t.Context(), n.Ops, auth.Caller{}, ops.HealthChange{ServiceKey: ordersKey, Place: instance.Place, Healthy: false})))
		s.blames(diagnosis.CheckFailed)
		require.Contains(t, s.explain(ordersTarget).Services[0].Instances[0].Evidence.Text, "persistent, and not checked")
	})
}

// errOf drops the result of an operation.
func errOf[T any](_ T, err error) error { return err }
