package listen

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/push"
)

const (
	// ackTimeout is how long a client has to acknowledge a push.
	ackTimeout = 3 * time.Second
	// longestPoll bounds how long a client may ask to be kept waiting.
	longestPoll = 5 * time.Minute
	// longestEcho bounds the md5, the spelling and the tag that a watch keeps.
	longestEcho = 1024
)

// Sink tells a client that the config of a watch changed.
type Sink = push.Sink[Watch]

// A session is the watches of one connection or one long poll.
type session struct {
	Sink // Nil for a long poll.
	hub  *Hub
	wake func(config.Key) // Never blocks.

	watches map[config.Key]*watch // Guarded by the hub's lock; nil once closed.
}

// Connect lets the connection with that ID listen, until the function that it
// returns is called. Its pushes go to sink.
func (h *Hub) Connect(connID string, sink Sink) (disconnect func()) {
	s := &session{Sink: sink, hub: h, watches: map[config.Key]*watch{}}
	// The attempts are bounded, and failing them costs nothing: the Go SDK does
	// not acknowledge pushes for a listener that was cancelled.
	outbox := push.NewOutbox(&h.senders, push.Policy{RetryAfter: time.Second, Attempts: 5}, s)
	s.wake = outbox.MarkStale
	h.sessions.Store(connID, s)
	return func() {
		h.sessions.CompareAndDelete(connID, s)
		outbox.Close()
		s.close(Lost)
	}
}

// sessionOf returns the session of a connection, or nil.
func (h *Hub) sessionOf(connID string) *session {
	value, _ := h.sessions.Load(connID)
	s, _ := value.(*session)
	return s
}

// close ends the session's watches, as Lost or Polled. Their evidence stays for a while: the client may
// only be between two connections, and one that never polls again must show as stuck and not as gone.
func (s *session) close(source Source) {
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	for key, w := range s.watches {
		switch e := w.evidence(source); {
		case source == Polled:
			h.polls.put(key, e.Client, e)
		case w.unacked && w.state < Fetched:
			h.lost.put(key, e.Client, e)
		default:
			h.closed.put(key, e.Client, e)
		}
		h.remove(w)
	}
	s.watches = nil
}

// Admit returns the watches that are valid and that authorise lets pass, so that one bad
// watch does not silence the rest. If none is left, the first refusal is the error.
func (h *Hub) Admit(client Client, watches []Watch, authorise func(config.Key) error) ([]Watch, error) {
	if err := client.Validate(); err != nil {
		return nil, err
	}
	if limit := h.store.Limits().Listens; len(watches) > limit {
		return nil, fault.New(fault.TooLarge, "listen.too-many", limit)
	}
	var refusal error
	watches = slices.DeleteFunc(slices.Clone(watches), func(w Watch) bool {
		err := w.Key.Validate()
		if err == nil {
			err = authorise(w.Key)
		}
		if err == nil && max(len(w.MD5), len(w.Spelling), len(client.Tag)) > longestEcho {
			err = fault.New(fault.Invalid, "listen.too-long", w.Key)
		}
		refusal = cmp.Or(refusal, err)
		return err != nil
	})
	if len(watches) == 0 {
		return nil, refusal
	}
	return watches, nil
}

// Listen adds watches to a connection, or updates their md5, and returns those whose
// md5 is not that of what the client would be served.
func (h *Hub) Listen(ctx context.Context, connID string, client Client, watches []Watch) ([]Watch, error) {
	s := h.sessionOf(connID)
	if s == nil {
		return nil, fault.New(fault.Unavailable, "listen.closed")
	}
	return s.listen(ctx, client, watches)
}

func (s *session) listen(ctx context.Context, client Client, watches []Watch) ([]Watch, error) {
	inTouch := s.hub.store.Sync(ctx)
	changed, err := s.register(&client, watches)
	if !inTouch {
		changed = slices.DeleteFunc(changed, func(w Watch) bool { return !s.hub.knowsNewer(w, client.Reader) })
	}
	changed = slices.DeleteFunc(changed, func(w Watch) bool { return !client.Allowed(w.Key) })
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	for _, w := range changed {
		if registered := s.watches[w.Key]; registered != nil {
			registered.state = max(registered.state, Notified)
		}
	}
	for _, w := range watches {
		if registered := s.watches[w.Key]; !inTouch && registered != nil && registered.state == Pending {
			s.hub.doubted[registered] = struct{}{}
		}
	}
	return changed, err
}

// register compares under the lock that Hub.changed takes, so that a change
// is either seen here or wakes the session.
func (s *session) register(client *Client, watches []Watch) (changed []Watch, err error) {
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.watches == nil {
		return nil, fault.New(fault.Unavailable, "listen.closed")
	}
	total := len(s.watches)
	for _, w := range watches {
		if s.watches[w.Key] == nil {
			total++
		}
	}
	if limit := h.store.Limits().Listens; total > limit {
		return nil, fault.New(fault.TooLarge, "listen.too-many", limit)
	}
	now, name := time.Now(), client.String()
	for _, update := range watches {
		w := s.watches[update.Key]
		if w == nil {
			w = &watch{Watch: update, session: s, since: now, state: Pending}
			s.watches[w.Key] = w
			h.add(w)
			h.polls.drop(w.Key, name)
			h.closed.drop(w.Key, name)
			h.lost.drop(w.Key, name)
		}
		w.Watch, w.client, w.unacked = update, client, false
		w.expect(h.store.Lookup(w.Key).MD5(client.Reader), now)
		w.state = Holds
		if w.MD5 != w.expected {
			w.state = Pending
			changed = append(changed, update)
		}
	}
	return changed, nil
}

// knowsNewer reports whether a node that is out of touch can be sure that it
// would not roll the client back: it has something to serve, and the client
// holds nothing or a version from this node's own history.
func (h *Hub) knowsNewer(w Watch, r config.Reader) bool {
	if h.store.Lookup(w.Key).Serve(r) == nil {
		return false
	}
	if w.MD5 == "" {
		return true
	}
	history, err := h.store.OpenHistory(w.Key)
	return err == nil && slices.ContainsFunc(history, func(v config.Version) bool { return v.MD5 == w.MD5 })
}

// Unlisten drops watches from a connection.
func (h *Hub) Unlisten(connID string, watches []Watch) {
	s := h.sessionOf(connID)
	if s == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, dropped := range watches {
		if w := s.watches[dropped.Key]; w != nil {
			h.remove(w)
			delete(s.watches, w.Key)
		}
	}
}

// Poll returns the watches whose md5 is out of date, waiting for there to be
// one for as long as wait. It returns none if the time runs out.
func (h *Hub) Poll(ctx context.Context, client Client, watches []Watch, wait time.Duration) ([]Watch, error) {
	woken := wake.NewSignal()
	s := &session{hub: h, watches: map[config.Key]*watch{}, wake: func(config.Key) { woken.Send() }}
	defer s.close(Lost)
	timeout := time.NewTimer(min(wait, longestPoll))
	defer timeout.Stop()
	for {
		changed, err := s.listen(ctx, client, watches)
		if err != nil {
			return nil, err
		}
		if len(changed) == 0 {
			select {
			case <-woken:
				continue
			case <-timeout.C:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		s.close(Polled)
		return changed, nil
	}
}
