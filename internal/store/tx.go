package store

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// dataPrefix starts every bucket name and key, since bbolt takes no empty ones.
const dataPrefix = "/"

// reader implements durable.Reader: the file, with the unsaved writes over it.
type reader struct {
	bolt    *bbolt.Tx
	unsaved *unsaved
}

func (r reader) Get(bucket, key string) []byte {
	if w := r.unsaved.get(bucket, key); w != nil {
		return w.value
	}
	b := r.bolt.Bucket([]byte(dataPrefix + bucket))
	if b == nil {
		return nil
	}
	return b.Get([]byte(dataPrefix + key))
}

func (r reader) Scan(bucket, prefix string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		file := r.seek(bucket, prefix)
		for w := range r.unsaved.scan(bucket, prefix) {
			for ; file.found && file.key <= w.key; file.next() {
				if file.key < w.key && !yield(file.key, file.value) {
					return
				}
			}
			if w.value != nil && !yield(w.key, w.value) {
				return
			}
		}
		for file.found && yield(file.key, file.value) {
			file.next()
		}
	}
}

// A fileScan is at one of the keys in the file that have a prefix, if found.
type fileScan struct {
	cursor *bbolt.Cursor
	prefix []byte
	found  bool
	key    string
	value  []byte
}

func (r reader) seek(bucket, prefix string) (s fileScan) {
	if b := r.bolt.Bucket([]byte(dataPrefix + bucket)); b != nil {
		s.cursor, s.prefix = b.Cursor(), []byte(dataPrefix+prefix)
		s.take(s.cursor.Seek(s.prefix))
	}
	return s
}

func (s *fileScan) next() { s.take(s.cursor.Next()) }

func (s *fileScan) take(key, value []byte) {
	if s.found = bytes.HasPrefix(key, s.prefix); s.found {
		s.key, s.value = string(key[len(dataPrefix):]), value
	}
}

// commandTx implements durable.Tx. It keeps what it needs to undo itself.
type commandTx struct {
	reader
	index  uint64
	time   time.Time
	digest uint64
	undo   []undo
	after  []func()
	events []timeline.Event
	err    error // The first write that the file could not take.
}

type undo struct {
	bucket         string
	made, replaced *write
}

func (t *commandTx) Index() uint64        { return t.index }
func (t *commandTx) Time() time.Time      { return t.time }
func (t *commandTx) AfterCommit(f func()) { t.after = append(t.after, f) }

func (t *commandTx) Record(e timeline.Event) { t.events = append(t.events, e) }

func (t *commandTx) Put(bucket, key string, value []byte) {
	t.change(bucket, key, append([]byte{}, value...))
}

func (t *commandTx) Delete(bucket, key string) { t.change(bucket, key, nil) }

func (t *commandTx) change(bucket, key string, value []byte) {
	old := t.Get(bucket, key)
	if t.err != nil || (old == nil && value == nil) {
		return
	}
	if len(dataPrefix)+len(key) > bbolt.MaxKeySize {
		t.err = fmt.Errorf("write to %s: %w", bucket, bolterrors.ErrKeyTooLarge)
		return
	}
	w := &write{key: key, value: value, index: t.index}
	t.undo = append(t.undo, undo{bucket, w, t.unsaved.set(bucket, w)})
	t.digest += hash(bucket, key, value) - hash(bucket, key, old)
}

func (t *commandTx) rollBack() {
	for _, u := range slices.Backward(t.undo) {
		t.unsaved.unset(u.bucket, u.made, u.replaced)
	}
}

func hash(bucket, key string, value []byte) uint64 {
	if value == nil {
		return 0
	}
	h := xxhash.NewWithSeed(xxhash.Sum64String(bucket + "\x00" + key))
	_, _ = h.Write(value) // It never fails.
	return h.Sum64()
}
