package naming

import (
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	// ReturnTime is how long a subscriber may take to come back on a new
	// connection. Python's SDK is the slowest: it replays every 30 s.
	ReturnTime = 35 * time.Second
	// DepartedMemory is how long a node remembers a subscriber that it has lost.
	DepartedMemory = 15 * time.Minute
	// maxDeparted bounds those. Beyond it the memory is shorter.
	maxDeparted = 50_000

	lostPrefix, lostSuffix = "the subscriber at ", " stopped answering; it keeps its last list"
)

// A departure is a subscription that ended with its connection. If the client
// runs on, so does its last list.
type departure struct {
	key   catalog.ServiceKey
	sub   *subscription
	cause eviction.Cause
	// heardAt and at are on the Elapsed clock, since other nodes ran during a pause of ours.
	heardAt, at time.Duration
}

// departures are the latest of a node, oldest first.
type departures struct {
	all       []*departure
	byService map[catalog.ServiceKey][]*departure
	// gapUntil is when the node last lacked or dropped a departure, if it ever
	// did: it restarted, refused subscribers in a refill, or had too many.
	gapUntil time.Duration
	// slimmed counts those at the head of all that no longer need their lists.
	slimmed int
}

// depart detaches a subscription whose client did not end it. client must not
// point into the session, which it would keep in memory.
func (s *Service) depart(sub *subscription, client *auth.Client, cause eviction.Cause, heardAt time.Duration) {
	key, d := sub.topic.key, &s.departed
	last := &subscription{
		client: client, via: sub.via, clusters: sub.clusters, since: sub.since,
		has: sub.has, hadAt: sub.hadAt, sent: sub.sent, unsure: sub.unsure,
	}
	for _, w := range s.withdrawn[key] {
		if at, ok := w.dropped[sub]; ok {
			w.dropped[last] = at
		}
	}
	s.detach(sub)
	if len(d.all) == maxDeparted {
		d.gapUntil = d.all[0].at
		s.dropOldestDeparture()
	}
	left := &departure{key: key, sub: last, cause: cause, heardAt: heardAt, at: s.now.Elapsed}
	d.all, d.byService[key] = append(d.all, left), append(d.byService[key], left)
	if cause == eviction.Mute {
		s.opts.Events.Record(timeline.Event{
			Kind: timeline.SubscriberLost, Cause: string(cause), Client: client.ConnID, Detail: message.Detail{Text: lostPrefix + client.IP + lostSuffix},
			Namespace: key.Namespace, Group: key.Group, Service: key.Name,
		})
	}
}

// LostSubscriber returns what a subscriber-lost event tells of its client.
func LostSubscriber(e timeline.Event) auth.Client {
	return auth.Client{ConnID: e.Client, IP: strings.TrimSuffix(strings.TrimPrefix(e.Detail.Text, lostPrefix), lostSuffix)}
}

func (s *Service) dropOldestDeparture() {
	d := &s.departed
	key := d.all[0].key
	s.forgetHolder(key, d.all[0].sub)
	d.all[0], d.byService[key][0] = nil, nil
	d.all, d.byService[key], d.slimmed = d.all[1:], d.byService[key][1:], max(0, d.slimmed-1)
	if len(d.byService[key]) == 0 {
		delete(d.byService, key)
	}
}

// expireDeparted forgets the old. One that closed its connection and has not
// returned stays only to show that it had come back from an earlier loss.
func (s *Service) expireDeparted() {
	d := &s.departed
	for len(d.all) > 0 && s.now.Elapsed-d.all[0].at > DepartedMemory {
		s.dropOldestDeparture()
		s.spend(1)
	}
	for d.slimmed < len(d.all) && s.now.Elapsed-d.all[d.slimmed].at > ReturnTime {
		if left := d.all[d.slimmed]; left.cause != eviction.Mute {
			left.sub.has, left.sub.sent = nil, nil
		}
		d.slimmed++
		s.spend(1)
	}
}

// noteRestart is called when the node begins to take subscribers. If it has run
// before, it does not know whom it had.
func (s *Service) noteRestart() {
	if s.ranBefore() {
		s.departed.gapUntil = max(1, s.now.Elapsed)
	}
}

func (s *Service) ranBefore() bool { return s.journaled || s.lostInstances }

// reach is how far back no departure is missing.
func (d *departures) reach(now time.Duration) time.Duration {
	if d.gapUntil == 0 {
		return DepartedMemory
	}
	return min(now-d.gapUntil, DepartedMemory)
}
