package raftstore

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// Beside each bucket of the state file is one with the same keys, which holds the hash of
// each record. A read consults both, so it notices a key that has vanished from one, and it
// calls a key absent only between two sound neighbours.
// The hashes add up to the digest in the header, which covers the file as a whole.
//
// The first release reads such a file, but does not keep the hashes up. The header that it
// writes has no checksum, and the hashes are then made anew from records that match the digest.
const sumPrefix = "#"

func hash(bucket, key string, value []byte) uint64 {
	if value == nil {
		return 0
	}
	h := xxhash.NewWithSeed(xxhash.Sum64String(bucket + "\x00" + key))
	_, _ = h.Write(value) // It never fails.
	return h.Sum64()
}

// encodeSum gives a record's hash, and a short one of its key, which can be checked without the value.
func encodeSum(key []byte, sum uint64) []byte {
	return binary.BigEndian.AppendUint32(encodeNumber(sum), uint32(xxhash.Sum64(key)))
}

// checkKey accepts a key of a bucket of hashes, or its end.
func checkKey(bucket string, key, sum []byte) error {
	if key != nil && (len(sum) != 12 || binary.BigEndian.Uint32(sum[8:]) != uint32(xxhash.Sum64(key))) {
		return errBadRecord(bucket)
	}
	return nil
}

func checkRecord(bucket, key string, value, sum []byte) error {
	if value == nil || len(sum) < 8 || binary.BigEndian.Uint64(sum) != hash(bucket, key, value) {
		return errBadRecord(bucket)
	}
	return nil
}

func errBadRecord(bucket string) error {
	return boltfile.Damagef("a record of %.40q is missing or fails its checksum", bucket)
}

// An audit is the result of reading a whole state file.
type audit struct {
	header
	// flaw is damage that has cost no record, and that making the hashes anew mends.
	flaw error
	// buckets are those that have records.
	buckets map[string]bool
	// least is the index that the file is known to have reached.
	least uint64
	// at and cipher are set by open.
	at     Position
	cipher *seal.Cipher
}

func newAudit() *audit { return &audit{buckets: map[string]bool{}} }

// open audits the file at path, and makes its hashes if need be.
func (a *audit) open(path string, keys seal.Keys) (*boltfile.DB, error) {
	db, err := boltfile.Open(path, boltfile.Options{}, func(image *boltfile.Image) (err error) {
		if err = a.read(image); err == nil {
			a.at, a.cipher, err = a.unseal(keys)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if a.flaw != nil || a.Checksum == 0 && a.Format != 0 {
		if err := db.Update(a.rehash); err != nil {
			return nil, errors.Join(err, db.Close())
		}
	}
	return db, nil
}

// read fails unless the records are those that were written.
func (a *audit) read(image *boltfile.Image) error {
	var digest uint64
	// Each record adds to its bucket's balance what its hash takes away.
	balances := map[string]uint64{}
	err := image.Walk(func(name, rawKey, value []byte) error {
		bucket, key := string(name[1:]), string(rawKey[1:])
		switch kind := string(name[:1]); {
		case bytes.Equal(name, metaBucket) && bytes.Equal(rawKey, positionKey):
			return a.readHeader(value)
		case string(rawKey[:1]) != dataPrefix:
			return errBadRecord(bucket)
		case kind == dataPrefix:
			sum := hash(bucket, key, value)
			digest += sum
			a.buckets[bucket] = true
			balances[bucket] += hash(bucket, key, encodeSum(rawKey, sum))
		case kind == sumPrefix:
			balances[bucket] -= hash(bucket, key, value)
		default:
			return errBadRecord(bucket)
		}
		return nil
	})
	if err != nil {
		return err
	}
	maps.DeleteFunc(balances, func(_ string, balance uint64) bool { return balance == 0 })
	if len(balances) > 0 && a.Checksum != 0 {
		a.flaw = errBadRecord(slices.Min(slices.Collect(maps.Keys(balances))))
	}
	switch {
	case digest != a.Digest && a.flaw != nil:
		return a.flaw
	case digest != a.Digest:
		return boltfile.Damagef("its records do not add up to its checksum")
	case a.Index < a.least:
		return boltfile.Damagef("it lacks records that it had")
	case image.OneMeta:
		a.flaw = errOneMeta
	}
	return nil
}

var errOneMeta = boltfile.Damagef("one of its two meta pages fails its checksum")

func (a *audit) readHeader(raw []byte) error {
	if err := json.Unmarshal(raw, &a.header); err != nil || a.Checksum != 0 && a.Checksum != a.sum() {
		return boltfile.Damagef("its header fails its checksum")
	}
	return checkVersion(a.Format, sealedFormat)
}

// strict is read for a file that is in use, where a flaw makes reads fail.
func (a *audit) strict(image *boltfile.Image) error {
	if err := a.read(image); err != nil {
		return err
	}
	return a.flaw
}

// rehash makes the hashes of a file that has passed the audit.
func (a *audit) rehash(tx *bbolt.Tx) error {
	var names []string
	err := tx.ForEach(func(name []byte, _ *bbolt.Bucket) error {
		names = append(names, string(name))
		return nil
	})
	var digest uint64
	for _, name := range names { // Those of the hashes come first.
		switch {
		case err != nil:
		case name[:1] == sumPrefix:
			err = tx.DeleteBucket([]byte(name))
		case name[:1] == dataPrefix:
			err = rehashBucket(tx, name[1:], &digest)
		}
	}
	if err != nil {
		return err
	}
	if digest != a.Digest {
		return boltfile.Damagef("it reads differently each time")
	}
	a.Format = max(a.Format, Format)
	return writeHeader(tx, a.header)
}

func rehashBucket(tx *bbolt.Tx, bucket string, digest *uint64) error {
	values, sums, err := createBuckets(tx, bucket)
	if err != nil {
		return err
	}
	return values.ForEach(func(key, value []byte) error {
		sum := hash(bucket, string(key[len(dataPrefix):]), value)
		*digest += sum
		return sums.Put(key, encodeSum(key, sum))
	})
}

func createBuckets(tx *bbolt.Tx, bucket string) (values, sums *bbolt.Bucket, err error) {
	if values, err = tx.CreateBucketIfNotExists([]byte(dataPrefix + bucket)); err != nil {
		return nil, nil, err
	}
	if sums, err = tx.CreateBucketIfNotExists([]byte(sumPrefix + bucket)); err != nil {
		return nil, nil, err
	}
	// Most new keys follow the last of their kind, so room left in a page would stay empty.
	values.FillPercent, sums.FillPercent = 0.9, 0.9
	return values, sums, nil
}
