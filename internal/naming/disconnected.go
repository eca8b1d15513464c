package naming

import (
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
	// DisconnectedMemory is how long a node remembers a subscriber that it has lost.
	DisconnectedMemory = 15 * time.Minute
	// maxDisconnected bounds those. Beyond it the memory is shorter.
	maxDisconnected = 50_000
)

// A disconnection is a subscription that ended with its connection. If the client
// runs on, so does its last list.
type disconnection struct {
	key   catalog.ServiceKey
	sub   *subscription
	cause eviction.Cause
	// heardAt and at are on the Elapsed clock, since other nodes ran during a pause of ours.
	heardAt, at time.Duration
}

// disconnections are the latest of a node, oldest first.
type disconnections struct {
	all       []*disconnection
	byService map[catalog.ServiceKey][]*disconnection
	// gapUntil is when the node last lacked or dropped a disconnection, if it ever
	// did: it restarted, refused subscribers in a refill, or had too many.
	gapUntil time.Duration
	// withoutLists counts those at the head of all that no longer need their lists.
	withoutLists int
}

// disconnectAll ends the subscriptions of a session. It runs under the registry's lock.
func (s *Subscribers) disconnectAll(c *Session, cause eviction.Cause) {
	s.lock()
	defer s.unlock()
	client := c.client
	for _, sub := range c.subs {
		for ; sub != nil; sub = sub.sibling {
			s.disconnect(sub, &client, cause, c.heardAt)
		}
	}
	c.subs = nil
}

// disconnect detaches a subscription whose client did not end it. client must not
// point into the session, which it would keep in memory.
func (s *Subscribers) disconnect(sub *subscription, client *auth.Client, cause eviction.Cause, heardAt time.Duration) {
	key, d := sub.topic.key, &s.disconnected
	last := &subscription{
		client: client, via: sub.via, clusters: sub.clusters, since: sub.since,
		has: sub.has, hadAt: sub.hadAt, sent: sub.sent, unsure: sub.unsure, sentFrom: sub.sentFrom, confirmed: sub.confirmed,
	}
	for _, w := range s.withdrawn[key] {
		if at, ok := w.dropped[sub]; ok {
			w.dropped[last] = at
		}
	}
	s.detach(sub)
	if len(d.all) == maxDisconnected {
		d.gapUntil = d.all[0].at
		s.dropOldestDisconnection()
	}
	left := &disconnection{key: key, sub: last, cause: cause, heardAt: heardAt, at: s.now.Elapsed}
	d.all, d.byService[key] = append(d.all, left), append(d.byService[key], left)
	if cause == eviction.Mute {
		event := serviceEvent(timeline.SubscriberLost, key, string(cause), message.NewDetail("naming.subscriber-lost", client.IP))
		event.Client = client.ConnID
		s.registry.opts.Events.Record(event)
	}
}

// LostSubscriber returns what a subscriber-lost event tells of its client.
func LostSubscriber(e timeline.Event) auth.Client {
	client := auth.Client{ConnID: e.Client}
	if len(e.Args) > 0 {
		client.IP = e.Args[0].Text
	}
	return client
}

func (s *Subscribers) dropOldestDisconnection() {
	d := &s.disconnected
	key := d.all[0].key
	s.forgetHolder(key, d.all[0].sub)
	d.all[0], d.byService[key][0] = nil, nil
	d.all, d.byService[key], d.withoutLists = d.all[1:], d.byService[key][1:], max(0, d.withoutLists-1)
	if len(d.byService[key]) == 0 {
		delete(d.byService, key)
	}
}

// expireDisconnected forgets the old. One that closed its connection and has not
// returned stays only to show that it had come back from an earlier loss.
func (s *Subscribers) expireDisconnected() {
	d := &s.disconnected
	for len(d.all) > 0 && s.now.Elapsed-d.all[0].at > DisconnectedMemory {
		s.dropOldestDisconnection()
		s.spend(1)
	}
	for d.withoutLists < len(d.all) && s.now.Elapsed-d.all[d.withoutLists].at > ReturnTime {
		if left := d.all[d.withoutLists]; left.cause != eviction.Mute {
			left.sub.has, left.sub.sent = nil, nil
		}
		d.withoutLists++
		s.spend(1)
	}
}

// noteGap notes that the node may have had subscribers until now that it knows nothing of.
func (s *Subscribers) noteGap() {
	s.lock()
	defer s.unlock()
	s.disconnected.gapUntil = max(1, s.now.Elapsed)
}

// reach is how far back no disconnection is missing.
func (d *disconnections) reach(now time.Duration) time.Duration {
	if d.gapUntil == 0 {
		return DisconnectedMemory
	}
	return min(now-d.gapUntil, DisconnectedMemory)
}
