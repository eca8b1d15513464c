package healthcheck_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable/durabletest"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer/peertest"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/naming/healthcheck"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

var database = catalog.ServiceKey{Namespace: "public", Group: "G", Name: "database"}

// A world is a cluster in simulated time whose checks are answered by the test.
type world struct {
	t       *testing.T
	network *peertest.Network
	nodes   []*member

	mu      sync.Mutex
	answer  func(by peer.ID) healthcheck.Outcome
	checked map[catalog.Addr]map[peer.ID]int
	events  []timeline.Event
}

type member struct {
	*naming.Service
	id  peer.ID
	log *durabletest.Log
	// stopClock makes the node count all time from then on as a pause.
	stopClock context.CancelFunc
}

func newWorld(t *testing.T, size, instances int) *world {
	w := &world{t: t, network: peertest.NewNetwork()}
	w.always(healthcheck.Passed)
	var group durabletest.Group
	var runs []func(context.Context)
	for i := range size {
		m := &member{id: peer.ID(fmt.Sprint("n", i)), log: group.Add()}
		logger, running, checkerClock := slog.New(slog.DiscardHandler), clock.NewRunning(), clock.NewRunning()
		var err error
		m.log.Events = w
		m.Service, err = naming.New(1, naming.Options{
			Log: m.log, Net: w.network.Join(m.id), Clock: running, Events: w, Logger: logger,
			Probe: func(context.Context, catalog.Addr) eviction.Answer { return eviction.Accepted },
		})
		require.NoError(t, err)
		checker := healthcheck.New(healthcheck.Options{
			Naming: m.Service, Log: m.log, Self: m.id, Clock: checkerClock, Logger: logger,
			Probe: func(_ context.Context, addr catalog.Addr, _ catalog.Check) healthcheck.Result {
				return w.probe(m.id, addr)
			},
		})
		pulse, stop := context.WithCancel(t.Context())
		m.stopClock = stop
		go checkerClock.Run(pulse)
		runs, w.nodes = append(runs, running.Run, m.Run, checker.Run), append(w.nodes, m)
	}
	var wg sync.WaitGroup
	for _, run := range runs {
		wg.Go(func() { run(t.Context()) })
	}
	t.Cleanup(wg.Wait)
	for i := range instances {
		place := catalog.Place{Addr: catalog.Addr{IP: "127.0.0.1", Port: i}, Cluster: catalog.DefaultCluster}
		require.NoError(t, w.nodes[0].Instances.RegisterPersistent(t.Context(), database, catalog.Instance{Place: place, Healthy: true, Enabled: true}))
	}
	return w
}

func (w *world) Record(e timeline.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if e.Cause == naming.CauseCheck {
		w.events = append(w.events, e)
	}
}

func (w *world) probe(by peer.ID, addr catalog.Addr) healthcheck.Result {
	w.mu.Lock()
	if w.checked[addr] == nil {
		w.checked[addr] = map[peer.ID]int{}
	}
	w.checked[addr][by]++
	answer := w.answer
	w.mu.Unlock()
	outcome := answer(by)
	return healthcheck.Result{Outcome: outcome, Detail: message.Verbatim(string(outcome))}
}

// answerWith replaces the answers, and starts the count of checks again.
func (w *world) answerWith(answer func(by peer.ID) healthcheck.Outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answer, w.checked = answer, map[catalog.Addr]map[peer.ID]int{}
}

func (w *world) always(outcome healthcheck.Outcome) {
	w.answerWith(func(peer.ID) healthcheck.Outcome { return outcome })
}

// after lets time pass and returns how many instances are then healthy.
func (w *world) after(d time.Duration) (healthy int) {
	time.Sleep(d)
	synctest.Wait()
	for _, i := range w.nodes[0].Instances.View(database).Instances {
		if i.Healthy {
			healthy++
		}
	}
	return healthy
}

func (w *world) setCheck(kind catalog.CheckType) {
	settings := catalog.ClusterSettings{Check: catalog.Check{Type: kind}}
	require.NoError(w.t, w.nodes[0].Settings.UpdateCluster(w.t.Context(), database, catalog.DefaultCluster, settings))
}

func (w *world) link(m *member, up bool) {
	m.log.CutOff.Store(!up)
	for _, other := range w.nodes {
		if other != m {
			w.network.SetLink(m.id, other.id, up)
			w.network.SetLink(other.id, m.id, up)
		}
	}
}

