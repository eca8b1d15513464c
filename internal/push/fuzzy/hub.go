// Package fuzzy tells clients which services or configs with names like a
// pattern exist, and when one appears or goes. It never carries their data.
package fuzzy

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/push"
)

// Source knows which keys exist.
type Source interface {
	Keys(area auth.Area, namespace string) []Key
	Exists(Key) bool
}

type scope struct {
	area      auth.Area
	namespace string
}

// A topic is a watched namespace. Knowing its keys, the hub visits the watches
// only when one appears or goes, which few changes are.
type topic struct {
	keys    map[Key]struct{}
	watches map[*watch]struct{}
	listed  sync.Once
}

// Hub holds the watches of one node.
type Hub struct {
	senders push.Senders

	source  Source
	watches prometheus.Gauge
	wake    wake.Signal

	// mu guards the topics and every session. Only Exists is called under it.
	mu     sync.Mutex
	topics map[scope]*topic

	// noteMu guards changed, which has the scopes of topics. It is taken under
	// the source's locks, so nothing is called under it.
	noteMu  sync.Mutex
	changed map[scope]map[Key]struct{}
}

// NewHub returns a Hub. Its Run method must be running, and Changed be called
// for each key that may have appeared or gone.
func NewHub(source Source, metrics prometheus.Registerer) *Hub {
	return &Hub{
		source: source, wake: wake.NewSignal(), topics: map[scope]*topic{}, changed: map[scope]map[Key]struct{}{},
		watches: metric.Gauge(metrics, "rollcall_fuzzy_watches", "Patterns that this node's connections watch."),
	}
}

// Changed takes note of a key. It may be called under the source's locks.
func (h *Hub) Changed(key Key) {
	h.noteMu.Lock()
	defer h.noteMu.Unlock()
	if keys := h.changed[scope{key.Area, key.Namespace}]; keys != nil {
		keys[key] = struct{}{}
		h.wake.Send()
	}
}

// Run passes changes on to the watches until ctx ends.
func (h *Hub) Run(ctx context.Context) {
	for h.wake.Wait(ctx) {
		h.mu.Lock()
		h.catchUp()
		h.mu.Unlock()
	}
}

func (h *Hub) catchUp() {
	for _, key := range h.takeChanged() {
		h.refresh(h.topics[scope{key.Area, key.Namespace}], key)
	}
}

func (h *Hub) refresh(t *topic, key Key) {
	_, existed := t.keys[key]
	if h.source.Exists(key) == existed {
		return
	}
	if existed {
		delete(t.keys, key)
	} else {
		t.keys[key] = struct{}{}
	}
	for w := range t.watches {
		if w.sees(key) {
			w.want(key, !existed)
			w.outbox.MarkStale(w.pattern)
		}
	}
}

func (h *Hub) takeChanged() (all []Key) {
	h.noteMu.Lock()
	defer h.noteMu.Unlock()
	for at, keys := range h.changed {
		if len(keys) > 0 {
			all = slices.AppendSeq(all, maps.Keys(keys))
			h.changed[at] = map[Key]struct{}{}
		}
	}
	return all
}

// join adds a watch to its topic, if it is not there, and returns the topic, which list completes.
func (h *Hub) join(w *watch) *topic {
	at := scope{w.pattern.Area, w.pattern.Namespace}
	t := h.topics[at]
	if t == nil {
		// Notes are taken from before the listing, so no change falls between.
		h.noteMu.Lock()
		h.changed[at] = map[Key]struct{}{}
		h.noteMu.Unlock()
		t = &topic{keys: map[Key]struct{}{}, watches: map[*watch]struct{}{}}
		h.topics[at] = t
	}
	if _, joined := t.watches[w]; !joined {
		t.watches[w] = struct{}{}
		h.watches.Inc()
	}
	return t
}

// list gives a new topic the keys that exist. It is called without the lock.
func (h *Hub) list(t *topic, at scope) {
	t.listed.Do(func() {
		keys := h.source.Keys(at.area, at.namespace)
		timeslice.Holding(&h.mu, func(p *timeslice.Pacer) {
			for _, key := range keys {
				h.refresh(t, key)
				p.Spend(2)
			}
		})
	})
}

func (h *Hub) leave(w *watch) {
	at := scope{w.pattern.Area, w.pattern.Namespace}
	t := h.topics[at]
	delete(t.watches, w)
	h.watches.Dec()
	if len(t.watches) == 0 {
		delete(h.topics, at)
		h.noteMu.Lock()
		defer h.noteMu.Unlock()
		delete(h.changed, at)
	}
}
