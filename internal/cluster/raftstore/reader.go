package raftstore

import (
	"bytes"
	"iter"

	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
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
	tx *bbolt.Tx
	// buckets must be there. One damaged page can hide a bucket together with its hashes.
	buckets map[string]bool
	cipher  *seal.Cipher
	damage  error
}

func (f *fileReader) guard(read func() error) {
	if f.damage == nil {
		f.damage = boltfile.Guard(read)
	}
}

// get is a scan that checks no value but the one asked for.
func (f *fileReader) get(bucket, key string) []byte {
	s := fileScan{file: f, bucket: bucket, prefix: []byte(dataPrefix + key), exact: true}
	s.seek()
	if !s.found {
		return nil
	}
	return s.value
}

// A fileScan is at one of the keys in the file that have a prefix, if found.
type fileScan struct {
	file         *fileReader
	bucket       string
	values, sums *bbolt.Cursor
	prefix       []byte
	exact        bool // The prefix is the whole key.

	found bool
	key   string
	value []byte
}

func (f *fileReader) seek(bucket, prefix string) *fileScan {
	s := &fileScan{file: f, bucket: bucket, prefix: []byte(dataPrefix + prefix)}
	s.seek()
	return s
}

func (s *fileScan) seek() {
	s.file.guard(func() error {
		values, sums := s.file.tx.Bucket([]byte(dataPrefix+s.bucket)), s.file.tx.Bucket([]byte(sumPrefix+s.bucket))
		if values == nil && sums == nil && !s.file.buckets[s.bucket] {
			return nil
		} else if values == nil || sums == nil {
			return errBadRecord(s.bucket)
		}
		s.values, s.sums = values.Cursor(), sums.Cursor()
		if err := s.move(func(c *bbolt.Cursor) ([]byte, []byte) { return c.Seek(s.prefix) }); err != nil || s.found && s.exact {
			return err
		}
		before := sums.Cursor()
		step := before.Prev
		if key, _ := before.Seek(s.prefix); key == nil {
			step = before.Last
		}
		key, sum := step()
		return checkKey(s.bucket, key, sum)
	})
}

func (s *fileScan) next() {
	s.found = false
	s.file.guard(func() error { return s.move((*bbolt.Cursor).Next) })
}

func (s *fileScan) move(step func(*bbolt.Cursor) (key, value []byte)) error {
	key, value := step(s.values)
	sumKey, sum := step(s.sums)
	if !bytes.Equal(key, sumKey) {
		return errBadRecord(s.bucket)
	}
	if !bytes.HasPrefix(key, s.prefix) || s.exact && len(key) > len(s.prefix) {
		return checkKey(s.bucket, key, sum)
	}
	s.key = string(key[len(dataPrefix):])
	err := checkRecord(s.bucket, s.key, value, sum)
	if err == nil {
		s.value, err = openRecord(s.file.cipher, s.bucket, s.key, value)
	}
	s.found = err == nil
	return err
}
