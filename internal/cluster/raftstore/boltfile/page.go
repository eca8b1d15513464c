package boltfile

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"math"
)

// The layout of version 2 of bbolt's file, as in its package internal/common.
const (
	magic, version = 0xED0CDAED, 2

	branchPage, leafPage, metaPage, freelistPage = 0x01, 0x02, 0x04, 0x10
	// bucketElement marks an element of a leaf whose value is a bucket: the number of its
	// root page, a sequence number, and if that page is 0, a leaf.
	bucketElement = 0x01
	noFreelist    = math.MaxUint64

	headerSize, elementSize, bucketSize, metaSize = 16, 16, 16, 64
	leastPageSize, greatestPageSize               = 1 << 10, 64 << 10
)

var native = binary.NativeEndian

// A page is a header and what follows it, which may overflow into further pages.
type page []byte

func (p page) id() uint64    { return native.Uint64(p) }
func (p page) kind() uint16  { return native.Uint16(p[8:]) }
func (p page) count() int    { return int(native.Uint16(p[10:])) }
func (p page) pages() uint64 { return uint64(native.Uint32(p[12:])) + 1 }

func (p page) setHeader(id uint64, kind uint16) {
	native.PutUint64(p, id)
	native.PutUint16(p[8:], kind)
}

// An element points into its page. That of a branch has the child's number as its value.
type element struct {
	key, value []byte
	bucket     bool
}

// elements fails unless they are laid out as bbolt writes them: one after the other.
func (p page) elements() (all []element, ok bool) {
	if len(p) < headerSize || p.kind() != branchPage && p.kind() != leafPage {
		return nil, false
	}
	next := uint64(headerSize + p.count()*elementSize)
	if next > uint64(len(p)) {
		return nil, false
	}
	all = make([]element, p.count())
	for i := range all {
		at := headerSize + i*elementSize
		field := func(n int) uint64 { return uint64(native.Uint32(p[at+4*n:])) }
		flags, offset, keySize, valueSize := field(0), field(1), field(2), field(3)
		if p.kind() == branchPage {
			flags, offset, keySize, valueSize = 0, field(0), field(1), 0
		}
		if flags > bucketElement || uint64(at)+offset != next || keySize == 0 || next+keySize+valueSize > uint64(len(p)) {
			return nil, false
		}
		all[i] = element{key: p[next:][:keySize], value: p[next+keySize:][:valueSize], bucket: flags == bucketElement}
		if p.kind() == branchPage {
			all[i].value = p[at+8:][:8]
		}
		next += keySize + valueSize
	}
	return all, true
}

// free lists the pages that a freelist names.
func (p page) free() (ids []uint64, ok bool) {
	list, count := p[headerSize:], uint64(p.count())
	if count == math.MaxUint16 {
		list, count = list[8:], native.Uint64(list)
	}
	if p.kind() != freelistPage || count > uint64(len(list)/8) {
		return nil, false
	}
	for i := range count {
		ids = append(ids, native.Uint64(list[8*i:]))
	}
	return ids, true
}

// meta is the root of one transaction. The first two pages take turns at holding the latest.
type meta struct {
	Magic, Version, PageSize, Flags uint32
	Root, Sequence, Freelist        uint64
	// End is the number of pages that have ever been used.
	End, Transaction, Checksum uint64
}

func (m meta) encode() []byte {
	raw, _ := binary.Append(nil, native, m) // All fields have a fixed size.
	sum := fnv.New64a()
	_, _ = sum.Write(raw[:metaSize-8]) // It never fails.
	native.PutUint64(raw[metaSize-8:], sum.Sum64())
	return raw
}

func readMeta(file io.ReaderAt, offset int64) (m meta, ok bool, err error) {
	raw := make([]byte, metaSize)
	if _, err := file.ReadAt(raw, offset+headerSize); errors.Is(err, io.EOF) {
		return m, false, nil
	} else if err != nil {
		return m, false, unreadable(err)
	}
	_, _ = binary.Decode(raw, native, &m) // It has the right length.
	return m, m.Magic == magic && m.Version == version && string(m.encode()) == string(raw), nil
}

// latestMeta also reports whether both copies were sound.
func latestMeta(file io.ReaderAt) (latest meta, both bool, err error) {
	first, firstOK, err := readMeta(file, 0)
	for size := uint32(leastPageSize); err == nil && size <= greatestPageSize; size *= 2 {
		var second meta
		var ok bool
		if second, ok, err = readMeta(file, int64(size)); !ok || second.PageSize != size {
			continue
		}
		if firstOK && first.Transaction > second.Transaction {
			return first, true, nil
		}
		return second, firstOK, nil
	}
	if err == nil && !firstOK {
		err = Damagef("it does not begin as a database does")
	}
	return first, false, err
}
