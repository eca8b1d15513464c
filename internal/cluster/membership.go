package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

const (
	// peerWait is how long a node with data of its own waits for the others.
	peerWait = 5 * time.Second
	// complainEvery is how often a node that is kept waiting says why.
	complainEvery    = 5 * time.Second
	pollPeriod       = 50 * time.Millisecond
	placeCheckPeriod = 500 * time.Millisecond
)

var (
	errNoLeader   = errors.New("there is no leader")
	errCatchingUp = errors.New("catching up with the leader")
)

// membership gets this node the place that its options ask for, and keeps it.
type membership struct {
	*Cluster
	ready, removed chan struct{}
	becomeReady    func()
	// admitted is set once a leader has counted the node in during this run.
	// From then on, not being a member means having been removed.
	admitted atomic.Bool
	// behind is set while the node follows a leader and gets no further.
	behind atomic.Bool
	// settled says that the last join request was met in full.
	settled bool
	began   time.Time
}

func newMembership(c *Cluster) *membership {
	m := &membership{Cluster: c, ready: make(chan struct{}), removed: make(chan struct{}), began: time.Now()}
	m.becomeReady = sync.OnceFunc(func() {
		c.addresses.refresh()
		close(m.ready)
	})
	return m
}

func (m *membership) run() {
	lastComplaint, complaint := time.Now(), ""
	for !isClosed(m.removed) && !isClosed(m.Superseded()) {
		changed, pause := m.store.Changed(), pollPeriod
		err := m.step()
		if err == nil {
			lastComplaint, complaint = time.Now(), ""
		} else if time.Since(lastComplaint) > complainEvery && (err.Error() != complaint || !m.IsReady()) && m.ctx.Err() == nil {
			lastComplaint, complaint = time.Now(), err.Error()
			m.logger.Warn("waiting for the cluster", "reason", complaint)
		}
		if isClosed(m.ready) {
			changed, pause = nil, placeCheckPeriod
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-m.ctx.Done():
			return
		}
	}
}

// step returns nil when the node has its place, or else what is missing.
func (m *membership) step() error {
	if m.seeds.locating() {
		return errors.New("looking for this node in --peers")
	}
	if m.store.Empty() {
		if err := m.seeds.choose(); err != nil {
			return err
		}
	}
	if m.seeds.unasked() {
		return errors.New("asking the nodes in --peers")
	}
	if err := m.succession.takeOver(m.began); err != nil {
		return err
	}
	if m.settled && m.inPlace() {
		return nil
	}
	m.settled = false
	if err := m.join(); err != nil {
		return m.explain(err)
	}
	if err := m.store.MarkComplete(); err != nil {
		return err
	}
	m.settled = true
	m.becomeReady()
	return nil
}

// inPlace reports whether this node's own copy shows it where it should be.
func (m *membership) inPlace() bool {
	votes, member := m.store.Nodes()[m.net.id]
	stored, err := entries.Read(m.store, string(m.net.id))
	return member && votes != m.options.NonVoter && m.store.Leader() != "" && err == nil && stored.Location == m.net.ownLocation()
}

// join asks to be a member, catches up, and only then asks for a vote.
func (m *membership) join() error {
	for _, caughtUp := range []bool{false, true} {
		answer, err := m.ask(joinRequest{
			entry: entry{ID: m.net.id, Location: m.net.ownLocation()}, NonVoter: m.options.NonVoter,
			MayJoin: !m.admitted.Load(), New: !m.store.Complete(), CaughtUp: caughtUp,
		})
		if err != nil {
			return err
		}
		if !answer.Member {
			close(m.removed)
			m.addresses.refresh()
			m.record("left", "", message.New("cluster.left"))
			return errors.New("removed")
		}
		m.admitted.Store(true)
		m.succession.meet(hello{Cluster: m.store.ClusterID(), Lineage: answer.Lineage})
		if !m.store.AwaitIndex(m.ctx, answer.Index, complainEvery) {
			return errCatchingUp
		}
	}
	return nil
}

// ask sends a join request to the leader. A node that is no member hears from no
// leader, so it asks through the others.
func (m *membership) ask(c joinRequest) (answer joinAnswer, err error) {
	ctx, cancel := context.WithTimeout(m.ctx, changeTimeout)
	defer cancel()
	if leader := m.store.Leader(); leader != "" {
		return m.autopilot.joins.Call(ctx, leader, c)
	}
	err = errNoLeader
	others := append(m.links.reachable(), m.seeds.sameCluster()...)
	for i, id := range others {
		if slices.Contains(others[:i], id) {
			continue
		}
		if answer, err = m.autopilot.joins.Call(ctx, id, c); err == nil {
			break
		}
	}
	return answer, err
}

func (m *membership) explain(err error) error {
	foreign, unanswered := m.seeds.unusable()
	if len(foreign) > 0 {
		err = fmt.Errorf("%w; another cluster's data is on %s", err, strings.Join(foreign, ", "))
	}
	if len(unanswered) > 0 {
		err = fmt.Errorf("%w; no answer from %s", err, strings.Join(unanswered, ", "))
	}
	return err
}
