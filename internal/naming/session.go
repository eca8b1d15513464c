package naming

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/push"
)

// Session is one connection: what it registered, and what it subscribes to. It
// grants nothing, since only Instances and Subscribers act on it.
type Session struct {
	registry *registry
	outbox   *push.Outbox[*subscription]
	openedAt time.Duration // On the Elapsed clock, as is heardAt.

	// The registry's lock guards these. lease is nil once the session is closed.
	lease     *ephemeral.Session
	heardAt   time.Duration
	registers soleName
	// The lock of the subscribers guards these. subs is nil once the session is closed.
	client auth.Client
	subs   map[*topic]*subscription // Each is the first of its siblings.
	count  int
}

// Open starts the session of a connection, whose pushes go to sink.
func (s *Service) Open(client auth.Client, sink Sink) *Session {
	r := s.registry
	outbox := push.NewOutbox(&s.Subscribers.senders, push.Policy{RetryAfter: time.Second}, route{sink, s.Subscribers, ackTimeout})
	c := &Session{registry: r, client: client, outbox: outbox, subs: map[*topic]*subscription{}}
	r.update(func() { c.lease, c.openedAt, c.heardAt = r.ephemeral.Connect(), r.now.Elapsed, r.now.Elapsed })
	return c
}

// Introduce replaces what the client has said of itself.
func (c *Session) Introduce(client auth.Client) {
	s := c.registry.subscribers
	s.lock()
	defer s.unlock()
	c.client = client
}

// Heard notes a sign of life: any request, and any ack.
func (c *Session) Heard() {
	r := c.registry
	r.update(func() {
		if c.lease != nil {
			r.ephemeral.Heard(c.lease)
			c.heardAt = r.now.Elapsed
		}
	})
}

// Close ends the session. cause is Closed, Shed or Mute.
func (c *Session) Close(cause eviction.Cause) {
	c.outbox.Close()
	r := c.registry
	r.update(func() {
		if c.lease != nil {
			r.subscribers.disconnectAll(c, cause)
			r.ephemeral.Disconnect(c.lease, cause)
			c.lease = nil
		}
	})
}
