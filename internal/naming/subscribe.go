package naming

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// recheckAfter is when a new subscription is checked once more. The Java SDK lets
	// the reply to a subscribe overwrite a newer push that overtook it.
	recheckAfter = time.Second
	// maxClusterFilter bounds the text of a cluster filter, which subscriptions keep.
	maxClusterFilter = 4096
)

// Subscribe returns the list and pushes it, now and at each change, for as long as allowed says so.
func (s *Subscribers) Subscribe(c *Session, key catalog.ServiceKey, clusters string, allowed Allowed) (List, error) {
	if err := s.checkQuery(key, clusters); err != nil {
		return List{}, err
	}
	s.lock()
	defer s.unlock()
	if c.subs == nil {
		return List{}, ErrSessionClosed
	}
	sub := c.subscription(s.topics[key], clusters)
	if sub == nil {
		if limit := s.registry.opts.Limits.PerConnection; c.count >= limit {
			return List{}, fault.New(fault.TooLarge, "naming.too-many-subscriptions", limit)
		}
		sub = &subscription{client: &c.client, via: ViaGRPC, clusters: clusters, outbox: c.outbox}
		s.attach(key, sub)
		sub.since = c.openedAt
		sub.sibling, c.subs[sub.topic] = c.subs[sub.topic], sub
		c.count++
	}
	sub.allowed = allowed
	list := s.list(key, clusters)
	sub.sentFrom = max(sub.sentFrom, list.Millis)
	// SDKs that subscribe again after a reconnect read only the push.
	s.repeat(sub)
	s.recheck(sub, list.Outline)
	return list, nil
}

func (s *Subscribers) recheck(sub *subscription, replied *catalog.Outline) {
	if sub.recheck != nil {
		sub.recheck.Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(recheckAfter, func() {
		s.lock()
		defer s.unlock()
		if sub.recheck == timer {
			sub.recheck = nil
		}
		if sub.topic != nil && sub.topic.view.Outline != replied {
			s.repeat(sub)
		}
	})
	sub.recheck = timer
}

// Unsubscribe ends a subscription, if there is one, and returns the list.
func (s *Subscribers) Unsubscribe(c *Session, key catalog.ServiceKey, clusters string) (List, error) {
	if err := s.checkRequest(clusters); err != nil {
		return List{}, err
	}
	s.lock()
	defer s.unlock()
	if c.subs == nil {
		return List{}, ErrSessionClosed
	}
	list := s.list(key, clusters)
	if sub := c.subscription(s.topics[key], clusters); sub != nil {
		c.unlink(sub)
		c.outbox.Forget(sub)
		s.detach(sub)
		c.count--
	}
	return list, nil
}

// Query returns the list once. Without a subscription it counts as a poll.
func (s *Subscribers) Query(c *Session, key catalog.ServiceKey, clusters string) (List, error) {
	if err := s.checkQuery(key, clusters); err != nil {
		return List{}, err
	}
	s.lock()
	defer s.unlock()
	switch {
	case c.subs == nil:
		return List{}, ErrSessionClosed
	case len(c.subs) > 0 && c.subs[s.topics[key]] != nil:
		return s.list(key, clusters), nil
	default:
		return s.poll(Poll{Service: key, Clusters: clusters}, &c.client), nil
	}
}

func (s *Subscribers) checkRequest(clusters string) error {
	switch {
	case !s.registry.ready.Load():
		return ErrWarmingUp
	case len(clusters) > maxClusterFilter:
		return fault.New(fault.TooLarge, "naming.filter-too-long", maxClusterFilter)
	}
	return nil
}

// checkQuery also refuses the list of a service that may be short.
func (s *Subscribers) checkQuery(key catalog.ServiceKey, clusters string) error {
	if err := s.checkRequest(clusters); err != nil {
		return err
	}
	refused := s.registry.advanceRefill(func() bool { return !s.registry.isPersistent(key) })
	if refused {
		return ErrRefilling
	}
	return nil
}

func (c *Session) subscription(t *topic, clusters string) *subscription {
	sub := c.subs[t]
	for sub != nil && sub.clusters != clusters {
		sub = sub.sibling
	}
	return sub
}

func (c *Session) unlink(sub *subscription) {
	first := c.subs[sub.topic]
	link := &first
	for *link != sub {
		link = &(*link).sibling
	}
	*link = sub.sibling
	if first == nil {
		delete(c.subs, sub.topic)
	} else {
		c.subs[sub.topic] = first
	}
}

// IstiodAgent is the agent of an xDS client that only passes lists on.
const IstiodAgent = "istiod"

// Tracker is a subscriber whose protocol sends it lists in a form of its own. It
// counts as any other when a service is explained or drained.
type Tracker struct {
	subscribers *Subscribers
	sub         *subscription
}

// Track starts to count an xDS client as a subscriber of a service.
func (s *Subscribers) Track(key catalog.ServiceKey, client auth.Client) *Tracker {
	s.lock()
	defer s.unlock()
	sub := &subscription{client: &client, via: ViaXDS}
	s.attach(key, sub)
	s.wake(sub)
	return &Tracker{s, sub}
}

// Has notes that the client acknowledged what was made of view.
func (t *Tracker) Has(view *catalog.View) {
	s := t.subscribers
	s.lock()
	defer s.unlock()
	s.acked(t.sub, view.Outline)
	t.sub.setStale(t.sub.topic != nil && !view.Matches(s.registry.catalog.View(t.sub.topic.key)))
}

// Close ends the subscription. It or Lose is called once.
func (t *Tracker) Close() {
	t.subscribers.lock()
	defer t.subscribers.unlock()
	t.subscribers.detach(t.sub)
}

// Lose is Close for a client that did not unsubscribe, and was last heard quiet ago.
func (t *Tracker) Lose(cause eviction.Cause, quiet time.Duration) {
	s := t.subscribers
	s.lock()
	defer s.unlock()
	s.disconnect(t.sub, t.sub.client, cause, s.now.Elapsed-quiet)
}
