package listen

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/push"
)

// ackPatience is how long a client has to acknowledge a push.
const ackPatience = 3 * time.Second

// Sink tells a client that the config of a watch changed.
type Sink = push.Sink[Watch]

// Session is the watches of one connection or one long poll.
type Session struct {
	hub  *Hub
	wake func(config.Key) // Never blocks.
	stop func()

	watches map[config.Key]*watch // Guarded by the hub's lock; nil once closed.
}

// Open starts the session of a connection that can be pushed to.
func (h *Hub) Open(sink Sink) *Session {
	s := &Session{hub: h, watches: map[config.Key]*watch{}}
	// The attempts are bounded, and failing them costs nothing: the Go SDK does
	// not acknowledge pushes for a listener that was cancelled.
	outbox := push.NewOutbox(&h.senders, push.Policy{RetryAfter: time.Second, Attempts: 5}, route{sink, s})
	s.wake, s.stop = outbox.MarkStale, outbox.Close
	return s
}

// Close ends the session's watches. Their evidence stays for a while, since the
// client may only be between two connections.
func (s *Session) Close() {
	s.stop()
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	for key, w := range s.watches {
		if e := w.evidence(Lost); w.unacked && w.state < Fetched {
			s.hub.lost.put(key, e.Client, e)
		} else {
			s.hub.closed.put(key, e.Client, e)
		}
		s.hub.remove(w)
	}
	s.watches = nil
}

// Listen adds watches, or updates their md5, and returns those whose md5 is not
// that of what the client would be served.
func (s *Session) Listen(ctx context.Context, client Client, watches []Watch) ([]Watch, error) {
	inTouch := s.hub.store.Sync(ctx)
	changed, err := s.register(&client, watches)
	if !inTouch {
		changed = slices.DeleteFunc(changed, func(w Watch) bool { return !s.hub.knowsNewer(w, client.Reader) })
	}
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
func (s *Session) register(client *Client, watches []Watch) (changed []Watch, err error) {
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.watches == nil {
		return nil, fault.Errorf(fault.Unavailable, "the connection has closed")
	}
	total := len(s.watches)
	for _, w := range watches {
		if s.watches[w.Key] == nil {
			total++
		}
	}
	if limit := h.store.Limits().Listens; total > limit {
		return nil, fault.Errorf(fault.TooLarge, "the limit on configs that one connection listens to is %d", limit)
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
		if w.state = Holds; w.MD5 != w.expected {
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
	history, err := h.store.History(w.Key)
	return err == nil && slices.ContainsFunc(history, func(v config.Version) bool { return v.MD5 == w.MD5 })
}

// Unlisten drops watches.
func (s *Session) Unlisten(keys []config.Key) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	for _, key := range keys {
		if w := s.watches[key]; w != nil {
			s.hub.remove(w)
			delete(s.watches, key)
		}
	}
}

// Poll returns the watches whose md5 is out of date, waiting for there to be
// one for as long as wait. It returns none if the time runs out.
func (h *Hub) Poll(ctx context.Context, client Client, watches []Watch, wait time.Duration) ([]Watch, error) {
	woken := make(chan struct{}, 1)
	s := &Session{hub: h, watches: map[config.Key]*watch{}, stop: func() {}, wake: func(config.Key) {
		select {
		case woken <- struct{}{}:
		default:
		}
	}}
	defer s.Close()
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	for {
		changed, err := s.Listen(ctx, client, watches)
		if err != nil {
			return nil, err
		}
		changed = slices.DeleteFunc(changed, func(w Watch) bool { return !client.Allowed(w.Key) })
		if len(changed) == 0 {
			select {
			case <-woken:
				continue
			case <-timeout.C:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		s.linger()
		return changed, nil
	}
}
