package naming

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// Forever is longer than any wait, and leaves room to add one.
const Forever = time.Duration(math.MaxInt64 / 2)

// Holdings is what one node knows of who may still hold some addresses that a
// service no longer lists. Its times count back from the answer, so the nodes'
// clocks need not agree.
type Holdings struct {
	// Listed is true if the node still serves one of the addresses. Otherwise it
	// has served none for Unlisted at least.
	Listed   bool          `json:"listed,omitempty"`
	Unlisted time.Duration `json:"unlisted"`
	Holders  []Holder      `json:"holders,omitempty"`
	// Settle is the time that their drain gives every caller at least.
	Settle time.Duration `json:"settle,omitempty"`
	// Remembers is how far back the Holders that have left are complete.
	Remembers time.Duration `json:"remembers"`
	// Resolved is true if the service was looked up in the node's DNS lately.
	Resolved bool `json:"resolved,omitempty"`
	// Overflows is true if the node has more pollers than it can tell of.
	Overflows bool `json:"overflows,omitempty"`
	// Partial is true for a node that tells only of its present subscribers.
	Partial bool `json:"-"`
}

// Holder is a subscriber, or one that was.
type Holder struct {
	Subscriber
	// Since is the age of its connection, or of its first poll.
	Since time.Duration `json:"since"`
	// Without is for how long, at least, it has had none of the addresses, if Has is empty.
	Without time.Duration `json:"without,omitempty"`
	Use     Use           `json:"use,omitempty"`
	// Left is how its connection ended, if it has. That was Gone ago, and it was last heard Quiet ago.
	Left  eviction.Cause `json:"left,omitempty"`
	Gone  time.Duration  `json:"gone,omitempty"`
	Quiet time.Duration  `json:"quiet,omitempty"`
}

// A withdrawal is an address that the node was asked about and has not listed
// since. It keeps later changes of the service from restarting a drain's wait.
type withdrawal struct {
	// since and askedAt are on the Elapsed clock.
	since, askedAt time.Duration
	// settle is the latest that was asked for.
	settle  time.Duration
	dropped map[*subscription]drop
}

// A drop says that a subscriber's SDK had let go of an address by a time on the
// Ran clock, and that its lists lack it from the one with that Millis.
type drop struct {
	at     time.Duration
	millis int64
}

// IgnoresEmptyList reports whether an SDK, by default, acknowledges an empty list
// and keeps the one before. Node's SDK calls itself Java 1.0.0.
func IgnoresEmptyList(agent string) bool {
	agent = strings.ToLower(agent)
	return strings.Contains(agent, "nacos-go") || strings.Contains(agent, "nacos-python") || agent == "nacos-java-client:v1.0.0"
}

func (s *Subscribers) holdings(key catalog.ServiceKey, addrs []catalog.Addr, settle time.Duration) *Holdings {
	h := &Holdings{Unlisted: Forever}
	_, h.Resolved = s.resolved.Load(key)
	var holders timeslice.List[Holder]
	s.walk(func() {
		for _, addr := range addrs {
			if s.registry.catalog.View(key).Lists(addr) {
				h.Listed, h.Unlisted = true, 0
				continue
			}
			w := s.withdrawal(key, addr)
			w.settle = cmp.Or(settle, w.settle)
			h.Unlisted, h.Settle = min(h.Unlisted, s.now.Elapsed-w.since), max(h.Settle, w.settle)
		}
		h.Overflows = len(s.pollers) >= maxPollers
		t := cmp.Or(s.topics[key], &topic{key: key})
		for sub := range s.subsOf(t) {
			holders.Add(s.holder(t, sub, addrs))
		}
		// These come second, so that one that leaves during the walk is not missed.
		if s.registry.ready.Load() || !s.registry.ranBefore() {
			h.Remembers = s.disconnected.reach(s.now.Elapsed)
		}
		for left := range spending(s, slices.Values(slices.Clone(s.disconnected.byService[key]))) {
			holder := s.holder(t, left.sub, addrs)
			holder.Left, holder.Gone, holder.Quiet = left.cause, s.now.Elapsed-left.at, s.now.Elapsed-left.heardAt
			holders.Add(holder)
		}
	})
	h.Holders = holders.Slice()
	return h
}

