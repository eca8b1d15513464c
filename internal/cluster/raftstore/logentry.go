package raftstore

import (
	"bytes"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// An entry is stored under its index as a head with a checksum of its own, its
// extensions and its data. So what it is stays known when what it holds is damaged.
//
// The head is the term, the checksum of the rest, the length of the extensions and the type.
const entryHead = 8 + 8 + 4 + 1

func encodeEntry(e *raft.Log) []byte {
	raw := make([]byte, entryHead+checksumSize, entryHead+checksumSize+len(e.Extensions)+len(e.Data))
	raw = append(append(raw, e.Extensions...), e.Data...)
	head := binary.BigEndian.AppendUint64(raw[:0], e.Term)
	head = binary.BigEndian.AppendUint64(head, xxhash.Sum64(raw[entryHead+checksumSize:]))
	head = append(binary.BigEndian.AppendUint32(head, uint32(len(e.Extensions))), byte(e.Type))
	withChecksum(encodeNumber(e.Index), head) // It goes into raw.
	return raw
}

// decodeEntry gives an entry that points into raw. Unless it is whole, it has only its head.
func decodeEntry(key, raw []byte) (e raft.Log, whole bool, err error) {
	end := min(len(raw), entryHead+checksumSize)
	head, ok := withoutChecksum(key, raw[:end])
	if !ok || len(head) != entryHead || len(key) != 8 {
		return e, false, boltfile.Damagef("the head of an entry is missing or fails its checksum")
	}
	e = raft.Log{Index: binary.BigEndian.Uint64(key), Term: binary.BigEndian.Uint64(head), Type: raft.LogType(head[20])}
	rest := raw[end:]
	if xxhash.Sum64(rest) != binary.BigEndian.Uint64(head[8:]) {
		return e, false, nil
	}
	split := binary.BigEndian.Uint32(head[16:])
	if split > 0 {
		e.Extensions = rest[:split]
	}
	e.Data = rest[split:]
	return e, true, nil
}

func errBadEntry(index uint64) error { return boltfile.Damagef("entry %d fails its checksum", index) }

func cloneEntry(e raft.Log) *raft.Log {
	e.Extensions, e.Data = bytes.Clone(e.Extensions), bytes.Clone(e.Data)
	return &e
}

const checksumSize = 8

// withChecksum appends to value a checksum of it and its key.
func withChecksum(key, value []byte) []byte {
	return binary.BigEndian.AppendUint64(value, hash("", string(key), value))
}

func withoutChecksum(key, raw []byte) (value []byte, ok bool) {
	end := len(raw) - checksumSize
	if end < 0 {
		return nil, false
	}
	return raw[:end], binary.BigEndian.Uint64(raw[end:]) == hash("", string(key), raw[:end])
}
