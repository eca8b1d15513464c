package naming

import (
	"hash/maphash"
	"iter"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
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

// Polls reports whether such a subscriber asks for its lists, and so acknowledges none.
func (v Via) Polls() bool { return v == ViaPoll || v == ViaUDP }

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

// Subscribers knows who follows or polls which service on this node, and pushes the lists to them.
// It reads published views, so a query or a push never takes the registry's lock.
type Subscribers struct {
	registry  *registry
	senders   push.Senders
	resolved  sync.Map // When each service was last looked up in DNS.
	pushes    *prometheus.CounterVec
	pushDelay prometheus.Histogram

	// mu guards the rest, with the topics and subscriptions.
	mu sync.Mutex
	walker
	now          clock.Instant
	topics       map[catalog.ServiceKey]*topic
	attached     int // The subscriptions of all topics, with the pollers.
	pollers      map[uint64]*subscription
	seed         maphash.Seed
	denied       map[*subscription]struct{}
	disconnected disconnections
	withdrawn    map[catalog.ServiceKey]map[catalog.Addr]*withdrawal
}

func newSubscribers(r *registry) *Subscribers {
	return &Subscribers{
		registry: r, seed: maphash.MakeSeed(),
		topics: map[catalog.ServiceKey]*topic{}, pollers: map[uint64]*subscription{}, denied: map[*subscription]struct{}{},
		disconnected: disconnections{byService: map[catalog.ServiceKey][]*disconnection{}},
		withdrawn:    map[catalog.ServiceKey]map[catalog.Addr]*withdrawal{},
		pushes:       metric.CounterVec(r.opts.Metrics, "rollcall_naming_pushes_total", "Lists pushed to subscribers, by outcome.", "outcome"),
		pushDelay: promauto.With(r.opts.Metrics).NewHistogram(prometheus.HistogramOpts{
			Name: "rollcall_naming_push_delay_seconds", Help: "Time from a change to a subscriber's ack.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 4, 9),
		}),
	}
}

func (s *Subscribers) lock() {
	s.mu.Lock()
	s.now = s.registry.opts.Clock.Now()
}

func (s *Subscribers) unlock() {
	s.pacer = nil
	s.mu.Unlock()
}

func (s *Subscribers) walk(work func()) {
	timeslice.Holding(locker{s.lock, s.unlock}, func(p *timeslice.Pacer) {
		s.pacer = p
		work()
	})
}

// eachTopic yields the topics in a walk.
func (s *Subscribers) eachTopic() iter.Seq[*topic] { return spending(s, maps.Values(s.topics)) }

// subsOf yields the subscriptions of a topic in a walk.
func (s *Subscribers) subsOf(t *topic) iter.Seq[*subscription] { return spending(s, maps.Keys(t.subs)) }

// A topic is a service that somebody on this node subscribes to or polls.
type topic struct {
	key  catalog.ServiceKey
	subs map[*subscription]struct{}
	// behind counts those of subs that are pushed to and stale.
	behind int
	// served is set once it has handed out an instance.
	served bool
	// view is the last one handed out, and millis its latest stamp and firstMillis its first.
	view                *catalog.View
	millis, firstMillis int64
	// Until reuseUntil, on the Ran clock, pushes carry view and no newer one is
	// built for them. waking is set while a change waits for that time.
	reuseUntil time.Duration
	waking     *time.Timer
}

// reuseTime is how long a view serves all pushes. Building and encoding one takes
// time in proportion to its size, so in a burst a large service would otherwise
// hold the lock for good, and make a copy of itself for every subscriber.
func reuseTime(view *catalog.View) time.Duration {
	return min(time.Duration(len(view.Instances)/100)*2*time.Millisecond, 500*time.Millisecond)
}

// A subscription is guarded by the lock of the Subscribers. Times are on the Ran clock.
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
	// sentFrom tells that view from the client's earlier lists, also those of another
	// node: they have a lower Millis. confirmed is nil for a client that only acknowledges.
	sentFrom  int64
	confirmed *Confirmation
	// staleAt is when it fell behind. repeat asks for a push even if it has not.
	staleAt time.Duration
	stale   bool // Only setStale writes it.
	repeat  bool
	unsure  bool
	recheck *time.Timer

	polledAt, pollEvery time.Duration
	// since is when its client came, on the Elapsed clock.
	since time.Duration
}

func (sub *subscription) setStale(stale bool) {
	switch {
	case stale == sub.stale || sub.topic == nil || sub.via.Polls():
	case stale:
		sub.topic.behind++
	default:
		sub.topic.behind--
	}
	sub.stale = stale
}

func (s *Subscribers) attach(key catalog.ServiceKey, sub *subscription) {
	if s.topics[key] == nil {
		s.topics[key] = &topic{key: key, subs: map[*subscription]struct{}{}}
	}
	sub.topic, sub.since = s.topics[key], s.now.Elapsed
	sub.topic.subs[sub] = struct{}{}
	s.attached++
}

func (s *Subscribers) detach(sub *subscription) {
	t := sub.topic
	sub.setStale(false)
	s.attached--
	delete(t.subs, sub)
	if len(t.subs) == 0 {
		s.keepAbove(t)
		delete(s.topics, t.key)
	}
	delete(s.denied, sub)
	s.forgetHolder(t.key, sub)
	sub.topic = nil
}

// keepAbove moves the cluster's clock past a service's last stamp, so that its
// subscribers accept the next list also from a new topic or another node.
func (s *Subscribers) keepAbove(t *topic) {
	s.registry.ephemeral.Stamper.Observe(clock.StampOf(time.UnixMilli(t.millis + 1)))
}

// list stamps the current view. It is called under the lock, so stamps are in
// the order of the views.
func (s *Subscribers) list(key catalog.ServiceKey, clusters string) List {
	list := List{View: s.registry.catalog.View(key), Clusters: clusters, Millis: s.registry.ephemeral.Stamper.Next(s.now).Time().UnixMilli(), CacheTime: s.registry.switches.Load().CacheTime}
	t := s.topics[key]
	if t == nil {
		return list
	}
	if t.view == nil || !t.view.Matches(list.View) {
		t.view, t.reuseUntil = list.View, s.now.Ran+reuseTime(list.View)
		t.millis = max(t.millis+1, list.Millis)
		t.firstMillis = t.millis
	}
	t.millis, t.served = max(t.millis, list.Millis), t.served || len(list.Instances) > 0
	list.View, list.Millis = t.view, t.millis
	return list
}

// cleanUp forgets the pollers that have left and what no drain needs any more, and
// catches up the subscribers who have their right back.
func (s *Subscribers) cleanUp() {
	s.walk(func() {
		s.expirePollers()
		s.expireDisconnected()
		for t := range s.eachTopic() {
			s.keepAbove(t)
		}
	})
	s.resumeDenied()
	s.expireWithdrawn()
}
