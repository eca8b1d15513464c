package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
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
	Ready    bool      `json:"ready,omitempty"`
	Stopping bool      `json:"stopping,omitempty"`
	Refusing bool      `json:"refusing,omitempty"`
	Applied  uint64    `json:"applied,omitempty"`
	Time     time.Time `json:"time,omitzero"`
	// Commands are the kinds that it knows beyond the basic ones.
	Commands []string `json:"commands,omitempty"`
}

func (p pong) fitToLead() bool { return p.Ready && !p.Stopping && !p.Refusing }

// watched is the state of the link from this node to one member.
type watched struct {
	stop      context.CancelFunc
	again     wake.Signal // Asks for a ping before it is due.
	answered  bool        // It has answered at least once.
	misses    int
	failure   error
	roundTrip time.Duration
	// applied, clockAhead and commands are from the last answer.
	applied    uint64
	clockAhead time.Duration
	commands   []string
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
		l.heardFrom(from)
		status := c.store.Status()
		return pong{
			Location: c.net.ownLocation(), Ready: c.IsReady(), Stopping: c.stopping.Load(),
			Refusing: status.Refusal != "", Applied: status.Applied.Index, Time: c.options.Now(), Commands: c.log.further,
		}, nil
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
			w := &watched{stop: stop, again: wake.NewSignal()}
			l.all[id] = w
			l.workers.Go(func() { l.keepPinging(ctx, id, w) })
		}
	}
}

func (l *links) keepPinging(ctx context.Context, id peer.ID, w *watched) {
	for {
		began := l.options.Now()
		answer, err := l.ping(ctx, id)
		if ctx.Err() != nil {
			return
		}
		l.note(id, w, began, answer, err)
		select {
		case <-time.After(pingPeriod):
		case <-w.again:
			clock.Sleep(ctx, pingPeriod/5) // Two nodes must not keep triggering each other.
		case <-ctx.Done():
			return
		}
	}
}

// heardFrom has a member that is back pinged soon, so that a status read just
// after its start does not call it down.
func (l *links) heardFrom(id peer.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w := l.all[id]; w != nil && w.misses > 0 {
		w.again.Send()
	}
}

func (l *links) note(id peer.ID, w *watched, began time.Time, answer pong, err error) {
	now := l.options.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	w.failure = err
	if err != nil {
		w.misses++
		if w.misses == missesToLose {
			l.recordLink(timeline.PeerLost, "link-down", id, message.NewDetail("cluster.no-answer", l.describe(id), fault.From(err)))
		}
		return
	}
	if w.lost() {
		l.recordLink(timeline.PeerBack, "link-up", id, message.NewDetail("cluster.answers-again", l.describe(id)))
	}
	w.answered, w.misses, w.roundTrip, w.commands = true, 0, now.Sub(began), answer.Commands
	w.applied = answer.Applied
	if !answer.Time.IsZero() {
		w.clockAhead = clock.Ahead(answer.Time, began, now)
	}
}

// lag counts the entries by which the furthest member was last seen ahead of this node.
func (l *links) lag() uint64 { return l.aheadOf(l.store.Status().Applied.Index) }

func (l *links) aheadOf(own uint64) (entries uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.all {
		entries = max(entries, w.applied-min(w.applied, own))
	}
	return entries
}

// recordLink gives the other end as the event's client, for explain to match on.
func (l *links) recordLink(kind timeline.Kind, cause string, id peer.ID, detail message.Detail) {
	l.options.Events.Record(timeline.Event{Kind: kind, Cause: cause, Client: string(id), Detail: detail})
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

// relaysTo lists the other members that are not lost, those that missed a ping last.
func (l *links) relaysTo(target peer.ID) (ids []peer.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, w := range l.all {
		if id != target && !w.lost() {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b peer.ID) int { return cmp.Compare(l.all[a].misses, l.all[b].misses) })
	return ids
}

// knows reports whether a member named a kind of command in its last answer.
func (l *links) knows(id peer.ID, kind string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.all[id]
	return w != nil && slices.Contains(w.commands, kind)
}

// failure says why a member counts as lost, if it does.
func (l *links) failure(id peer.ID) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w := l.all[id]; w != nil && w.lost() {
		return w.failure
	}
	return nil
}

// list describes the links that have been tried.
func (l *links) list() []Link {
	l.mu.Lock()
	defer l.mu.Unlock()
	list := []Link{}
	for id, w := range l.all {
		link := Link{To: peer.Member{ID: id, Address: l.net.name(id)}}
		switch {
		case w.lost():
			link.Error, link.Reason = w.failure.Error(), message.Coded(fault.From(w.failure).Worded())
		case w.answered:
			link.Up, link.RoundTripMs = true, float64(w.roundTrip.Microseconds())/1000
			link.ClockAheadMs = w.clockAhead.Milliseconds()
		default:
			continue
		}
		list = append(list, link)
	}
	slices.SortFunc(list, func(a, b Link) int { return cmp.Compare(a.To.Address, b.To.Address) })
	return list
}

// Presence is a member, and what this node knows of it without asking.
type Presence struct {
	peer.Member
	Self   bool
	Leader bool
	Up     bool
}

// Presences lists the members in ID order.
func (c *Cluster) Presences() (all []Presence) {
	for _, m := range c.net.Members() {
		all = append(all, Presence{Member: m, Self: m.ID == c.net.id, Leader: m.ID == c.store.Leader(), Up: c.links.failure(m.ID) == nil})
	}
	return all
}
