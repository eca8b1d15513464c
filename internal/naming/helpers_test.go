package naming_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/push"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

var (
	orders = catalog.ServiceKey{Namespace: "public", Group: "G", Name: "orders"}
	nobody = ephemeral.Publisher{}
)

// A fleet is a cluster of services in virtual time, whose probes are all accepted.
type fleet struct {
	t       *testing.T
	network *peertest.Network
	nodes   []*naming.Service
	logs    []*durabletest.Log

	// mixed makes the log refuse what the first release does not know.
	mixed atomic.Bool

	mu     sync.Mutex
	events []timeline.Event
}

func inFleet(t *testing.T, size int, test func(*testing.T, *fleet)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{t: t, network: peertest.NewNetwork()}
		group := new(durabletest.Group)
		var nets []peer.Net
		for i := range size {
			nets, f.logs = append(nets, f.network.Join(id(i))), append(f.logs, group.Add())
		}
		for i := range size {
			f.nodes = append(f.nodes, f.start(nets[i], f.logs[i]))
		}
		wait(time.Second)
		test(t, f)
	})
}

func id(i int) peer.ID { return peer.ID(fmt.Sprint("n", i+1)) }

func (f *fleet) start(net peer.Net, log *durabletest.Log, changes ...func(*naming.Options)) *naming.Service {
	log.Events = timeline.RecorderFunc(func(e timeline.Event) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.events = append(f.events, e)
	})
	running := clock.NewRunning()
	options := naming.Options{
		Log: mixedLog{log, &f.mixed}, Net: net, Clock: running, Logger: slog.New(slog.DiscardHandler),
		Probe:  func(context.Context, catalog.Addr) eviction.Answer { return eviction.Accepted },
		Events: log.Events, Limits: naming.Limits{Batch: 1 << 30, PerConnection: 1 << 30},
	}
	for _, change := range changes {
		change(&options)
	}
	service, err := naming.New(rand.Uint64(), options)
	require.NoError(f.t, err)
	var wg sync.WaitGroup
	wg.Go(func() { running.Run(f.t.Context()) })
	wg.Go(func() { service.Run(f.t.Context()) })
	f.t.Cleanup(wg.Wait)
	return service
}

type mixedLog struct {
	durable.Log
	mixed *atomic.Bool
}

func (l mixedLog) Propose(ctx context.Context, kind string, payload []byte) ([]byte, error) {
	known := strings.Fields("configure delete-instance delete-service drain edit put-instance set-health set-switch undrain await set-pace")
	if l.mixed.Load() && !slices.Contains(known, strings.TrimPrefix(kind, "naming.")) {
		return nil, durable.ErrNotUpgraded
	}
	return l.Log.Propose(ctx, kind, payload)
}

func (f *fleet) recorded(kind timeline.Kind) (events []timeline.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.events {
		if e.Kind == kind {
			events = append(events, e)
		}
	}
	return events
}

func wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func instance(port int, ephemeral bool) catalog.Instance {
	place := catalog.Place{Addr: catalog.Addr{IP: "127.0.0.1", Port: port}, Cluster: "DEFAULT"}
	return catalog.Instance{Place: place, Weight: 1, Healthy: true, Enabled: true, Ephemeral: ephemeral}
}

func at(port int) naming.Pair { return naming.Pair{Service: orders, Addr: instance(port, true).Addr} }

// A conn is a client that is heard from every second and keeps its pushes.
type conn struct {
	*naming.Session
	node *naming.Service
	t    *testing.T

	mu      sync.Mutex
	pushes  []naming.List
	stalled bool
}

func (f *fleet) connect(node int) *conn {
	c := &conn{t: f.t, node: f.nodes[node]}
	c.Session = f.nodes[node].Open(auth.Client{ConnID: fmt.Sprintf("%p", c), IP: "127.0.0.1"}, push.Waiting(f.t.Context(), c.push))
	go clock.Every(f.t.Context(), time.Second, c.Heard)
	f.t.Cleanup(func() { c.Close(eviction.Closed) })
	return c
}

func (c *conn) push(ctx context.Context, list naming.List) error {
	c.mu.Lock()
	stalled := c.stalled
	if !stalled {
		c.pushes = append(c.pushes, list)
	}
	c.mu.Unlock()
	if stalled {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (c *conn) setStalled(stalled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stalled = stalled
}

func (c *conn) register(instances ...catalog.Instance) {
	require.NoError(c.t, c.node.Instances.Register(c.Session, nobody, orders, instances))
}

func (c *conn) subscribe() *conn {
	_, err := c.node.Subscribers.Subscribe(c.Session, orders, "", func(catalog.ServiceKey) bool { return true })
	require.NoError(c.t, err)
	return c
}

// latest returns the last push, once all that needs no time has happened.
func (c *conn) latest() naming.List {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pushes[len(c.pushes)-1]
}

func anyClaim(*ephemeral.Claim, bool) bool { return true }
