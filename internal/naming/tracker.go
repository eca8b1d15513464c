package naming

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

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
