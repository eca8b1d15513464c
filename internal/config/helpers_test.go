package config_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/approval"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/push"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// These tests drive the operations of several nodes in virtual time, since
// that is the only way to the package in the product too.

var (
	operator = auth.Caller{Client: auth.Client{IP: "127.0.0.1"}}
	cart     = key("cart")
)

func key(dataID string) config.Key {
	return config.Key{Namespace: "public", Group: "SHOP", DataID: dataID}
}

// world is a cluster. A caller with a user name has rights only to the dataIds
// that start with that name, and none while revoked is set.
type world struct {
	*testing.T
	nodes   []*member
	network *peertest.Network
	leader  atomic.Int32
	revoked atomic.Bool
	syncs   atomic.Int32
	// proposing, unless nil, sees each command before the log does, and may refuse it.
	proposing func(kind string) error

	mu     sync.Mutex
	events []timeline.Event
}

type member struct {
	*ops.Ops
	log   *durabletest.Log
	store *config.Store
}

// noServices is a registry without services.
type noServices struct{}

func (noServices) Services(string) []catalog.Summary { return nil }

func (noServices) DeleteService(context.Context, catalog.ServiceKey) error {
	return catalog.ErrServiceNotFound
}

// electedLog leads when the test says so.
type electedLog struct {
	*durabletest.Log
	world *world
	leads func() bool
}

func (l electedLog) Leading() bool { return l.leads() }

func (l electedLog) Sync(ctx context.Context) bool {
	l.world.syncs.Add(1)
	return l.Log.Sync(ctx)
}

func (l electedLog) Propose(ctx context.Context, kind string, payload []byte) ([]byte, error) {
	if hook := l.world.proposing; hook != nil {
		if err := hook(kind); err != nil {
			return nil, err
		}
	}
	return l.Log.Propose(ctx, kind, payload)
}

func simulate(t *testing.T, nodes int32, limits config.Limits, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, network: peertest.NewNetwork()}
		var group durabletest.Group
		for i := range nodes {
			log := group.Add()
			log.Events = w
			store := config.NewStore(electedLog{log, w, func() bool { return w.leader.Load() == i }}, limits, nil)
			hub, namespaces := listen.NewHub(store, w.network.Join(peer.ID(fmt.Sprint("n", i+1))), nil), config.NewNamespaces(store, noServices{})
			rollouts := &rollout.Manager{Store: store, Hub: hub, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
			approvals := &approval.Manager{Store: store, Hub: hub, Namespaces: namespaces, Logger: rollouts.Logger}
			w.nodes = append(w.nodes, &member{log: log, store: store, Ops: ops.New(&ops.Domain{
				Gate: w, Configs: store, Listeners: hub, Namespaces: namespaces, Rollouts: rollouts, Approvals: approvals,
				AwaitWipe: func(context.Context) []string { return nil },
				Editor:    &editor.Editor{Store: store, Hub: hub, Namespaces: namespaces},
			})})
			go hub.Run(t.Context())
			go rollouts.Run(t.Context())
			go approvals.Run(t.Context())
		}
		test(w)
	})
}

func (w *world) Record(e timeline.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, e)
}

// causes lists the causes of the events of one kind.
func (w *world) causes(kind timeline.Kind) (causes []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range w.events {
		if e.Kind == kind {
			causes = append(causes, e.Cause)
		}
	}
	return causes
}

func (w *world) Identify(_ context.Context, caller auth.Caller) (auth.Principal, error) {
	return user{w, caller.Username}, nil
}

type user struct {
	world *world
	name  string
}

func (u user) Name() string { return u.name }

// readOnly ends the name of a user who may write nothing.
const readOnly = "-reader"

func (u user) Can(a auth.Action, r auth.Resource) bool {
	prefix, reader := strings.CutSuffix(u.name, readOnly)
	return u.name == "" || strings.HasPrefix(r.Name, prefix) && (a == auth.Read || !reader) && !u.world.revoked.Load()
}

func (u user) Require(a auth.Action, r auth.Resource) error {
	if !u.Can(a, r) {
		return fault.Errorf(fault.Forbidden, "no right")
	}
	return nil
}

func (u user) Operate(a auth.Action, r auth.Resource) error { return u.Require(a, r) }
func (u user) RequireAdmin() error                          { return u.Require(auth.Write, auth.Resource{}) }

// pass lets virtual time go by, and all that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) publish(k config.Key, content string) config.Version {
	w.Helper()
	return w.publishAs(ops.Publication{Key: k, Content: content})
}

func (w *world) publishAs(req ops.Publication) config.Version {
	w.Helper()
	v, err := ops.PublishConfig.Do(w.Context(), w.nodes[0].Ops, operator, req)
	require.NoError(w, err)
	synctest.Wait()
	return v
}

