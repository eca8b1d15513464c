package listen

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall-registry/rollcall/internal/config"
)

// A route implements push.Route for the session of a connection.
type route struct {
	Sink
	session *Session
}

func (r route) Deliver(key config.Key, done func(error)) {
	s := r.session
	w, sent := s.due(key)
	if w == nil || !sent.client.Allowed(key) {
		done(nil)
		return
	}
	r.Send(sent.Watch, ackPatience, func(err error) {
		s.pushed(w, sent.expected, err)
		done(err)
	})
}

// due returns the watch of a key and a copy of it, or nil if it needs no push.
func (s *Session) due(key config.Key) (w *watch, now watch) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if w = s.watches[key]; w == nil || w.state == Holds {
		return nil, now
	}
	return w, *w
}

// pushed notes the outcome of a push that was about the content with an md5.
func (s *Session) pushed(w *watch, md5 string, err error) {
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
