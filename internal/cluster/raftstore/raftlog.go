package raftstore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// The log file has a bucket of entries, and two buckets with one record each. Those are
// always there and have checksums, so neither a vote nor the last entry can vanish unnoticed.
// A sealed file has a third, with its cipher. That sorts before the entries, so whoever salvages them has read it.
const (
	entriesBucket = "entries"
	boundsBucket  = "bounds"
	stableBucket  = "stable"
	cipherBucket  = "cipher"
)

var logOptions = boltfile.Options{NoFreelist: true} // Half of the file is free after a trim, and it is small enough to scan at a start.

// bounds are the first and the last index of a log without gaps, or both 0.
type bounds struct{ first, last uint64 }

func (b bounds) has(index uint64) bool { return index != 0 && b.first <= index && index <= b.last }

func (b bounds) encode() []byte { return binary.BigEndian.AppendUint64(encodeNumber(b.first), b.last) }

func decodeBounds(raw []byte) (bounds, error) {
	value, ok := withoutChecksum([]byte(boundsBucket), raw)
	if !ok || len(value) != 16 {
		return bounds{}, boltfile.Damagef("the note of where the log ends is missing or fails its checksum")
	}
	return bounds{binary.BigEndian.Uint64(value), binary.BigEndian.Uint64(value[8:])}, nil
}

// raftLog implements raft.LogStore and raft.StableStore.
type raftLog struct {
	db   *boltfile.DB
	disk disk
	// cipher changes only while the directory is being opened.
	cipher *seal.Cipher
	// onDamage is told of damage before the call that met it returns.
	onDamage func(error)

	mu sync.Mutex // Orders the writes.
	// cipherSaved says that this run has put the cipher into the file. It needs mu.
	cipherSaved bool
	bounds      atomic.Pointer[bounds]
	stable      atomic.Pointer[stable]
	// corrupt refuses all writes once there is damage, so that Open finds the file as it was.
	corrupt atomic.Bool

	// addedBytes counts since the last trim. It starts at the size of the file,
	// so that restarts cannot put a trim off for ever.
	addedBytes atomic.Int64
	grown      wake.Signal
}

// openRaftLog also returns what it found in the file.
func openRaftLog(path string, disk disk, keys seal.Keys) (*raftLog, *logAudit, error) {
	found := newLogAudit()
	var cipher *seal.Cipher
	db, err := boltfile.Open(path, logOptions, func(image *boltfile.Image) (err error) {
		err = found.read(image)
		var keyErr error
		cipher, keyErr = unwrap(keys, found.cipher)
		return cmp.Or(keyErr, err) // Nothing is repaired under a wrong key.
	})
	if err != nil {
		return nil, nil, err
	}
	if !found.current {
		if err := db.Update(found.migrate); err != nil {
			return nil, nil, errors.Join(err, db.Close())
		}
	}
	l := &raftLog{db: db, disk: disk, cipher: cipher, onDamage: func(error) {}, grown: wake.NewSignal()}
	l.addedBytes.Store(boltfile.Allocated(path))
	l.bounds.Store(&found.bounds)
	l.stable.Store(&found.stable)
	return l, found, nil
}

func (l *raftLog) noting(err error) error {
	if boltfile.IsDamage(err) {
		l.corrupt.Store(true)
		l.onDamage(err)
	}
	return err
}

func (l *raftLog) Close() error                { return l.db.Close() }
func (l *raftLog) FirstIndex() (uint64, error) { return l.bounds.Load().first, nil }
func (l *raftLog) LastIndex() (uint64, error)  { return l.bounds.Load().last, nil }

func (l *raftLog) GetLog(index uint64, entry *raft.Log) error {
	return l.noting(l.db.View(func(tx *bbolt.Tx) error {
		return boltfile.Guard(func() error { return getEntry(tx, l.cipher, index, entry) })
	}))
}

func getEntry(tx *bbolt.Tx, c *seal.Cipher, index uint64, entry *raft.Log) error {
	b, err := decodeBounds(tx.Bucket([]byte(boundsBucket)).Get([]byte(boundsBucket)))
	if err != nil {
		return err
	}
	if !b.has(index) {
		return raft.ErrLogNotFound
	}
	key := encodeNumber(index)
	e, whole, _ := decodeEntry(key, tx.Bucket([]byte(entriesBucket)).Get(key))
	if !whole {
		return errBadEntry(index)
	}
	opened, err := openEntry(c, e)
	if err == nil {
		*entry = *opened
	}
	return err
}

func (l *raftLog) update(write func(*bbolt.Tx) error) error {
	if l.corrupt.Load() {
		return boltfile.Damagef("an entry fails its checksum")
	}
	return l.db.Update(write)
}

