package raftstore

import (
	"fmt"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/rollcall-registry/rollcall/internal/timeline"
)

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
