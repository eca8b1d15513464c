// Package listen tells clients when their configs change, and keeps the
// evidence of which client has which version.
package listen

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/push"
)

// A push that was acknowledged but led to no fetch is repeated, because the Go
// SDK loses one that arrives during a listen. The repeats are few, since
// listeners that were cancelled without a word never fetch.
const (
	repeatAfter = 2 * time.Second
	repeats     = 3
)

// Watch is a client's interest in one config.
type Watch struct {
	Key config.Key
	// MD5 is the digest of what the client holds, or "" for nothing.
	MD5 string
	// Spelling comes back untouched wherever the watch is named, for clients
	// that know the key under another name.
	Spelling string
}

// Client is who listens.
type Client struct {
	config.Reader
	Agent string
	// User is who it logged in as, if anyone.
	User string
	// Allowed reports whether the client may still hear of a key.
	Allowed func(config.Key) bool
}

// A watch is a Watch that is registered. The hub's lock guards it.
type watch struct {
	Watch
	client  *Client
	session *session

	expected string    // The md5 of what the client would be served.
	since    time.Time // When expected last changed.
	state    State     // The evidence that the client has expected.
	unacked  bool      // A push timed out, and nothing was heard of the watch since.
	pushed   time.Time
	repeated int
}

// Hub holds the listeners of one node.
type Hub struct {
	// NameOn, if set before the first call, names a number of unnamed processes on a host, or returns "".
	NameOn func(ip string, processes int) string

	store   *config.Store
	ask     peer.Method[Query, []Evidence]
	pushes  *prometheus.CounterVec
	senders push.Senders
	started time.Time
	// sessions holds the *session of each connection, by its ID.
	sessions sync.Map
	// serving is when the node was first in touch with a leader, or nil.
	serving atomic.Pointer[time.Time]

	mu      sync.Mutex
	watches map[config.Key]map[*watch]struct{}
	count   int
	// reading has an element for each findByKey under way.
	reading []*arrivals
	// doubted hold an md5 that this node, being out of touch, could not judge.
	doubted map[*watch]struct{}
	// notified were pushed to and may need the push again.
	notified map[*watch]struct{}
	fetches  recent[fetch]
	polls    recent[Evidence]
	// closed and lost are the watches of closed connections; lost ones ignored a push.
	closed, lost recent[Evidence]
}

// NewHub returns a hub without listeners. Its Run method must be running.
func NewHub(store *config.Store, net peer.Net, metrics prometheus.Registerer) *Hub {
	h := &Hub{
		store:    store,
		started:  time.Now(),
		watches:  map[config.Key]map[*watch]struct{}{},
		doubted:  map[*watch]struct{}{},
		notified: map[*watch]struct{}{},
		fetches:  recent[fetch]{lifetime: fetchLifetime},
		polls:    recent[Evidence]{lifetime: pollLifetime},
		closed:   recent[Evidence]{lifetime: reconnectTime},
		lost:     recent[Evidence]{lifetime: lostLifetime},
	}
	h.ask = peer.NewMethod(net, "config.listeners", h.answer)
	h.pushes = metric.CounterVec(metrics, "rollcall_config_pushes_total",
		"Notices of a config change sent to clients, by whether they were acknowledged.", "result")
	metric.GaugeFunc(metrics, "rollcall_config_listeners", "Pairs of a config and a connection or long poll that listens to it on this node.", func() int {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.count
	})
	store.OnChange(h.changed)
	return h
}

// Run repeats pushes and settles doubts until ctx ends.
func (h *Hub) Run(ctx context.Context) {
	clock.Every(ctx, time.Second, func() {
		if h.serving.Load() == nil && h.store.Sync(ctx) {
			h.serving.Store(new(time.Now()))
		}
		doubts := h.repeat()
		if doubts && h.store.Sync(ctx) {
			h.settleDoubts()
		}
	})
}

// repeat pushes again where nothing came of a push, and reports whether there
// are doubts to settle.
func (h *Hub) repeat() (doubts bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	pacer := timeslice.Under(&h.mu)
	for w := range h.notified {
		switch {
		case w.state != Notified || w.repeated >= repeats:
			delete(h.notified, w)
		case time.Since(w.pushed) >= repeatAfter:
			delete(h.notified, w)
			w.repeated++
			w.session.wake(w.Key)
		}
		pacer.Spend(1)
	}
	h.fetches.expire()
	h.polls.expire()
	h.closed.expire()
	h.lost.expire()
	return len(h.doubted) > 0
}

func (h *Hub) settleDoubts() {
	h.mu.Lock()
	defer h.mu.Unlock()
	pacer := timeslice.Under(&h.mu)
	for w := range h.doubted {
		if w.state != Holds {
			w.session.wake(w.Key)
		}
		delete(h.doubted, w)
		pacer.Spend(1)
	}
}

func (h *Hub) add(w *watch) {
	if h.watches[w.Key] == nil {
		h.watches[w.Key] = map[*watch]struct{}{}
	}
	h.watches[w.Key][w] = struct{}{}
	h.count++
	for _, arrived := range h.reading {
		if arrived.key == w.Key {
			arrived.watches[w] = struct{}{}
		}
	}
}

func (h *Hub) remove(w *watch) {
	delete(h.watches[w.Key], w)
	if len(h.watches[w.Key]) == 0 {
		delete(h.watches, w.Key)
	}
	delete(h.doubted, w)
	delete(h.notified, w)
	h.count--
}
