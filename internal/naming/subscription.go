package naming

import (
	"maps"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/push"
)

// Via is how a subscriber learns of changes.
type Via string

// The ways to learn of changes.
const (
	ViaGRPC Via = "grpc"
	ViaUDP  Via = "udp" // It polls, and is also sent datagrams.
	ViaPoll Via = "poll"
	ViaXDS  Via = "xds"
)

// List is a view on its way to one client.
type List struct {
	*catalog.View
	// Clusters is the filter as the client spelt it.
	Clusters string
	// Millis is a Unix time that is higher for each later view of the service,
	// across nodes and restarts. SDKs drop a list whose time has not risen.
	Millis int64
	// CacheTime is how long a client that polls may keep the list.
	CacheTime time.Duration
}

// Sink takes lists to a client.
type Sink = push.Sink[List]

// Allowed reports whether a subscriber may still read a service. It must not block.
type Allowed func(catalog.ServiceKey) bool

// A topic is a service that somebody on this node subscribes to or polls.
type topic struct {
	key  catalog.ServiceKey
	subs map[*subscription]struct{}
	// behind counts those of subs that are pushed to and stale.
	behind int
	// view is the last one handed out, and millis its latest stamp.
	view   *catalog.View
	millis int64
	// Until restUntil, on the Ran clock, pushes carry view and no newer one is
	// built for them. waking is set while a change waits for that time.
	restUntil time.Duration
	waking    *time.Timer
}

// restAfter is how long a view serves all pushes. Building and encoding one takes
// time in proportion to its size, so in a burst a large service would otherwise
// hold the lock for good, and make a copy of itself for every subscriber.
func restAfter(view *catalog.View) time.Duration {
	return min(time.Duration(len(view.Instances)/100)*2*time.Millisecond, 500*time.Millisecond)
}

// A subscription is guarded by the service's lock. Times are on the Ran clock.
type subscription struct {
	topic    *topic // Nil once it has ended.
	client   *auth.Client
	via      Via
	clusters string
	// outbox and allowed are nil for a client that only polls, and for a Tracker.
	outbox  *push.Outbox[*subscription]
	allowed Allowed
	// sibling is its session's next subscription to the topic, for other clusters.
	sibling *subscription

	// has is the view that the client acknowledged or was answered last, at hadAt.
	has   *catalog.Outline
	hadAt time.Duration
	// sent is the view of the last push, acknowledged or not. unsure is set if
	// another before it went unacknowledged, which the client may have too.
	sent *catalog.Outline
	// staleAt is when it fell behind. repeat asks for a push even if it has not.
	staleAt  time.Duration
	stale    bool // Only setStale writes it.
	repeat   bool
	unsure   bool
	settling *time.Timer

	polledAt, pollEvery time.Duration
	// since is when its client came, on the Elapsed clock.
	since time.Duration
}

// pushedTo reports whether the client acknowledges lists, and does not poll.
func (sub *subscription) pushedTo() bool { return sub.via != ViaPoll && sub.via != ViaUDP }

func (sub *subscription) setStale(stale bool) {
	switch {
	case stale == sub.stale || sub.topic == nil || !sub.pushedTo():
	case stale:
		sub.topic.behind++
	default:
		sub.topic.behind--
	}
	sub.stale = stale
}

func (s *Service) attach(key catalog.ServiceKey, sub *subscription) {
	if s.topics[key] == nil {
		s.topics[key] = &topic{key: key, subs: map[*subscription]struct{}{}}
	}
	sub.topic, sub.since = s.topics[key], s.now.Elapsed
	sub.topic.subs[sub] = struct{}{}
	if sub.pushedTo() {
		s.pushedTo++
	}
}

func (s *Service) detach(sub *subscription) {
	t := sub.topic
	sub.setStale(false)
	if sub.pushedTo() {
		s.pushedTo--
	}
	if delete(t.subs, sub); len(t.subs) == 0 {
		s.keepAbove(t)
		delete(s.topics, t.key)
	}
	delete(s.denied, sub)
	s.forgetHolder(t.key, sub)
	sub.topic = nil
}

// keepAbove moves the cluster's clock past a service's last stamp, so that its
// subscribers accept the next list also from a new topic or another node.
func (s *Service) keepAbove(t *topic) { s.roll.Observe(clock.StampOf(time.UnixMilli(t.millis + 1))) }

// list stamps the current view. It is called under the lock, so stamps are in
// the order of the views.
func (s *Service) list(key catalog.ServiceKey, clusters string) List {
	list := List{View: s.catalog.View(key), Clusters: clusters, Millis: s.roll.Stamp().Time().UnixMilli(), CacheTime: s.Switches().CacheTime}
	t := s.topics[key]
	if t == nil {
		return list
	}
	if t.view == nil || !t.view.Matches(list.View) {
		t.view, t.restUntil = list.View, s.now.Ran+restAfter(list.View)
		t.millis++
	}
	t.millis = max(t.millis, list.Millis)
	list.View, list.Millis = t.view, t.millis
	return list
}

func (s *Service) markStale(key catalog.ServiceKey) {
	t := s.topics[key]
	if t == nil {
		return
	}
	if s.now.Ran >= t.restUntil {
		s.wakeAll(t)
		return
	}
	for sub := range t.subs {
		s.fallBehind(sub)
	}
	if t.waking == nil {
		t.waking = time.AfterFunc(t.restUntil-s.now.Ran, func() {
			s.step(func() {
				t.waking, t.restUntil = nil, 0
				s.wakeAll(t)
			})
		})
	}
}

func (s *Service) wakeAll(t *topic) {
	for sub := range t.subs {
		s.wake(sub)
	}
}

func (s *Service) fallBehind(sub *subscription) {
	if !sub.stale {
		sub.staleAt = s.now.Ran
		sub.setStale(true)
	}
}

func (s *Service) wake(sub *subscription) {
	s.fallBehind(sub)
	if sub.outbox != nil {
		sub.outbox.MarkStale(sub)
	}
}

func (s *Service) repeat(sub *subscription) {
	sub.repeat = true
	s.wake(sub)
}

// acked notes what a client has. If that is out of date, its next push says so.
func (s *Service) acked(sub *subscription, view *catalog.Outline) {
	sub.has, sub.hadAt, sub.staleAt, sub.unsure = view, s.now.Ran, s.now.Ran, false
	sub.setStale(false)
}

// resumeDenied catches up the subscribers that may be pushed to again.
func (s *Service) resumeDenied() {
	if !s.Switches().Pushes {
		return
	}
	for sub := range spending(s, maps.Keys(s.denied)) {
		if sub.allowed(sub.topic.key) {
			delete(s.denied, sub)
			s.wake(sub)
		}
	}
}
