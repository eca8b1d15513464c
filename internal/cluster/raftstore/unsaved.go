package raftstore

import (
	"iter"
	"strings"

	"github.com/google/btree"
)

const (
	treeDegree = 16
	// writeOverhead is about what a write takes in memory beside its key and value.
	writeOverhead = 96
)

// A write sets a key of some bucket. A nil value deletes it.
type write struct {
	key   string
	value []byte
	index uint64 // Of the entry that made it.
}

func (w *write) size() int { return writeOverhead + len(w.key) + len(w.value) }

// unsaved holds the latest write of each key that the state file lacks.
type unsaved struct {
	buckets map[string]*btree.BTreeG[*write]
	bytes   int
	// at is where these writes take the file, which is at least at the index base.
	at   Position
	base uint64
}

func newUnsaved(saved Position) *unsaved {
	return &unsaved{buckets: map[string]*btree.BTreeG[*write]{}, at: saved, base: saved.Index}
}

// frozen returns a copy for readers, which later changes leave alone.
func (u *unsaved) frozen() *unsaved {
	c := *u
	c.buckets = make(map[string]*btree.BTreeG[*write], len(u.buckets))
	for name, tree := range u.buckets {
		c.buckets[name] = tree.Clone()
	}
	return &c
}

// after returns what is left once the file has been saved up to a position.
func (u *unsaved) after(saved Position) *unsaved {
	left := newUnsaved(saved)
	left.at = u.at
	for bucket := range u.buckets {
		for w := range u.scan(bucket, "") {
			if w.index > saved.Index {
				left.set(bucket, w)
			}
		}
	}
	return left
}

func (u *unsaved) get(bucket, key string) (w *write) {
	if tree := u.buckets[bucket]; tree != nil {
		w, _ = tree.Get(&write{key: key})
	}
	return w
}

// set returns the write that w replaces, or nil.
func (u *unsaved) set(bucket string, w *write) *write {
	tree := u.buckets[bucket]
	if tree == nil {
		tree = btree.NewG(treeDegree, func(a, b *write) bool { return a.key < b.key })
		u.buckets[bucket] = tree
	}
	u.bytes += w.size()
	old, had := tree.ReplaceOrInsert(w)
	if had {
		u.bytes -= old.size()
	}
	return old
}

// unset undoes the last set, given what that returned.
func (u *unsaved) unset(bucket string, w, old *write) {
	if old != nil {
		u.set(bucket, old)
		return
	}
	u.buckets[bucket].Delete(w)
	u.bytes -= w.size()
}

// scan yields the writes whose keys start with prefix, in ascending order.
func (u *unsaved) scan(bucket, prefix string) iter.Seq[*write] {
	return func(yield func(*write) bool) {
		if tree := u.buckets[bucket]; tree != nil {
			tree.AscendGreaterOrEqual(&write{key: prefix}, func(w *write) bool { return strings.HasPrefix(w.key, prefix) && yield(w) })
		}
	}
}
