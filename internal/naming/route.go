package naming

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/push"
)

// A route implements push.Route for one client.
type route struct {
	Sink
	service *Service
	// patience is how long the client has to acknowledge a list.
	patience time.Duration
}

func (s *Service) connectionOutbox(sink Sink) *push.Outbox[*subscription] {
	return push.NewOutbox(&s.senders, push.Policy{RetryAfter: time.Second}, route{sink, s, 5 * time.Second})
}

func (s *Service) datagramOutbox(sink Sink) *push.Outbox[*subscription] {
	return push.NewOutbox(&s.senders, push.Policy{Attempts: 2}, route{sink, s, 2 * time.Second})
}

// Deliver pushes the latest view, unless the client has it.
func (r route) Deliver(sub *subscription, done func(error)) {
	list, due := r.service.nextPush(sub)
	if !due {
		done(nil)
		return
	}
	s, view := r.service, list.Outline
	r.Send(list, r.patience, func(err error) {
		s.pushed(sub, view, err)
		done(err)
	})
}

func (s *Service) nextPush(sub *subscription) (list List, due bool) {
	s.lock()
	defer s.unlock()
	if sub.topic == nil {
		return list, false
	}
	if !s.Switches().Pushes || !sub.allowed(sub.topic.key) {
		s.fallBehind(sub)
		s.denied[sub] = struct{}{}
		return list, false
	}
	list = List{View: sub.topic.view, Clusters: sub.clusters, Millis: sub.topic.millis, CacheTime: s.Switches().CacheTime}
	if s.now.Ran >= sub.topic.restUntil {
		list = s.list(sub.topic.key, sub.clusters)
	}
	if sub.has.Matches(list.View) && !sub.repeat {
		sub.setStale(false)
		return list, false
	}
	s.fallBehind(sub)
	sub.unsure = sub.unsure || sub.sent != nil && sub.sent != sub.has && sub.sent != list.Outline
	sub.repeat, sub.sent = false, list.Outline
	return list, true
}

// pushed notes the outcome of a push.
func (s *Service) pushed(sub *subscription, view *catalog.Outline, err error) {
	s.lock()
	defer s.unlock()
	if err != nil {
		s.metrics.pushes.WithLabelValues("failed").Inc()
		sub.repeat = true
		return
	}
	s.metrics.pushes.WithLabelValues("acked").Inc()
	s.metrics.pushDelay.Observe((s.now.Ran - sub.staleAt).Seconds())
	s.acked(sub, view)
}
