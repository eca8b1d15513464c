package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rollcall-registry/rollcall/internal/base/memo"
)

// View is the list of a service at one version. It never changes, and a service
// gets a new View only when callers could see a difference, so views can be
// compared as pointers.
type View struct {
	Key ServiceKey
	// Instances are the enabled ones that are not drained, with operators' edits
	// applied, in the order of their places.
	Instances []Instance
	*Outline
	// Memo is where protocols keep their encodings.
	Memo memo.Table

	protects  bool
	threshold float64
	digest    atomic.Uint64
}

// Filter narrows a view.
type Filter struct {
	// Clusters is a comma-separated list; "" means all.
	Clusters    string
	HealthyOnly bool
}

// Select returns the instances that pass the filter; the caller must not change
// them. If the healthy share of those is at or below the service's protect
// threshold, all are shown as healthy and protected is true.
func (v *View) Select(f Filter) (instances []Instance, protected bool) {
	instances = v.Instances
	if f != (Filter{}) {
		clusters := strings.Split(f.Clusters, ",")
		instances = slices.DeleteFunc(slices.Clone(instances), func(i Instance) bool {
			return f.HealthyOnly && !i.Healthy || f.Clusters != "" && !slices.Contains(clusters, i.Cluster)
		})
	}
	if !v.protects || len(instances) == 0 {
		return instances, false
	}
	healthy := 0
	for _, i := range instances {
		if i.Healthy {
			healthy++
		}
	}
	if !atOrBelow(v.threshold, healthy, len(instances)) {
		return instances, false
	}
	instances = slices.Clone(instances)
	for n := range instances {
		instances[n].Healthy = true
	}
	return instances, true
}

// IsEmpty reports whether the view has no instance in clusters, a list as in a Filter.
func (v *View) IsEmpty(clusters string) bool {
	names := strings.Split(clusters, ",")
	return !slices.ContainsFunc(v.Instances, func(i Instance) bool { return clusters == "" || slices.Contains(names, i.Cluster) })
}

// Digest is equal on nodes that serve the same list, and 0 for an empty one.
func (v *View) Digest() uint64 {
	if v.digest.Load() == 0 && len(v.Instances) > 0 {
		h := sha256.New()
		for _, i := range v.Instances {
			// fmt prints a map in key order.
			h.Write(fmt.Appendln(nil, v.Key, i.Addr, i.Cluster, i.Weight, i.Healthy, i.Metadata.Map()))
		}
		v.digest.Store(binary.BigEndian.Uint64(h.Sum(nil)))
	}
	return v.digest.Load()
}

func (v *View) sameAs(o *View) bool {
	return o != nil && v.protects == o.protects && v.threshold == o.threshold &&
		slices.Equal(v.Instances, o.Instances)
}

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