func TestHealthChangesAtOnceOnlyOnACertainFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, 1)
		next := make(chan healthcheck.Outcome)
		w.answerWith(func(peer.ID) healthcheck.Outcome { return <-next })
		defer close(next)
		const pass, doubt, fail, void = healthcheck.Passed, healthcheck.Doubtful, healthcheck.Failed, healthcheck.Void
		for n, step := range []struct {
			outcome healthcheck.Outcome
			healthy int
		}{
			{doubt, 1}, {doubt, 1}, {pass, 1}, {doubt, 1}, {void, 1}, {doubt, 1}, {doubt, 0},
			{pass, 0}, {pass, 0}, {doubt, 0}, {pass, 0}, {pass, 0}, {pass, 1}, {fail, 0}, {fail, 0},
		} {
			next <- step.outcome
			require.Equal(t, step.healthy, w.after(500*time.Millisecond), "step %d", n)
		}
		var story []string
		for _, e := range w.events {
			story = append(story, fmt.Sprint(e.Service, " ", e.Instance, " ", e.Kind, ": ", e.Text))
		}
		require.Equal(t, []string{
			"database 127.0.0.1:0 unhealthy: TCP check: doubtful",
			"database 127.0.0.1:0 healthy: TCP check: passed",
			"database 127.0.0.1:0 unhealthy: TCP check: failed",
		}, story)
	})
}

func TestNodesShareTheChecksAndTakeOverFromALostOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 3, 90)
		w.after(10 * time.Second)
		w.always(healthcheck.Passed)
		w.after(10 * time.Second)
		require.Len(t, w.checked, 90)
		shares := map[peer.ID]int{}
		for addr, by := range w.checked {
			require.Len(t, by, 1, "the nodes that check %v", addr)
			for id := range by {
				shares[id]++
			}
		}
		for _, m := range w.nodes {
			require.InDelta(t, 30, shares[m.id], 15)
		}

		w.link(w.nodes[2], false)
		w.always(healthcheck.Failed)
		require.Zero(t, w.after(30*time.Second))
		require.Len(t, w.events, 90)
	})
}

func TestANodeThatIsCutOffBlamesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 3, 30)
		w.after(10 * time.Second)
		lonely := w.nodes[2]
		w.link(lonely, false)
		w.answerWith(func(by peer.ID) healthcheck.Outcome {
			if by != lonely.id || !lonely.log.CutOff.Load() {
				return healthcheck.Passed
			}
			time.Sleep(500 * time.Millisecond)
			return healthcheck.Doubtful
		})
		w.after(2 * time.Minute)
		w.link(lonely, true)
		require.Equal(t, 30, w.after(time.Minute))
		require.Empty(t, w.events)
	})
}

func TestTimeoutsDuringOwnPausesCountAgainstNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, 1)
		w.nodes[0].stopClock()
		w.answerWith(func(peer.ID) healthcheck.Outcome {
			time.Sleep(5 * time.Second)
			return healthcheck.Doubtful
		})
		require.Equal(t, 1, w.after(2*time.Minute))
		require.Greater(t, w.checked[catalog.Addr{IP: "127.0.0.1"}]["n0"], 5)
	})
}

func TestChecksAreBoundedAndNoneStarves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, 1000)
		release := make(chan struct{})
		w.answerWith(func(peer.ID) healthcheck.Outcome { <-release; return healthcheck.Failed })
		w.after(time.Minute)
		require.Len(t, w.checked, 256)
		close(release)
		require.Zero(t, w.after(time.Second))
	})
}

func TestWithoutACheckHealthIsTheOperators(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, 1)
		w.setCheck(catalog.CheckNone)
		w.always(healthcheck.Failed)
		require.Equal(t, 1, w.after(time.Minute))
		require.Empty(t, w.checked)

		at := naming.Pair{Service: database, Addr: catalog.Addr{IP: "127.0.0.1"}}
		changed, err := w.nodes[0].Instances.SetHealth(t.Context(), []naming.Health{{Pair: at, Checked: true}})
		require.NoError(t, err)
		require.Empty(t, changed, "a verdict that was on its way")

		w.setCheck(catalog.CheckHTTP)
		require.Zero(t, w.after(10*time.Second))
		_, err = w.nodes[0].Instances.DeregisterPersistent(t.Context(), at)
		require.NoError(t, err)
		w.after(time.Second)
		w.always(healthcheck.Failed)
		w.after(time.Minute)
		require.Empty(t, w.checked)
	})
}
