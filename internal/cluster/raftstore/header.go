package raftstore

import (
	"encoding/json"
	"fmt"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"

	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// sealedFormat is that of a state file whose values are sealed.
const sealedFormat = 2

// header is saved in the same transaction as the writes that it counts.
type header struct {
	Format uint64 `json:"format"`
	// The digest in Position is that of the values as they are stored.
	Position
	// Cipher and ClearDigest are set in a sealed file. The digest that nodes compare is sealed
	// too: two copies of a file would otherwise give away the hash of what changed between them.
	Cipher      []byte `json:"cipher,omitempty"`
	ClearDigest []byte `json:"clearDigest,omitempty"`
	Checksum    uint64 `json:"checksum,omitempty"`
}

func newHeader(at Position, stored uint64, c *seal.Cipher) header {
	if c == nil {
		return header{Format: Format, Position: at}
	}
	h := header{Format: sealedFormat, Position: at, Cipher: c.Wrapped(), ClearDigest: c.Seal(encodeNumber(at.Digest), positionKey)}
	h.Digest = stored
	return h
}

// unseal returns what newHeader was given.
func (h header) unseal(keys seal.Keys) (at Position, c *seal.Cipher, err error) {
	if h.Format != sealedFormat {
		return h.Position, nil, nil
	}
	if c, err = unwrap(keys, h.Cipher); err != nil {
		return at, nil, err
	}
	at = h.Position
	digest, err := c.Open(h.ClearDigest, positionKey)
	if err == nil {
		at.Digest, err = decodeNumber(digest)
	}
	if err != nil || c == nil {
		return Position{}, nil, boltfile.Damagef("its header cannot be unsealed")
	}
	return at, c, nil
}

func (h header) sum() uint64 {
	text := fmt.Append(nil, h.Format, h.Index, h.Term, h.Digest)
	return xxhash.Sum64(append(append(text, h.Cipher...), h.ClearDigest...)) | 1
}

func writeHeader(tx *bbolt.Tx, h header) error {
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	h.Checksum = h.sum()
	raw, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return meta.Put(positionKey, raw)
}
