package catalog

import (
	"hash/maphash"
	"slices"
	"sync"
)

var outlineSeed = maphash.MakeSeed()

// An Outline stands for a View that a client was given, and knows only its
// addresses. It is a tenth of the size, and keeps no instance in memory.
type Outline struct {
	hashes []uint64
	sorted sync.Once // Few outlines are ever searched.
}

func outlineOf(instances []Instance) *Outline {
	o := &Outline{hashes: make([]uint64, len(instances))}
	for n := range instances {
		o.hashes[n] = maphash.Comparable(outlineSeed, instances[n].Addr)
	}
	return o
}

// Lists reports whether the view had an instance at addr.
func (o *Outline) Lists(addr Addr) bool {
	o.sorted.Do(func() { slices.Sort(o.hashes) })
	_, found := slices.BinarySearch(o.hashes, maphash.Comparable(outlineSeed, addr))
	return found
}

// Matches reports whether o, which may be nil, is the outline of a view. It takes
// all empty lists for one, as an unknown service has no view of its own.
func (o *Outline) Matches(v *View) bool {
	return o != nil && (o == v.Outline || len(o.hashes)+len(v.Instances) == 0)
}
