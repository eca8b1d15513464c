package naming

import (
	"maps"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// markStale has the subscribers of a service pushed to. It runs under the registry's lock, from publish.
func (s *Subscribers) markStale(key catalog.ServiceKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetRelisted(key)
	t := s.topics[key]
	if t == nil {
		return
	}
	s.now = s.registry.opts.Clock.Now() // Only now, as most changes have no subscriber here.
	if s.now.Ran >= t.reuseUntil {
		s.wakeAll(t)
		return
	}
	for sub := range t.subs {
		s.fallBehind(sub)
	}
	if t.waking == nil {
		t.waking = time.AfterFunc(t.reuseUntil-s.now.Ran, func() {
			s.lock()
			defer s.unlock()
			t.waking, t.reuseUntil = nil, 0
			s.wakeAll(t)
		})
	}
}

func (s *Subscribers) wakeAll(t *topic) {
	for sub := range t.subs {
		s.wake(sub)
	}
}

func (s *Subscribers) fallBehind(sub *subscription) {
	if !sub.stale {
		sub.staleAt = s.now.Ran
		sub.setStale(true)
	}
}

func (s *Subscribers) wake(sub *subscription) {
	s.fallBehind(sub)
	if sub.outbox != nil {
		sub.outbox.MarkStale(sub)
	}
}

func (s *Subscribers) repeat(sub *subscription) {
	sub.repeat = true
	s.wake(sub)
}

// ackTimeout and udpAckTimeout are how long a client has to acknowledge a list.
const ackTimeout, udpAckTimeout = 5 * time.Second, 2 * time.Second

// A route implements push.Route for one client.
type route struct {
	Sink
	subscribers *Subscribers
	ackTimeout  time.Duration
}

// Deliver sends a push: the latest view, unless the client has it.
func (r route) Deliver(sub *subscription, done func(error)) {
	list, due := r.subscribers.nextPush(sub)
	if !due {
		done(nil)
		return
	}
	s, view := r.subscribers, list.Outline
	r.Send(list, r.ackTimeout, func(err error) {
		s.pushed(sub, view, err)
		done(err)
	})
}

func (s *Subscribers) nextPush(sub *subscription) (list List, due bool) {
	s.lock()
	defer s.unlock()
	if sub.topic == nil {
		return list, false
	}
	if !s.registry.switches.Load().Pushes || !sub.allowed(sub.topic.key) {
		s.fallBehind(sub)
		s.denied[sub] = struct{}{}
		return list, false
	}
	list = List{View: sub.topic.view, Clusters: sub.clusters, Millis: sub.topic.millis, CacheTime: s.registry.switches.Load().CacheTime}
	if s.now.Ran >= sub.topic.reuseUntil {
		list = s.list(sub.topic.key, sub.clusters)
	}
	if sub.has.Matches(list.View) && !sub.repeat {
		sub.setStale(false)
		return list, false
	}
	s.fallBehind(sub)
	sub.unsure = sub.unsure || sub.sent != nil && sub.sent != sub.has && sub.sent != list.Outline
	sub.repeat, sub.sent, sub.sentFrom = false, list.Outline, max(sub.sentFrom, sub.topic.firstMillis)
	return list, true
}

// pushed notes the outcome of a push.
func (s *Subscribers) pushed(sub *subscription, view *catalog.Outline, err error) {
	s.lock()
	defer s.unlock()
	if err != nil {
		s.pushes.WithLabelValues("failed").Inc()
		sub.repeat = true
		return
	}
	s.pushes.WithLabelValues("acked").Inc()
	s.pushDelay.Observe((s.now.Ran - sub.staleAt).Seconds())
	s.acked(sub, view)
}

// acked notes what a client has. If that is out of date, its next push says so.
func (s *Subscribers) acked(sub *subscription, view *catalog.Outline) {
	sub.has, sub.hadAt, sub.staleAt, sub.unsure = view, s.now.Ran, s.now.Ran, false
	sub.setStale(false)
}

// resumeDenied catches up the subscribers that may be pushed to again.
func (s *Subscribers) resumeDenied() {
	if !s.registry.switches.Load().Pushes {
		return
	}
	s.walk(func() {
		for sub := range spending(s, maps.Keys(s.denied)) {
			if sub.allowed(sub.topic.key) {
				delete(s.denied, sub)
				s.wake(sub)
			}
		}
	})
}
