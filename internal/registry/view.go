package registry

import (
	"slices"
	"strings"
	"sync"
)

// memoLimit bounds what one view caches, since callers choose the filters.
const memoLimit = 16

// View is the list of a service at one version. It never changes, and a service
// gets a new View only when callers could see a difference, so views can be
// compared as pointers.
type View struct {
	Key ServiceKey
	// Instances are the enabled ones that are not drained, with operators' edits
	// applied, in the order of their places.
	Instances []Instance

	protects  bool
	threshold float64

	mu   sync.Mutex
	memo []memo
}

type memo struct {
	key   any
	value func() any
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
	if float64(healthy)/float64(len(instances)) > v.threshold {
		return instances, false
	}
	instances = slices.Clone(instances)
	for n := range instances {
		instances[n].Healthy = true
	}
	return instances, true
}

// Lists reports whether the view has an instance at addr.
func (v *View) Lists(addr Addr) bool {
	_, found := slices.BinarySearchFunc(v.Instances, addr, func(i Instance, a Addr) int { return i.Addr.Compare(a) })
	return found
}

// Memo returns what build returns, computed once per view and key. Doors keep
// their encodings here, under key types of their own.
func Memo[K comparable, V any](v *View, key K, build func() V) V {
	v.mu.Lock()
	var once func() any
	for _, m := range v.memo {
		if k, ok := m.key.(K); ok && k == key {
			once = m.value
		}
	}
	if once == nil {
		once = sync.OnceValue(func() any { return build() })
		if len(v.memo) < memoLimit {
			v.memo = append(v.memo, memo{key, once})
		}
	}
	v.mu.Unlock()
	value, _ := once().(V)
	return value
}

func (v *View) sameAs(o *View) bool {
	return o != nil && v.protects == o.protects && v.threshold == o.threshold &&
		slices.EqualFunc(v.Instances, o.Instances, Instance.Equal)
}

// retire drops the encodings of a view that was replaced. Each client that last
// saw it keeps it, and they are many times its size.
func (v *View) retire() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.memo = nil
}