func (s *Subscribers) withdrawal(key catalog.ServiceKey, addr catalog.Addr) *withdrawal {
	if s.withdrawn[key] == nil {
		s.withdrawn[key] = map[catalog.Addr]*withdrawal{}
	}
	w := s.withdrawn[key][addr]
	if w == nil {
		w = &withdrawal{since: s.now.Elapsed, dropped: map[*subscription]drop{}}
		s.withdrawn[key][addr] = w
	}
	w.askedAt = s.now.Elapsed
	return w
}

func (s *Subscribers) holder(t *topic, sub *subscription, addrs []catalog.Addr) Holder {
	attached := *sub
	attached.topic = t
	h := Holder{Subscriber: s.describe(&attached, addrs), Since: s.now.Elapsed - sub.since, Without: Forever}
	// Only of the present list can we tell whether it was empty for this client.
	ignoresList := IgnoresEmptyList(sub.client.Agent) && (!h.Current || s.registry.catalog.View(t.key).IsEmpty(sub.clusters))
	mayHave := h.Has
	h.Has = nil
	var withoutFrom int64
	for _, addr := range addrs {
		w := s.withdrawn[t.key][addr]
		if w == nil {
			h.Has = append(h.Has, addr)
			continue
		}
		if _, known := w.dropped[sub]; !known {
			if ignoresList || slices.Contains(mayHave, addr) {
				h.Has = append(h.Has, addr)
				continue
			}
			w.dropped[sub] = drop{sub.hadAt, sub.sentFrom}
		}
		h.Without, withoutFrom = min(h.Without, s.now.Ran-w.dropped[sub].at), max(withoutFrom, w.dropped[sub].millis)
	}
	if len(h.Has) > 0 {
		withoutFrom = math.MaxInt64
	}
	h.Use = sub.confirmed.use(addrs, withoutFrom)
	return h
}

func (s *Subscribers) forgetHolder(key catalog.ServiceKey, sub *subscription) {
	for _, w := range s.withdrawn[key] {
		delete(w.dropped, sub)
	}
}

// forgetRelisted runs under both locks, with each change of a service.
func (s *Subscribers) forgetRelisted(key catalog.ServiceKey) {
	for addr := range s.withdrawn[key] {
		if _, listed := s.registry.instanceAt(Pair{key, addr}, func(l catalog.Listing) bool { return l.Enabled && !l.Drained }); listed {
			delete(s.withdrawn[key], addr)
		}
	}
}

// draining reports whether a drain may still be waiting for a service's pollers:
// for their lists, and then for the copies that were made of those.
func (s *Subscribers) draining(key catalog.ServiceKey) bool {
	for _, w := range s.withdrawn[key] {
		if switches := s.registry.switches.Load(); s.now.Elapsed-w.since < 2*(switches.CacheTime+pollerLife) || time.Since(switches.CachedUntil) < pollerLife {
			return true
		}
	}
	return false
}

// Resolved notes that a service was looked up in DNS, by callers that no node sees.
func (s *Subscribers) Resolved(key catalog.ServiceKey) { s.resolved.Store(key, time.Now()) }

// expireWithdrawn forgets what no drain needs any more.
func (s *Subscribers) expireWithdrawn() {
	for key, at := range s.resolved.Range {
		if last, _ := at.(time.Time); time.Since(last) > DisconnectedMemory {
			s.resolved.CompareAndDelete(key, at)
		}
	}
	keys := collect(s, maps.Keys(s.withdrawn), func(key catalog.ServiceKey) (catalog.ServiceKey, bool) { return key, true })
	for key := range timeslice.Values(keys, detailWork) {
		s.registry.update(func() {
			s.lock()
			defer s.unlock()
			maps.DeleteFunc(s.withdrawn[key], func(addr catalog.Addr, w *withdrawal) bool {
				_, drained := s.registry.instanceAt(Pair{key, addr}, func(l catalog.Listing) bool { return l.Drained })
				return !drained && s.now.Elapsed-w.askedAt > time.Minute
			})
			if len(s.withdrawn[key]) == 0 {
				delete(s.withdrawn, key)
			}
		})
	}
}