// change edits the entries, and moves the bounds to what edit returns.
func (l *raftLog) change(edit func(*bbolt.Bucket, bounds) (bounds, error)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var next bounds
	err := l.update(func(tx *bbolt.Tx) (err error) {
		entries := tx.Bucket([]byte(entriesBucket))
		entries.FillPercent = 1 // They are only ever added at the end.
		if next, err = edit(entries, *l.bounds.Load()); err != nil {
			return err
		}
		if l.cipher != nil && !l.cipherSaved {
			err = putRecord(tx, cipherBucket, bytes.Clone(l.cipher.Wrapped()))
		}
		return errors.Join(err, putRecord(tx, boundsBucket, next.encode()))
	})
	if err == nil {
		l.bounds.Store(&next)
		l.cipherSaved = l.cipher != nil
	}
	return l.noting(err)
}

// IsMonotonic makes Raft drop the whole log when it installs a snapshot.
// Entries from before the gap might never have been committed.
func (l *raftLog) IsMonotonic() bool { return true }

func (l *raftLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *raftLog) StoreLogs(entries []*raft.Log) error {
	if err := l.disk.withBallast(func() error { return l.putEntries(entries) }); err != nil {
		return err
	}
	for _, entry := range entries {
		l.addedBytes.Add(int64(len(entry.Data)))
	}
	l.grown.Send()
	return nil
}

// putEntries drops all else if the entries do not join the log, which they do not after a snapshot.
func (l *raftLog) putEntries(entries []*raft.Log) error {
	return l.change(func(bucket *bbolt.Bucket, b bounds) (bounds, error) {
		for _, e := range entries {
			if b.first == 0 || e.Index < b.first || e.Index > b.last+1 {
				if err := deleteEntries(bucket, b); err != nil {
					return b, err
				}
				b = bounds{first: e.Index}
			}
			if err := bucket.Put(encodeNumber(e.Index), encodeEntry(sealEntry(l.cipher, e))); err != nil {
				return b, err
			}
			b.last = max(b.last, e.Index)
		}
		return b, nil
	})
}

func (l *raftLog) DeleteRange(first, last uint64) error {
	return l.change(func(bucket *bbolt.Bucket, b bounds) (bounds, error) {
		gone := bounds{max(first, b.first), min(last, b.last)}
		switch {
		case gone.first > gone.last:
		case gone == b:
			b = bounds{}
		case gone.first == b.first:
			b.first = gone.last + 1
		case gone.last == b.last:
			b.last = gone.first - 1
		default:
			return b, fmt.Errorf("deleting the entries %d to %d would leave a gap", first, last)
		}
		return b, deleteEntries(bucket, gone)
	})
}

func (l *raftLog) clear() error { return l.DeleteRange(0, math.MaxUint64) }

func deleteEntries(bucket *bbolt.Bucket, b bounds) (err error) {
	for index := b.first; err == nil && b.has(index); index++ {
		err = bucket.Delete(encodeNumber(index))
	}
	return err
}

// putRecord sets the one record of a bucket, which has the bucket's name.
func putRecord(tx *bbolt.Tx, name string, value []byte) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(name))
	if err != nil {
		return err
	}
	return bucket.Put([]byte(name), withChecksum([]byte(name), value))
}

// holds reports whether the log has the entry that took a state to a position.
// All before it are then committed too.
func (l *raftLog) holds(at Position) bool {
	var entry raft.Log
	return l.GetLog(at.Index, &entry) == nil && entry.Term == at.Term
}

// end is the last index that the log or the snapshot holds.
func (l *raftLog) end() (uint64, error) {
	snapshot, err := l.snapshot()
	return max(l.bounds.Load().last, snapshot.Index), err
}

// stable is the votes, and all else that is kept by key.
type stable map[string][]byte

func (l *raftLog) Get(key []byte) ([]byte, error) {
	value, found := (*l.stable.Load())[string(key)]
	if !found {
		return nil, errors.New("not found") // Raft knows it by this text.
	}
	return value, nil
}

func (l *raftLog) Set(key, value []byte) error {
	return l.disk.withBallast(func() error { return l.set(key, value) })
}

func (l *raftLog) set(key, value []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := maps.Clone(*l.stable.Load())
	next[string(key)] = append([]byte{}, value...)
	err := l.update(next.saveTo)
	if err == nil {
		l.stable.Store(&next)
	}
	return l.noting(err)
}

func (l *raftLog) GetUint64(key []byte) (uint64, error) {
	raw, err := l.Get(key)
	if err != nil {
		return 0, err
	}
	return decodeNumber(raw)
}

func (l *raftLog) SetUint64(key []byte, value uint64) error { return l.set(key, encodeNumber(value)) }

func (s stable) saveTo(tx *bbolt.Tx) error {
	raw, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return putRecord(tx, stableBucket, raw)
}

func (l *raftLog) getJSON(key string, value any) (found bool, err error) {
	raw, found := (*l.stable.Load())[key]
	if !found {
		return false, nil
	}
	err = json.Unmarshal(raw, value)
	return err == nil, err
}

func (l *raftLog) setJSON(key string, value any) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return l.Set([]byte(key), raw)
}
