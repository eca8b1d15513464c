// Package memo keeps what is derived from a value that never changes, such as its
// encodings, for as long as that is in demand. The garbage collector takes what
// nobody asks for while it runs, so a cache needs no bound of its own and costs no
// lasting memory. The price is one more derivation per collection at most.
package memo

import (
	"sync"
	"weak"
)

// limit bounds the entries of one table, since callers choose the keys.
const limit = 16

// A Table belongs to one value. The zero value is ready.
type Table struct {
	mu      sync.Mutex
	entries weak.Pointer[[]*entry]
}

type entry struct {
	key any

	mu    sync.Mutex // Held while the value is built.
	value any
}

// Get returns what build returns, which may be from an earlier call with an equal
// key. Each use has a key type of its own.
func Get[K comparable, V any](t *Table, key K, build func() V) V {
	e := entryOf(t, key)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.value == nil {
		e.value = build()
	}
	value, _ := e.value.(V)
	return value
}

func entryOf[K comparable](t *Table, key K) *entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	entries := t.entries.Value()
	if entries == nil {
		entries = new([]*entry)
		t.entries = weak.Make(entries)
	}
	for _, e := range *entries {
		if k, ok := e.key.(K); ok && k == key {
			return e
		}
	}
	e := &entry{key: key}
	if len(*entries) < limit {
		*entries = append(*entries, e)
	}
	return e
}
