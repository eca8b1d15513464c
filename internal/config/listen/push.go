package listen

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall-registry/rollcall/internal/config"
)

// changed wakes those who would now be served something else. It does not go
// by the md5 they last reported, as they may have fetched another since.
func (h *Hub) changed(keys []config.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	for _, key := range keys {
		if len(h.watches[key]) == 0 {
			continue
		}
		c := h.store.Lookup(key)
		for w := range h.watches[key] {
			if w.expect(c.MD5(w.client.Reader), now) {
				w.session.wake(key)
			}
		}
	}
}

// expect notes what the client would be served, and reports whether that is news.
func (w *watch) expect(md5 string, now time.Time) bool {
	if md5 == w.expected {
		return false
	}
	w.expected, w.since, w.state, w.repeated = md5, now, Pending, 0
	return true
}

// Deliver implements push.Route.
func (s *session) Deliver(key config.Key, done func(error)) {
	w, sent := s.due(key)
	if w == nil || !sent.client.Allowed(key) {
		done(nil)
		return
	}
	s.Send(sent.Watch, ackTimeout, func(err error) {
		s.pushed(w, sent.expected, err)
		done(err)
	})
}

// due returns the watch of a key and a copy of it, or nil if it needs no push.
func (s *session) due(key config.Key) (w *watch, now watch) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	w = s.watches[key]
	if w == nil || w.state == Holds {
		return nil, now
	}
	return w, *w
}

// pushed notes the outcome of a push that was about the content with an md5.
func (s *session) pushed(w *watch, md5 string, err error) {
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil {
		w.unacked = w.unacked || errors.Is(err, context.DeadlineExceeded)
		h.pushes.WithLabelValues("failed").Inc()
		return
	}
	w.unacked = false
	h.pushes.WithLabelValues("acked").Inc()
	if s.watches[w.Key] == w && w.expected == md5 && w.state <= Notified {
		w.state, w.pushed = Notified, time.Now()
		h.notified[w] = struct{}{}
	}
}
