package naming

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/push"
)

// settleAfter is when a new subscription is checked once more. The Java SDK lets
// the reply to a subscribe overwrite a newer push that overtook it.
const settleAfter = time.Second

// ErrSessionClosed means that a request was overtaken by its connection's end.
var ErrSessionClosed = fault.Sentinel(fault.Unavailable, "session-closed", "the connection is closed")

// Session is one connection: what it registered, and what it subscribes to.
type Session struct {
	service *Service
	client  auth.Client
	outbox  *push.Outbox[*subscription]

	// The service's lock guards these. lease is nil once the session is closed.
	lease *ephemeral.Session
	subs  map[*topic]*subscription // Each is the first of its siblings.
	count int
	// openedAt and heardAt are on the Elapsed clock.
	openedAt, heardAt time.Duration
}

// Open starts the session of a connection, whose pushes go to sink.
func (s *Service) Open(client auth.Client, sink Sink) *Session {
	s.lock()
	defer s.unlock()
	return &Session{
		service: s, client: client, lease: s.roll.Connect(), outbox: s.connectionOutbox(sink),
		subs: map[*topic]*subscription{}, openedAt: s.now.Elapsed, heardAt: s.now.Elapsed,
	}
}

// use runs f as one step of an open session on a node that has the data.
func (c *Session) use(f func(s *Service) error) error {
	c.service.lock()
	defer c.service.unlock()
	switch {
	case c.lease == nil:
		return ErrSessionClosed
	case !c.service.Ready():
		return ErrWarmingUp
	default:
		return f(c.service)
	}
}

// Heard notes a sign of life.
func (c *Session) Heard() {
	c.service.lock()
	defer c.service.unlock()
	if c.lease != nil {
		c.service.roll.Heard(c.lease)
		c.heardAt = c.service.now.Elapsed
	}
}

// Register replaces what the connection has in a service. It may publish to
// limit services at most.
func (c *Session) Register(by ephemeral.Publisher, key catalog.ServiceKey, instances []catalog.Instance, limit int) error {
	return c.use(func(s *Service) error {
		if s.isPersistent(key) {
			return catalog.ErrServicePersistent
		}
		if c.lease.Services() >= limit && !s.roll.Publishes(c.lease, key) {
			return fault.Errorf(fault.TooLarge, "the limit of %d registered services per connection is reached", limit)
		}
		s.roll.Register(c.lease, by, key, instances)
		return nil
	})
}

// Deregister empties what the connection has in a service, and ends any hold
// on the address.
func (c *Session) Deregister(by ephemeral.Publisher, at Pair) error {
	return c.use(func(s *Service) error {
		if _, stored := s.persistentAt(at); stored && !s.roll.Publishes(c.lease, at.Service) {
			s.ignoreDeregistration(by, at)
		} else {
			s.roll.Deregister(c.lease, by, at.Service, at.Addr)
		}
		return nil
	})
}

// Subscribe returns the list and pushes it, now and at each change, for as long
// as allowed says so. The connection may have limit subscriptions at most.
func (c *Session) Subscribe(key catalog.ServiceKey, clusters string, allowed Allowed, limit int) (list List, err error) {
	err = c.use(func(s *Service) error {
		if err := s.listable(key); err != nil {
			return err
		}
		sub := c.subscription(key, clusters)
		if sub == nil {
			if c.count >= limit {
				return fault.Errorf(fault.TooLarge, "the limit of %d subscriptions per connection is reached", limit)
			}
			sub = &subscription{client: &c.client, via: ViaGRPC, clusters: clusters, outbox: c.outbox}
			s.attach(key, sub)
			sub.since = c.openedAt
			sub.sibling, c.subs[sub.topic] = c.subs[sub.topic], sub
			c.count++
		}
		sub.allowed = allowed
		list = s.list(key, clusters)
		// SDKs that subscribe again after a reconnect read only the push.
		s.repeat(sub)
		s.settle(sub, list.Outline)
		return nil
	})
	return list, err
}

func (c *Session) subscription(key catalog.ServiceKey, clusters string) *subscription {
	for sub := c.subs[c.service.topics[key]]; sub != nil; sub = sub.sibling {
		if sub.clusters == clusters {
			return sub
		}
	}
	return nil
}

func (s *Service) settle(sub *subscription, replied *catalog.Outline) {
	if sub.settling != nil {
		sub.settling.Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(settleAfter, func() {
		s.step(func() {
			if sub.settling == timer {
				sub.settling = nil
			}
			if sub.topic != nil && sub.topic.view.Outline != replied {
				s.repeat(sub)
			}
		})
	})
	sub.settling = timer
}

// Unsubscribe ends a subscription, if there is one, and returns the list.
func (c *Session) Unsubscribe(key catalog.ServiceKey, clusters string) (list List, err error) {
	err = c.use(func(s *Service) error {
		list = s.list(key, clusters)
		if sub := c.subscription(key, clusters); sub != nil {
			c.unlink(sub)
			c.outbox.Forget(sub)
			s.detach(sub)
			c.count--
		}
		return nil
	})
	return list, err
}

func (c *Session) unlink(sub *subscription) {
	first := c.subs[sub.topic]
	link := &first
	for *link != sub {
		link = &(*link).sibling
	}
	if *link = sub.sibling; first == nil {
		delete(c.subs, sub.topic)
	} else {
		c.subs[sub.topic] = first
	}
}

// Query returns the list once. Without a subscription it counts as a poll.
func (c *Session) Query(key catalog.ServiceKey, clusters string) (list List, err error) {
	err = c.use(func(s *Service) error {
		if err := s.listable(key); err != nil {
			return err
		}
		if len(c.subs) > 0 && c.subs[s.topics[key]] != nil {
			list = s.list(key, clusters)
		} else {
			list = s.poll(Poll{Service: key, Clusters: clusters}, &c.client)
		}
		return nil
	})
	return list, err
}

// Close ends the session. cause is Closed, Shed or Mute.
func (c *Session) Close(cause eviction.Cause) {
	c.outbox.Close()
	s := c.service
	s.lock()
	defer s.unlock()
	if c.lease == nil {
		return
	}
	client := c.client
	for _, sub := range c.subs {
		for ; sub != nil; sub = sub.sibling {
			s.depart(sub, &client, cause, c.heardAt)
		}
	}
	s.roll.Disconnect(c.lease, cause)
	c.lease, c.subs = nil, nil
}
