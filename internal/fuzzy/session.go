package fuzzy

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/fault"
	"github.com/rollcall-registry/rollcall/internal/push"
)

const (
	// MaxPatterns bounds the watches of one connection. Nacos allows as many
	// for a whole node.
	MaxPatterns = 20
	// MaxMatches bounds the keys that one watch is told of. Nacos stops at 500.
	MaxMatches = 5000
)

// The limits, which the Java SDK reports to the application.
var (
	ErrTooManyPatterns = fault.Sentinel(fault.TooLarge, "too-many-patterns", "too many patterns")
	// ErrTooManyMatches leaves the watch in place, with MaxMatches of the keys.
	ErrTooManyMatches = fault.Sentinel(fault.TooLarge, "too-many-matches", "too many matches")
)

// ackPatience is how long a client has to acknowledge a notice.
const ackPatience = 5 * time.Second

// Sink takes notices to a client.
type Sink = push.Sink[Notice]

// Request asks for a watch. Clients repeat it now and then, and after moving.
type Request struct {
	Pattern Pattern
	// Known are the keys that the client has, so that it hears only the difference.
	Known []Key
	// Starting asks for a Complete notice.
	Starting bool
}

// Session holds the watches of one connection.
type Session struct {
	hub    *Hub
	sink   Sink
	outbox *push.Outbox[Pattern]
	// watches is nil once the session is closed.
	watches map[Pattern]*watch
}

// Open starts a session.
func (h *Hub) Open(sink Sink) *Session {
	s := &Session{hub: h, sink: sink, watches: map[Pattern]*watch{}}
	s.outbox = push.NewOutbox(&h.couriers, push.Policy{RetryAfter: time.Second}, route{s})
	return s
}

// Watch starts or renews a watch. The client hears only of keys that are
// allowed at the time; allowed must be cheap and never block.
func (s *Session) Watch(request Request, allowed func(Key) bool) error {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	w, renewed := s.watches[request.Pattern]
	switch {
	case s.watches == nil:
		return fault.Errorf(fault.Unavailable, "the connection is not open")
	case !renewed && len(s.watches) >= MaxPatterns:
		return ErrTooManyPatterns.Withf("the limit on patterns that one connection watches is %d", MaxPatterns)
	case !renewed:
		w = &watch{pattern: request.Pattern, outbox: s.outbox, entries: map[Key]entry{}, pending: map[Key]struct{}{}}
		s.watches[request.Pattern] = w
	}
	w.allowed = allowed
	matches := w.reconcile(request.Known, s.hub.join(w).keys, !renewed)
	w.listing, w.starting, w.batch = true, request.Starting, 0
	s.outbox.MarkStale(w.pattern)
	if matches > MaxMatches {
		return ErrTooManyMatches.Withf("the pattern has %d matches; only %d are reported", matches, MaxMatches)
	}
	return nil
}

// Cancel ends a watch, if there is one.
func (s *Session) Cancel(pattern Pattern) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if w := s.watches[pattern]; w != nil {
		s.hub.leave(w)
		delete(s.watches, pattern)
		s.outbox.Forget(pattern)
	}
}

// Close ends all watches.
func (s *Session) Close() {
	s.outbox.Close()
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	for _, w := range s.watches {
		s.hub.leave(w)
	}
	s.watches = nil
}

// A route implements push.Route.
type route struct{ *Session }

func (s route) Flush() { s.sink.Flush() }

// Deliver sends one notice, so that those of a watch arrive in order.
func (s route) Deliver(pattern Pattern, done func(error)) {
	w, notice, ok := s.next(pattern)
	if !ok {
		done(nil)
		return
	}
	s.sink.Send(notice, ackPatience, func(err error) {
		defer done(err)
		if err == nil {
			s.hub.mu.Lock()
			defer s.hub.mu.Unlock()
			w.acknowledged(notice)
			s.outbox.MarkStale(pattern)
		}
	})
}

func (s *Session) next(pattern Pattern) (w *watch, notice Notice, ok bool) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if w = s.watches[pattern]; w != nil {
		notice, ok = w.next()
	}
	return w, notice, ok
}
