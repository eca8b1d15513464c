package fuzzy

import (
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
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
	ErrTooManyPatterns = fault.Define(fault.TooLarge, "too-many-patterns")
	// ErrTooManyMatches leaves the watch in place, with MaxMatches of the keys.
	ErrTooManyMatches = fault.Define(fault.TooLarge, "too-many-matches")
)

// ackTimeout is how long a client has to acknowledge a notice.
const ackTimeout = 5 * time.Second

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
	outbox *push.Outbox[Pattern]
	// requesting lets one Watch run at a time.
	requesting sync.Mutex
	// watches is nil once the session is closed.
	watches map[Pattern]*watch
}

// Open starts a session.
func (h *Hub) Open(sink Sink) *Session {
	s := &Session{hub: h, watches: map[Pattern]*watch{}}
	s.outbox = push.NewOutbox(&h.senders, push.Policy{RetryAfter: time.Second}, route{sink, s})
	return s
}

// Watch starts or renews a watch. The client hears only of keys that are
// allowed at the time; allowed must be cheap and never block.
func (s *Session) Watch(request Request, allowed func(Key) bool) error {
	s.requesting.Lock()
	defer s.requesting.Unlock()
	w, t, fresh, err := s.begin(request.Pattern, allowed)
	if err != nil {
		return err
	}
	s.hub.list(t, scope{w.pattern.Area, w.pattern.Namespace})
	var matches int
	timeslice.Holding(&s.hub.mu, func(p *timeslice.Pacer) {
		s.hub.catchUp()
		matches = w.reconcile(request.Known, t.keys, fresh, p)
		w.suspended, w.listing, w.starting, w.batch = false, true, request.Starting, 0
	})
	s.outbox.MarkStale(w.pattern)
	if matches > MaxMatches {
		return ErrTooManyMatches.With("fuzzy.matches", matches, MaxMatches)
	}
	return nil
}

// begin returns the watch of a pattern, suspended, and whether it is new.
func (s *Session) begin(pattern Pattern, allowed func(Key) bool) (w *watch, t *topic, fresh bool, err error) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	w, renewed := s.watches[pattern]
	switch {
	case s.watches == nil:
		return nil, nil, false, fault.New(fault.Unavailable, "fuzzy.not-open")
	case !renewed && len(s.watches) >= MaxPatterns:
		return nil, nil, false, ErrTooManyPatterns.With("fuzzy.patterns", MaxPatterns)
	case !renewed:
		w = &watch{pattern: pattern, outbox: s.outbox, entries: map[Key]entry{}, pending: map[Key]struct{}{}}
		s.watches[pattern] = w
	}
	w.allowed, w.suspended = allowed, true
	return w, s.hub.join(w), !renewed, nil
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
type route struct {
	Sink
	*Session
}

// Deliver sends one notice, so that those of a watch arrive in order.
func (s route) Deliver(pattern Pattern, done func(error)) {
	w, notice, ok := s.next(pattern)
	if !ok {
		done(nil)
		return
	}
	s.Send(notice, ackTimeout, func(err error) {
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
	w = s.watches[pattern]
	if w != nil && !w.suspended {
		notice, ok = w.next()
	}
	return w, notice, ok
}
