package ops_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/drain"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/push"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

var (
	ordersKey    = catalog.ServiceKey{Namespace: "public", Group: "DEFAULT_GROUP", Name: "orders"}
	ordersTarget = naming.Target{Service: "orders"}
)

// A stage is a cluster of real registries and timelines in virtual time, on
// which a test plays out a fault. Only the network and the disk are stand-ins.
type stage struct {
	t       *testing.T
	network *peertest.Network
	nodes   []*stageNode
	ports   sync.Map // From registry.Addr to liveness.Answer. Others accept.
	hosts   int
}

type stageNode struct {
	*ops.Ops
	// notUpgraded has the node overlook a question for holdings.
	notUpgraded atomic.Bool
	log         *stallingLog
	service     *naming.Service
	clock       *clock.Running
	// halt stops the node's loops, as a pause does.
	halt func()
}

// A stallingLog can leave proposals unanswered, as a leader does that has just lost its quorum.
type stallingLog struct {
	*durabletest.Log
	stalled atomic.Bool
}

func (l *stallingLog) Propose(ctx context.Context, kind string, payload []byte) ([]byte, error) {
	if l.stalled.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return l.Log.Propose(ctx, kind, payload)
}

func onStage(t *testing.T, size int, play func(*testing.T, *stage)) {
	synctest.Test(t, func(t *testing.T) {
		s := &stage{t: t, network: peertest.NewNetwork()}
		var group durabletest.Group
		for i := range size {
			s.nodes = append(s.nodes, s.build(peer.ID(fmt.Sprint("n", i+1)), group.Add()))
		}
		for _, n := range s.nodes {
			s.run(n)
		}
		time.Sleep(2 * time.Second)
		play(t, s)
	})
}

func (s *stage) build(id peer.ID, log *durabletest.Log) *stageNode {
	net, quiet := s.network.Join(id), slog.New(slog.DiscardHandler)
	events, err := timeline.Open(timeline.Options{Path: filepath.Join(s.t.TempDir(), "timeline"), Budget: 1 << 20, Log: quiet})
	require.NoError(s.t, err)
	events.SetNode(net.Self().Address)
	log.Events = events
	n := &stageNode{clock: clock.NewRunning(), log: &stallingLog{Log: log}}
	n.service, err = naming.New(1, naming.Options{
		Log: n.log, Net: upgradableNet{net, &n.notUpgraded}, Clock: n.clock, Events: events, Logger: quiet,
		Limits: naming.Limits{MetadataBytes: 1000, Batch: 100, PerConnection: 100},
		Probe: func(_ context.Context, addr catalog.Addr) eviction.Answer {
			answer, _ := s.ports.LoadOrStore(addr, eviction.Accepted)
			return answer.(eviction.Answer)
		},
	})
	require.NoError(s.t, err)
	merged := timeline.Merge(events, net)
	n.Ops = ops.New(&ops.Domain{
		Gate: auth.Open{}, Events: events, Naming: n.service,
		Inspector: &inspect.Inspector{Registry: n.service, Timeline: merged}, Drainer: drain.New(n.service, merged),
	})
	return n
}

func (s *stage) run(n *stageNode) { n.halt = s.spawn(n.clock.Run, n.service.Run) }

// spawn runs loops until the test ends or stop is called.
func (s *stage) spawn(loops ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var wg sync.WaitGroup
	for _, loop := range loops {
		wg.Go(func() { loop(ctx) })
	}
	stop = func() { cancel(); wg.Wait() }
	s.t.Cleanup(stop)
	return stop
}

// An actor is an application. While it is cut off it sends and hears nothing.
type actor struct {
	caller  auth.Caller
	addr    catalog.Addr
	node    *stageNode
	session *naming.Session
	cutOff  atomic.Bool
	// listed is the length of the last list that it acknowledged.
	listed atomic.Int64
}

func (s *stage) actor() *actor {
	s.hosts++
	ip := fmt.Sprint("127.0.1.", s.hosts)
	return &actor{caller: auth.Caller{Client: auth.Client{IP: ip, App: "app" + ip[8:]}}, addr: catalog.Addr{IP: ip, Port: 8080}}
}

func (a *actor) instance() catalog.Instance {
	return catalog.Instance{Place: catalog.Place{Addr: a.addr}, Weight: 1, Healthy: true, Enabled: true, Ephemeral: true}
}

// beaters starts providers of orders that send a full beat every 5 s.
func (s *stage) beaters(n *stageNode, count int) (actors []*actor) {
	for range count {
		a := s.actor()
		beat := func() {
			if !a.cutOff.Load() {
				_, _ = ops.Beat.Do(s.t.Context(), n.Ops, a.caller, ops.Heartbeat{ServiceKey: ordersKey, Addr: a.addr, Full: new(a.instance())}) // The next beat makes up for it.
			}
		}
		beat()
		s.spawn(func(ctx context.Context) { clock.Every(ctx, 5*time.Second, beat) })
		actors = append(actors, a)
	}
	return actors
}

// connect gives an actor a new connection, which it checks every 5 s.
func (s *stage) connect(n *stageNode, a *actor) *actor {
	s.hosts++
	a.caller.ConnID = fmt.Sprint("conn", s.hosts)
	session := n.OpenSession(a.caller.Client, push.Waiting(s.t.Context(), func(ctx context.Context, list naming.List) error {
		if a.cutOff.Load() {
			<-ctx.Done()
			return ctx.Err()
		}
		a.listed.Store(int64(len(list.Instances)))
		return nil
	}))
	a.node, a.session = n, session
	s.t.Cleanup(func() { session.Close(eviction.Closed) })
	s.spawn(func(ctx context.Context) {
		clock.Every(ctx, 5*time.Second, func() {
			if !a.cutOff.Load() {
				session.Heard()
			}
		})
	})
	return a
}

func (s *stage) register(a *actor, key catalog.ServiceKey) *actor {
	_, err := ops.RegisterInSession.Do(s.t.Context(), a.node.Ops, a.caller, ops.SessionRegistration{ServiceKey: key, Session: a.session, Instances: []catalog.Instance{a.instance()}})
	require.NoError(s.t, err)
	synctest.Wait()
	return a
}

// provider registers a new instance of orders over a connection.
func (s *stage) provider(n *stageNode) *actor { return s.register(s.connect(n, s.actor()), ordersKey) }

// subscribe connects an actor and subscribes it to orders.
func (s *stage) subscribe(n *stageNode, a *actor) *actor {
	s.connect(n, a)
	_, err := ops.Subscribe.Do(s.t.Context(), n.Ops, a.caller, ops.SessionQuery{ServiceKey: ordersKey, Session: a.session})
	require.NoError(s.t, err)
	synctest.Wait()
	return a
}

func (s *stage) explain(target naming.Target) inspect.Explanation {
	x, err := ops.Explain.Do(s.t.Context(), s.nodes[0].Ops, auth.Caller{}, ops.Explaining{Target: target, Since: ops.Duration{Duration: time.Hour}})
	require.NoError(s.t, err)
	return x
}

func (n *stageNode) listed() int { return len(n.service.Instances.View(ordersKey).Instances) }

func cutOff(off bool, actors ...*actor) {
	for _, a := range actors {
		a.cutOff.Store(off)
	}
}
