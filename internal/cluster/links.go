package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/clock"
	"github.com/rollcall-registry/rollcall/internal/peer"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	pingPeriod  = 500 * time.Millisecond
	pingTimeout = 1500 * time.Millisecond
	// missesToLose keeps one slow answer off the timeline.
	missesToLose = 2
)

// pong is a node's answer to a ping.
type pong struct {
	Location
	Ready    bool `json:"ready,omitempty"`
	Stopping bool `json:"stopping,omitempty"`
	Refusing bool `json:"refusing,omitempty"`
}

func (p pong) fitToLead() bool { return p.Ready && !p.Stopping && !p.Refusing }

// watched is the state of the link from this node to one member.
type watched struct {
	stop      context.CancelFunc
	answered  bool // It has answered at least once.
	misses    int
	failure   error
	roundTrip time.Duration
}

func (w *watched) lost() bool { return w.misses >= missesToLose }

// links pings every member. A ping also carries the sender's location, so a
// node that has moved is found again as soon as it finds one of the others.
type links struct {
	*Cluster
	pings peer.Method[Location, pong]

	mu  sync.Mutex
	all map[peer.ID]*watched
}

func newLinks(c *Cluster) *links {
	l := &links{Cluster: c, all: map[peer.ID]*watched{}}
	l.pings = peer.NewMethod(c.net, "cluster.ping", func(_ context.Context, from peer.ID, location Location) (pong, error) {
		c.net.learn(from, fromItself, location)
		return pong{Location: c.net.ownLocation(), Ready: c.IsReady(), Stopping: c.stopping.Load(), Refusing: c.store.Status().Refusal != ""}, nil
	})
	return l
}

func (l *links) ping(ctx context.Context, id peer.ID) (pong, error) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	p, err := l.pings.Call(ctx, id, l.net.ownLocation())
	if err == nil {
		l.net.learn(id, fromItself, p.Location)
	}
	return p, err
}

// watch pings the given members from now on, and no others.
func (l *links) watch(members []peer.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, w := range l.all {
		if !slices.Contains(members, id) {
			w.stop()
			delete(l.all, id)
		}
	}
	for _, id := range members {
		if l.all[id] == nil && l.ctx.Err() == nil {
			ctx, stop := context.WithCancel(l.ctx)
			w := &watched{stop: stop}
			l.all[id] = w
			l.workers.Go(func() { l.keepPinging(ctx, id, w) })
		}
	}
}

func (l *links) keepPinging(ctx context.Context, id peer.ID, w *watched) {
	for {
		began := time.Now()
		_, err := l.ping(ctx, id)
		if ctx.Err() != nil {
			return
		}
		l.note(id, w, time.Since(began), err)
		if !clock.Sleep(ctx, pingPeriod) {
			return
		}
	}
}

func (l *links) note(id peer.ID, w *watched, roundTrip time.Duration, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.failure = err; err != nil {
		if w.misses++; w.misses == missesToLose {
			l.recordLink(timeline.PeerLost, "link-down", id, " does not answer: "+err.Error())
		}
		return
	}
	if w.lost() {
		l.recordLink(timeline.PeerBack, "link-up", id, " answers again")
	}
	w.answered, w.misses, w.roundTrip = true, 0, roundTrip
}

// recordLink gives the other end as the event's client, for explain to match on.
func (l *links) recordLink(kind timeline.Kind, cause string, id peer.ID, news string) {
	l.options.Events.Record(timeline.Event{Kind: kind, Cause: cause, Client: string(id), Detail: l.steward.describe(id) + news})
}

// reachable lists the members that answered their last ping.
func (l *links) reachable() (ids []peer.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, w := range l.all {
		if w.answered && w.misses == 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// down reports whether a member has stopped answering.
func (l *links) down(id peer.ID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.all[id] != nil && l.all[id].lost()
}
