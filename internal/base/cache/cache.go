// Package cache is a bounded map whose readers take no lock, for what every call looks up.
package cache

import (
	"sync"
	"sync/atomic"
)

// A Cache makes room by the CLOCK algorithm: it drops an entry that nobody has
// read since the last sweep. An LRU list would make each read a write.
type Cache[K comparable, V any] struct {
	entries sync.Map // From K to *entry[K, V].
	size    int

	mu   sync.Mutex
	ring []*entry[K, V]
	hand int
}

type entry[K comparable, V any] struct {
	key   K
	value V
	read  atomic.Bool
}

// New returns a cache of at most size entries.
func New[K comparable, V any](size int) *Cache[K, V] { return &Cache[K, V]{size: size} }

// Get returns the value of a key, and whether there is one.
func (c *Cache[K, V]) Get(key K) (value V, found bool) {
	stored, found := c.entries.Load(key)
	if !found {
		return value, false
	}
	e := stored.(*entry[K, V])
	if !e.read.Load() { // Cores that only read can share the cache line.
		e.read.Store(true)
	}
	return e.value, true
}

// Add stores a value unless the key has one, and returns the one that it has then.
func (c *Cache[K, V]) Add(key K, value V) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first, found := c.Get(key); found {
		return first
	}
	e := &entry[K, V]{key: key, value: value}
	c.entries.Store(key, e)
	if len(c.ring) < c.size {
		c.ring = append(c.ring, e)
		return value
	}
	// One lap at most, however fast readers mark the entries again.
	for spared := 0; spared < c.size && c.ring[c.hand].read.Load(); spared++ {
		c.ring[c.hand].read.Store(false)
		c.hand = (c.hand + 1) % c.size
	}
	c.entries.Delete(c.ring[c.hand].key)
	c.ring[c.hand], c.hand = e, (c.hand+1)%c.size
	return value
}
