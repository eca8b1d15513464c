package store

import (
	"bytes"
	"iter"

	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/store/boltfile"
)

// dataPrefix starts every bucket name and key, since bbolt takes no empty ones.
const dataPrefix = "/"

// reader implements durable.Reader: the file, with the unsaved writes over it.
type reader struct {
	file    *fileReader
	unsaved *unsaved
}

func (r reader) Get(bucket, key string) []byte {
	if w := r.unsaved.get(bucket, key); w != nil {
		return w.value
	}
	return r.file.get(bucket, key)
}

func (r reader) Scan(bucket, prefix string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		file := r.file.seek(bucket, prefix)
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

// A fileReader gives out only records that match their hashes. Once it has met damage
// it finds nothing, and whoever opened it must discard what was made of its answers.
type fileReader struct {
	tx     *bbolt.Tx
	damage error
}

func (f *fileReader) guard(read func() error) (sound bool) {
	if f.damage == nil {
		f.damage = boltfile.Guard(read)
	}
	return f.damage == nil
}

func (f *fileReader) get(bucket, key string) (value []byte) {
	lookUp := func(prefix string) []byte {
		if b := f.tx.Bucket([]byte(prefix + bucket)); b != nil {
			return b.Get([]byte(dataPrefix + key))
		}
		return nil
	}
	sound := f.guard(func() error {
		value = lookUp(dataPrefix)
		return checkRecord(bucket, key, value, lookUp(sumPrefix))
	})
	if !sound {
		return nil
	}
	return value
}

// A fileScan is at one of the keys in the file that have a prefix, if found.
type fileScan struct {
	file         *fileReader
	bucket       string
	values, sums *bbolt.Cursor
	prefix       []byte

	found bool
	key   string
	value []byte
}

func (f *fileReader) seek(bucket, prefix string) *fileScan {
	s := &fileScan{file: f, bucket: bucket, prefix: []byte(dataPrefix + prefix)}
	f.guard(func() error {
		values, sums := f.tx.Bucket([]byte(dataPrefix+bucket)), f.tx.Bucket([]byte(sumPrefix+bucket))
		if (values == nil) != (sums == nil) {
			return errBadRecord(bucket)
		} else if values != nil {
			s.values, s.sums = values.Cursor(), sums.Cursor()
		}
		return nil
	})
	if s.values != nil {
		s.move(func(c *bbolt.Cursor) ([]byte, []byte) { return c.Seek(s.prefix) })
	}
	return s
}

func (s *fileScan) next() { s.move((*bbolt.Cursor).Next) }

func (s *fileScan) move(step func(*bbolt.Cursor) (key, value []byte)) {
	s.found = false
	s.file.guard(func() error {
		key, value := step(s.values)
		sumKey, sum := step(s.sums)
		if !bytes.Equal(key, sumKey) {
			return errBadRecord(s.bucket)
		}
		if !bytes.HasPrefix(key, s.prefix) {
			return nil
		}
		s.key, s.value = string(key[len(dataPrefix):]), value
		err := checkRecord(s.bucket, s.key, value, sum)
		s.found = err == nil
		return err
	})
}
