package raftstore

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// In format 1 the log file was that of hashicorp/raft-boltdb, without checksums.
const format1Entries, format1Stable = "logs", "conf"

// A logAudit is the result of reading a whole log file.
type logAudit struct {
	// current is false for a file that is new or in format 1.
	current bool
	bounds  bounds
	stable  stable
	// cipher is wrapped, and nil in a file that is not sealed.
	cipher []byte
	// corrupt is the head of the last entry whose content is damaged, if any.
	corrupt raft.Log
	// members are the entries that change them. The damaged ones have no data.
	members []*raft.Log
	// visit, if set, sees the entries that are whole, as they are stored.
	visit func(raft.Log)

	noted *bounds
	voted bool
}

func newLogAudit() *logAudit { return &logAudit{stable: stable{}} }

// read fails unless it is known what the node has promised: its votes, and
// the index and the term of every entry.
func (a *logAudit) read(image *boltfile.Image) error {
	err := image.Walk(a.record)
	switch {
	case err != nil:
		return err
	case image.OneMeta:
		return errOneMeta
	case a.current && (a.noted == nil || *a.noted != a.bounds || !a.voted):
		return boltfile.Damagef("it lacks entries or votes that it had")
	}
	return nil
}

// strict is read for a file that is in use.
func (a *logAudit) strict(image *boltfile.Image) error {
	a.current = true
	err := a.read(image)
	if err == nil && a.corrupt.Index > 0 {
		return errBadEntry(a.corrupt.Index)
	}
	return err
}

func (a *logAudit) record(bucket, key, value []byte) error {
	switch name := string(bucket); {
	case name == format1Stable:
		a.stable[string(key)] = bytes.Clone(value)
		return nil
	case name == format1Entries:
		e, err := decodeFormat1Entry(key, value)
		if err != nil {
			return err
		}
		return a.entry(e, true)
	case name == entriesBucket:
		e, whole, err := decodeEntry(key, value)
		a.current = true
		if err != nil {
			return err
		}
		return a.entry(e, whole)
	case name == boundsBucket && string(key) == name:
		noted, err := decodeBounds(value)
		a.current, a.noted = true, &noted
		return err
	case name == cipherBucket && string(key) == name:
		wrapped, ok := withoutChecksum(key, value)
		if !ok {
			return boltfile.Damagef("its key fails its checksum")
		}
		a.cipher = bytes.Clone(wrapped)
		return nil
	case name == stableBucket && string(key) == name:
		raw, ok := withoutChecksum(key, value)
		a.current, a.voted = true, ok && json.Unmarshal(raw, &a.stable) == nil
		return nil
	default:
		return boltfile.Damagef("it has a record that does not belong there")
	}
}

func (a *logAudit) entry(e raft.Log, whole bool) error {
	if a.bounds.first == 0 {
		a.bounds.first = e.Index
	} else if e.Index != a.bounds.last+1 {
		return boltfile.Damagef("entry %d is missing", a.bounds.last+1)
	}
	if e.Type == sealedCommand && a.cipher == nil {
		return boltfile.Damagef("its key is missing")
	}
	a.bounds.last = e.Index
	if e.Type == raft.LogConfiguration {
		a.members = append(a.members, cloneEntry(e))
	}
	if !whole {
		a.corrupt = e
	} else if a.visit != nil {
		a.visit(e)
	}
	return nil
}

func decodeFormat1Entry(key, raw []byte) (e raft.Log, err error) {
	err = codec.NewDecoderBytes(raw, new(codec.MsgpackHandle)).Decode(&e)
	if err != nil || !bytes.Equal(key, encodeNumber(e.Index)) || e.Term == 0 || e.Type > raft.LogConfiguration {
		return e, boltfile.Damagef("an entry cannot be decoded")
	}
	return e, nil
}

// migrate gives a file that is new or in format 1 the present layout.
func (a *logAudit) migrate(tx *bbolt.Tx) error {
	entries, err := tx.CreateBucketIfNotExists([]byte(entriesBucket))
	if err != nil {
		return err
	}
	if old := tx.Bucket([]byte(format1Entries)); old != nil {
		entries.FillPercent = 1
		err := old.ForEach(func(key, raw []byte) error {
			e, err := decodeFormat1Entry(key, raw)
			if err != nil {
				return err
			}
			return entries.Put(key, encodeEntry(&e))
		})
		if err := errors.Join(err, tx.DeleteBucket([]byte(format1Entries)), tx.DeleteBucket([]byte(format1Stable))); err != nil {
			return err
		}
	}
	return errors.Join(putRecord(tx, boundsBucket, a.bounds.encode()), a.stable.saveTo(tx))
}
