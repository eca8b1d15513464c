package config

import (
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

const counters durable.Bucket[int64] = "config.counter"

// count adds delta to a named counter and returns its new value.
func count(tx durable.Tx, name string, delta int64) (int64, error) {
	n, _, err := counters.Get(tx, name)
	if err != nil {
		return 0, err
	}
	return n + delta, counters.Put(tx, name, n+delta)
}

// nextID returns a number that was never given out before.
func nextID(tx durable.Tx) (uint64, error) {
	n, err := count(tx, "id", 1)
	return uint64(n), err
}

// A queue names a bucket that remembers the order in which records came, so
// that the oldest can make room.
type queue string

// push adds a record's key and returns its ticket, and the keys that no longer
// fit, whose records the caller removes.
func (q queue) push(tx durable.Tx, key string, limit int) (ticket uint64, evicted []string, err error) {
	if ticket, err = nextID(tx); err != nil {
		return 0, nil, err
	}
	tx.Put(string(q), ordinal(ticket), []byte(key))
	length, err := count(tx, string(q), 1)
	if err != nil || length <= int64(limit) {
		return ticket, nil, err
	}
	var places []string
	for place, key := range tx.Scan(string(q), "") {
		places, evicted = append(places, place), append(evicted, string(key))
		length--
		if length <= int64(limit) {
			break
		}
	}
	for _, place := range places {
		tx.Delete(string(q), place)
	}
	return ticket, evicted, counters.Put(tx, string(q), length)
}

// remove gives a ticket back, if it is still in the queue.
func (q queue) remove(tx durable.Tx, ticket uint64) error {
	if ticket == 0 || tx.Get(string(q), ordinal(ticket)) == nil {
		return nil
	}
	tx.Delete(string(q), ordinal(ticket))
	_, err := count(tx, string(q), -1)
	return err
}
