package boltfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// An Image is the file as one transaction left it. It is read with plain reads and
// trusts no byte, so damage can neither crash it nor lead it in circles.
type Image struct {
	// OneMeta says that one of the two meta pages is damaged, so that the image
	// may lack the last transaction.
	OneMeta bool

	file io.ReaderAt
	meta meta
	// nodes and used are set by the first Walk that succeeds.
	nodes []node
	used  []bool
}

// A node is a branch or a leaf, with the checksum of the bytes that were visited.
type node struct{ id, pages, sum uint64 }

// A Visit is given one record. The bytes are valid only during the call.
type Visit func(bucket, key, value []byte) error

func newImage(file io.ReaderAt) (*Image, error) {
	m, both, err := latestMeta(file)
	return &Image{file: file, meta: m, OneMeta: !both}, err
}

// Walk checks the structure of the file, and visits all records in order.
// Buckets do not nest. A later Walk visits only bytes that the first has seen.
func (m *Image) Walk(visit Visit) error {
	w := walk{Image: m, visit: visit, reached: make([]bool, m.meta.End)}
	w.reached[0], w.reached[1] = true, true
	if err := w.tree(m.meta.Root, nil, nil, new([]byte)); err != nil {
		return err
	}
	if err := w.freelist(); err != nil {
		return err
	}
	m.nodes, m.used = w.seen, w.reached
	return nil
}

type walk struct {
	*Image
	visit   Visit
	reached []bool
	seen    []node
	spare   []page // Buffers that are not in use.
}

func (w *walk) load(id uint64) (p page, err error) {
	if last := len(w.spare) - 1; last >= 0 {
		p, w.spare = w.spare[last], w.spare[:last]
	}
	if id >= w.meta.End {
		return nil, Damagef("it points to page %d, beyond its end", id)
	}
	if p, err = w.read(p[:0], id, 1); err != nil {
		return nil, err
	}
	if p.id() != id || p.pages() > w.meta.End-id || slices.Contains(w.reached[id:][:p.pages()], true) {
		return nil, Damagef("page %d is not the page that belongs there", id)
	}
	for i := range p.pages() {
		w.reached[id+i] = true
	}
	return w.read(p, id+1, p.pages()-1)
}

// read appends pages to p.
func (m *Image) read(p page, id, pages uint64) (page, error) {
	size := int(pages) * int(m.meta.PageSize)
	p = slices.Grow(p, size)[:len(p)+size]
	if _, err := m.file.ReadAt(p[len(p)-size:], int64(id)*int64(m.meta.PageSize)); errors.Is(err, io.EOF) {
		return nil, Damagef("it is cut short before page %d of %d", id+pages, m.meta.End)
	} else if err != nil {
		return nil, unreadable(err)
	}
	return p, nil
}

// tree walks the pages below id, which begin with the key first, if that is known.
// bucket is nil in the tree of buckets, and last is the key that was visited before.
func (w *walk) tree(id uint64, bucket, first []byte, last *[]byte) error {
	p, err := w.load(id)
	if err != nil {
		return err
	}
	defer func() { w.spare = append(w.spare, p) }()
	this := node{id: id, pages: p.pages(), sum: xxhash.Sum64(p)}
	if w.nodes != nil && w.nodes[len(w.seen)] != this {
		return changed(id)
	}
	w.seen = append(w.seen, this)
	elements, ok := p.elements()
	if !ok || len(elements) == 0 && (first != nil || p.kind() == branchPage) || first != nil && !bytes.Equal(first, elements[0].key) {
		return malformed(id)
	}
	if p.kind() == leafPage {
		return w.leaf(id, elements, bucket, last)
	}
	for _, e := range elements {
		if err := w.tree(native.Uint64(e.value), bucket, e.key, last); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) leaf(id uint64, elements []element, bucket []byte, last *[]byte) (err error) {
	for _, e := range elements {
		if bytes.Compare(e.key, *last) <= 0 || e.bucket != (bucket == nil) {
			return malformed(id)
		}
		*last = append((*last)[:0], e.key...)
		if e.bucket {
			err = w.bucket(id, e)
		} else {
			err = w.visit(bucket, e.key, e.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) bucket(id uint64, e element) error {
	if len(e.value) < bucketSize {
		return malformed(id)
	}
	if root := native.Uint64(e.value); root != 0 {
		return w.tree(root, e.key, nil, new([]byte))
	}
	inline := page(e.value[bucketSize:])
	elements, ok := inline.elements()
	if !ok || inline.kind() != leafPage || inline.id() != 0 {
		return malformed(id)
	}
	return w.leaf(id, elements, e.key, new([]byte))
}

// freelist makes sure that bbolt would not write over a page that is in use.
func (w *walk) freelist() error {
	if w.meta.Freelist == noFreelist {
		return nil
	}
	p, err := w.load(w.meta.Freelist)
	if err != nil {
		return err
	}
	ids, ok := p.free()
	for i, id := range ids {
		ok = ok && id < w.meta.End && !w.reached[id] && (i == 0 || id > ids[i-1])
	}
	if !ok {
		return malformed(w.meta.Freelist)
	}
	return nil
}

func malformed(id uint64) error { return Damagef("page %d is malformed", id) }
func changed(id uint64) error   { return Damagef("page %d reads differently each time", id) }

// firstNode follows the two meta pages and an empty freelist in what WriteTo writes.
const firstNode = 3

// Size is the length of what WriteTo writes. The image must have been walked.
func (m *Image) Size() int64 {
	pages := uint64(firstNode)
	for _, n := range m.nodes {
		pages += n.pages
	}
	return int64(pages) * int64(m.meta.PageSize)
}

// WriteTo writes a database of the pages that Walk has seen, numbered anew so
// that none is free. It stops before a page that has changed since.
func (m *Image) WriteTo(w io.Writer) (written int64, err error) {
	moved, end := make(map[uint64]uint64, len(m.nodes)), uint64(firstNode)
	for _, n := range m.nodes {
		moved[n.id], end = end, end+n.pages
	}
	size, head := int(m.meta.PageSize), m.meta
	head.Root, head.Freelist, head.End = moved[head.Root], 2, end
	p := make(page, firstNode*size)
	for id := range 2 {
		head.Transaction = uint64(id)
		p[id*size:].setHeader(uint64(id), metaPage)
		copy(p[id*size+headerSize:], head.encode())
	}
	p[2*size:].setHeader(2, freelistPage)

	out := bufio.NewWriterSize(w, 256<<10)
	_, _ = out.Write(p) // The next write repeats an error.
	for _, n := range m.nodes {
		if p, err = m.read(p[:0], n.id, n.pages); err != nil {
			return 0, err
		}
		if xxhash.Sum64(p) != n.sum {
			return 0, changed(n.id)
		}
		p.setHeader(moved[n.id], p.kind())
		elements, _ := p.elements() // Walk has checked them.
		for _, e := range elements {
			if e.bucket || p.kind() == branchPage {
				native.PutUint64(e.value, moved[native.Uint64(e.value)]) // The 0 of an inline bucket stays.
			}
		}
		if _, err := out.Write(p); err != nil {
			return 0, err
		}
	}
	return m.Size(), out.Flush()
}

// gaps yields the offset and length of each run of pages that Walk did not reach.
func (m *Image) gaps() iter.Seq2[int64, int64] {
	return func(yield func(int64, int64) bool) {
		size, start := int64(m.meta.PageSize), 0
		for id := range len(m.used) + 1 {
			if id < len(m.used) && !m.used[id] {
				continue
			}
			if id > start && !yield(int64(start)*size, int64(id-start)*size) {
				return
			}
			start = id + 1
		}
	}
}
