package config

import (
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// A txn is the transaction of one command, with counters and queues.
type txn struct{ durable.Steps }

const counters durable.Bucket[int64] = "config.counter"

// count adds delta to a named counter and returns its new value.
func (t *txn) count(name string, delta int64) int64 {
	n, _ := counters.Load(&t.Steps, name)
	counters.Store(&t.Steps, name, n+delta)
	return n + delta
}

// nextID returns a number that was never given out before.
func (t *txn) nextID() uint64 { return uint64(t.count("id", 1)) }

// A queue names a bucket that remembers the order in which records came, so
// that the oldest can make room.
type queue string

// enqueue adds a record's key and returns its ticket. It has evict remove the records that no longer fit.
func (t *txn) enqueue(q queue, key string, limit int, evict func(key string)) (ticket uint64) {
	ticket = t.nextID()
	t.Put(string(q), ordinal(ticket), []byte(key))
	surplus := int(t.count(string(q), 1)) - limit
	if surplus <= 0 {
		return ticket
	}
	var places, keys []string
	for place, key := range t.Scan(string(q), "") {
		places, keys = append(places, place), append(keys, string(key))
		if len(places) == surplus {
			break
		}
	}
	for i, place := range places {
		t.Delete(string(q), place)
		evict(keys[i])
	}
	t.count(string(q), -int64(len(places)))
	return ticket
}

// dequeue gives a ticket back, if it is still in the queue.
func (t *txn) dequeue(q queue, ticket uint64) {
	if ticket != 0 && t.Get(string(q), ordinal(ticket)) != nil {
		t.Delete(string(q), ordinal(ticket))
		t.count(string(q), -1)
	}
}
