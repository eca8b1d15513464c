package store

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"
)

// dataPrefix starts every bucket name and key, since bbolt takes no empty ones.
const dataPrefix = "/"

// reader implements durable.Reader.
type reader struct{ bolt *bbolt.Tx }

func (r reader) Get(bucket, key string) []byte {
	b := r.bolt.Bucket([]byte(dataPrefix + bucket))
	if b == nil {
		return nil
	}
	return b.Get([]byte(dataPrefix + key))
}

func (r reader) Scan(bucket, prefix string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		b := r.bolt.Bucket([]byte(dataPrefix + bucket))
		if b == nil {
			return
		}
		start, cursor := []byte(dataPrefix+prefix), b.Cursor()
		for key, value := cursor.Seek(start); bytes.HasPrefix(key, start); key, value = cursor.Next() {
			if !yield(string(key[len(dataPrefix):]), value) {
				return
			}
		}
	}
}

// commandTx implements durable.Tx. The commands of a batch share one bbolt
// transaction, so each keeps what it needs to undo itself.
type commandTx struct {
	reader
	index  uint64
	time   time.Time
	digest uint64
	undo   []write
	after  []func()
	err    error // The first write that bbolt refused.
}

// write sets a key. A nil value deletes it.
type write struct {
	bucket, key string
	value       []byte
}

func (t *commandTx) Index() uint64        { return t.index }
func (t *commandTx) Time() time.Time      { return t.time }
func (t *commandTx) AfterCommit(f func()) { t.after = append(t.after, f) }

func (t *commandTx) Put(bucket, key string, value []byte) {
	t.change(write{bucket, key, append([]byte{}, value...)})
}

func (t *commandTx) Delete(bucket, key string) { t.change(write{bucket, key, nil}) }

func (t *commandTx) change(w write) {
	old := write{w.bucket, w.key, t.Get(w.bucket, w.key)}
	if t.err != nil || (old.value == nil && w.value == nil) {
		return
	}
	if err := t.set(w); err != nil {
		t.err = fmt.Errorf("write to %s: %w", w.bucket, err)
		return
	}
	t.undo = append(t.undo, old)
	t.digest += w.hash() - old.hash()
}

func (t *commandTx) set(w write) error {
	b, err := t.bolt.CreateBucketIfNotExists([]byte(dataPrefix + w.bucket))
	if err != nil {
		return err
	}
	if w.value == nil {
		return b.Delete([]byte(dataPrefix + w.key))
	}
	return b.Put([]byte(dataPrefix+w.key), w.value)
}

func (t *commandTx) rollBack() (err error) {
	for _, w := range slices.Backward(t.undo) {
		err = errors.Join(err, t.set(w))
	}
	return err
}

func (w write) hash() uint64 {
	if w.value == nil {
		return 0
	}
	h := xxhash.NewWithSeed(xxhash.Sum64String(w.bucket + "\x00" + w.key))
	_, _ = h.Write(w.value) // It never fails.
	return h.Sum64()
}