func (w *world) remove(k config.Key) {
	w.Helper()
	_, err := ops.RemoveConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ConfigDeletion{ConfigName: ops.NameConfig(k)})
	require.NoError(w, err)
	synctest.Wait()
}

// content is the main version, or "" if there is none.
func (w *world) content(k config.Key) string {
	w.Helper()
	entry, err := ops.ShowConfig.Do(w.Context(), w.nodes[0].Ops, operator, ops.ConfigGray{Key: k})
	if !errors.Is(err, config.ErrNotFound) {
		require.NoError(w, err)
	}
	return entry.Content
}

func (w *world) numbers(k config.Key) (numbers []int) {
	w.Helper()
	page, err := ops.ListConfigVersions.Do(w.Context(), w.nodes[len(w.nodes)-1].Ops, operator, k)
	require.NoError(w, err)
	for _, v := range page {
		numbers = append(numbers, v.Number)
	}
	return numbers
}

func (w *world) status(k config.Key) listen.Progress {
	w.Helper()
	status, err := ops.ConfigStatus.Do(w.Context(), w.nodes[0].Ops, operator, ops.ConfigWait{ConfigName: ops.NameConfig(k)})
	require.NoError(w, err)
	return status
}

// An app follows the steps of the Java SDK after a push, as far as its habits allow.
type app struct {
	habits
	world      *world
	node       *member
	caller     auth.Caller
	disconnect func()
	stuck      atomic.Bool // It acknowledges pushes and does nothing else.
	deaf       atomic.Bool // It does not acknowledge them.
	pushes     atomic.Int32

	mu   sync.Mutex
	held map[config.Key]string
	seen []string
}

type habits struct {
	user, agent string
	reports     bool // It rejects content that has "bad" in it.
	noRelisten  bool // As the Python SDK.
}

// connect starts app number i on the nodes in turn.
func (w *world) connect(i int, h habits, keys ...config.Key) *app {
	a := &app{habits: h, world: w, node: w.nodes[i%len(w.nodes)], held: map[config.Key]string{}}
	a.caller.Client = auth.Client{ConnID: fmt.Sprintf("%p", a), IP: fmt.Sprint("127.0.1.", i), App: "shop", Agent: h.agent}
	a.caller.Username = h.user
	a.disconnect = a.node.ConnectConfigs(a.caller.ConnID, push.Waiting(w.Context(), a.notify))
	w.Cleanup(a.disconnect)
	for _, k := range keys {
		a.sync(k)
	}
	return a
}

func (w *world) fleet(n int, h habits, keys ...config.Key) (apps []*app) {
	for i := range n {
		apps = append(apps, w.connect(i, h, keys...))
	}
	return apps
}

func (a *app) notify(ctx context.Context, watch listen.Watch) error {
	a.pushes.Add(1)
	if a.deaf.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	if !a.stuck.Load() {
		go a.sync(watch.Key)
	}
	return nil
}

func (a *app) listen(k config.Key) (changed bool) {
	watch := listen.Watch{Key: k}
	if content := a.held[k]; content != "" {
		watch.MD5 = config.MD5([]byte(content))
	}
	stale, _ := ops.ListenToConfigs.Do(context.Background(), a.node.Ops, a.caller, ops.ConfigWatches{Watches: []listen.Watch{watch}})
	return len(stale) > 0
}

func (a *app) sync(k config.Key) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.listen(k) {
		doc, err := ops.FetchConfig.Do(context.Background(), a.node.Ops, a.caller, ops.ConfigFetch{Key: k})
		if err != nil && !errors.Is(err, config.ErrNotFound) {
			return
		}
		a.held[k], a.seen = doc.Content, append(a.seen, doc.Content)
		if a.reports && strings.Contains(doc.Content, "bad") {
			a.report(k, config.Rejected, doc.Content)
		} else if a.reports && err == nil {
			a.report(k, config.Applied, doc.Content)
		}
		if a.noRelisten {
			return
		}
	}
}

func (a *app) report(k config.Key, outcome config.Outcome, content string) {
	r := ops.ForConfig(k, ops.ConfigReport{App: "shop", Outcome: outcome, MD5: config.MD5([]byte(content)), Error: "got " + content})
	if _, err := ops.ReportConfig.Do(context.Background(), a.node.Ops, a.caller, r); err != nil {
		a.world.Error(err)
	}
}

func (a *app) history() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.seen)
}

func (a *app) has(k config.Key) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.held[k]
}

func holding(apps []*app, k config.Key, content string) []*app {
	return slices.DeleteFunc(slices.Clone(apps), func(a *app) bool { return a.has(k) != content })
}
