package naming_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

func (f *fleet) loseQuorum(lost bool) {
	for _, log := range f.logs {
		log.CutOff.Store(lost)
	}
}

// isolate cuts a node off from the others, or ends that.
func (f *fleet) isolate(node int, isolated bool) {
	f.logs[node].CutOff.Store(isolated)
	for other := range f.nodes {
		if other != node {
			f.network.SetLink(id(node), id(other), !isolated)
		}
	}
}

// A method takes an instance out through a node, or puts it back.
type method func(f *fleet, node, port int, out bool)

var methods = map[string]method{
	"drain": func(f *fleet, node, port int, out bool) {
		if out {
			require.NoError(f.t, f.nodes[node].Overrides.Drain(f.t.Context(), []naming.Pair{at(port)}, "", 0))
		} else {
			require.NoError(f.t, f.nodes[node].Overrides.Undrain(f.t.Context(), []naming.Pair{at(port)}))
		}
	},
	"console": func(f *fleet, node, port int, out bool) { f.keep(node, port, catalog.Edit{Enabled: new(!out)}, 0) },
	"nacos":   func(f *fleet, node, port int, out bool) { f.put(node, port, catalog.Edit{Enabled: new(!out)}) },
}

func withEachMethod(t *testing.T, test func(t *testing.T, f *fleet, move method)) {
	for name, move := range methods {
		t.Run(name, func(t *testing.T) {
			inFleet(t, 3, func(t *testing.T, f *fleet) {
				f.connect(2).register(instance(1, true), instance(2, true))
				wait(time.Second)
				test(t, f, move)
			})
		})
	}
}

func TestInstancesAreTakenOutAndPutBackWithoutAQuorum(t *testing.T) {
	withEachMethod(t, func(t *testing.T, f *fleet, move method) {
		subscriber := f.connect(0).subscribe()
		move(f, 0, 2, true)
		f.loseQuorum(true)
		move(f, 1, 1, true)
		f.serves()
		move(f, 2, 2, false)
		f.serves("2*1")
		require.Len(t, subscriber.latest().Instances, 1)
		records, pushes := len(f.events), len(subscriber.pushes)

		f.loseQuorum(false)
		wait(5 * time.Second)
		f.reload()
		f.serves("2*1")
		require.Len(t, subscriber.pushes, pushes, "no list changed in between")
		require.Len(t, f.events, records, "storing them is no second change")
		require.Len(t, append(f.recorded(timeline.Edited), append(f.recorded(timeline.Drained), f.recorded(timeline.Undrained)...)...), 3)
		require.False(t, slices.ContainsFunc(f.nodes[0].Overrides.Edits(anyService), func(e naming.ListedEdit) bool { return e.Deferred }))
		move(f, 0, 1, false)
		wait(time.Minute)
		f.serves("1*1", "2*1")
	})
}

func TestWhatANodeTookAloneReachesTheOthersUnlessTheyDecidedLater(t *testing.T) {
	withEachMethod(t, func(_ *testing.T, f *fleet, move method) {
		f.isolate(1, true)
		move(f, 1, 1, true)
		move(f, 1, 2, true)
		f.nodeServes(1)
		wait(time.Second)
		move(f, 0, 2, true)
		move(f, 0, 2, false)
		f.isolate(1, false)
		wait(3 * time.Second)
		f.reload()
		f.serves("2*1")
	})
}

func TestDeferredChangesHoldBesideANodeThatIsNotUpgraded(t *testing.T) {
	withEachMethod(t, func(_ *testing.T, f *fleet, move method) {
		f.mixed.Store(true)
		f.loseQuorum(true)
		move(f, 1, 1, true)
		move(f, 1, 2, true)
		f.loseQuorum(false)
		f.serves()
		move(f, 2, 2, false)
		f.serves("2*1")
		f.mixed.Store(false)
		wait(3 * time.Second)
		f.serves("2*1")
	})
}

func TestWhatAStopHookDeferredEndsWithoutAQuorumToo(t *testing.T) {
	inFleet(t, 3, func(t *testing.T, f *fleet) {
		provider, all := f.connect(2), []catalog.Instance{instance(1, true), instance(2, true), instance(3, true)}
		provider.register(all...)
		f.loseQuorum(true)
		wait(time.Second)
		for i, name := range []string{"nacos", "drain", "console"} {
			methods[name](f, 1, i+1, true)
		}
		require.NoError(t, provider.node.Instances.Deregister(provider.Session, nobody, at(1)))
		wait(65 * time.Second)
		provider.register(all...)
		f.serves("1*1", "2*1")
		f.loseQuorum(false)
		wait(3 * time.Second)
		f.serves("1*1", "2*1")
		require.Equal(t, []string{"instance-left"}, f.causes(timeline.EditEnded))
		require.Equal(t, []string{"ended"}, f.causes(timeline.Undrained))
	})
}

func TestAllElseStillNeedsAQuorum(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		ctx, node, persistent := t.Context(), f.nodes[0], naming.Pair{Service: numbered(1), Addr: at(1).Addr}
		require.NoError(t, node.Instances.RegisterPersistent(ctx, persistent.Service, instance(1, false)))
		f.loseQuorum(true)
		require.ErrorIs(t, node.Overrides.Drain(ctx, []naming.Pair{persistent}, "", 0), durable.ErrNoQuorum)
		require.ErrorIs(t, node.Overrides.Save(ctx, []naming.Location{located(1)}, naming.EditChange{Set: naming.SavedEdit{Edit: weight(2)}}), durable.ErrNoQuorum)

		var many []naming.Pair
		for port := range 5000 {
			many = append(many, at(port))
		}
		require.ErrorIs(t, node.Overrides.Drain(ctx, many, "", 0), durable.ErrNoQuorum, "what a node defers has a bound")
		require.NoError(t, node.Overrides.Drain(ctx, many[:1000], "", 0))
		require.Len(t, node.Overrides.Drains(), 1000)
	})
}

func TestTheLastWordHoldsWhileTheQuorumComesAndGoes(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withEachMethod(t, func(_ *testing.T, f *fleet, move method) {
				random, out := rand.New(rand.NewPCG(seed, 0)), map[int]bool{}
				for range 40 {
					f.logs[random.IntN(3)].CutOff.Store(random.IntN(2) == 0)
					if random.IntN(8) == 0 {
						f.reload()
					}
					port := 1 + random.IntN(2)
					out[port] = !out[port]
					move(f, random.IntN(3), port, out[port])
					var want []string
					for _, port := range []int{1, 2} {
						if !out[port] {
							want = append(want, fmt.Sprint(port, "*1"))
						}
					}
					f.serves(want...)
				}
			})
		})
	}
}
