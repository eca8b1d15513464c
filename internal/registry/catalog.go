package registry

import (
	"iter"
	"maps"
	"slices"
)

// Catalog holds every service. Each setter updates the state, the indexes and
// the set of changed services in one step. It is not safe for concurrent use.
type Catalog struct {
	services map[ServiceKey]*service
	// byIP counts, per IP and service, the addresses that have an instance.
	byIP    map[string]map[ServiceKey]int
	changed map[ServiceKey]struct{}
}

type service struct {
	// exists is false for a service of which only an edit or a drain is left.
	exists     bool
	settings   *Settings
	ephemeral  map[Addr][]Instance
	persistent map[Addr]Instance
	edits      map[Place]Edit
	drained    map[Addr]bool

	view  *View
	stale bool
}

// NewCatalog returns a catalog without services.
func NewCatalog() *Catalog {
	return &Catalog{
		services: map[ServiceKey]*service{},
		byIP:     map[string]map[ServiceKey]int{},
		changed:  map[ServiceKey]struct{}{},
	}
}

// SetEphemeral replaces the ephemeral instances at one address of a service.
func (c *Catalog) SetEphemeral(key ServiceKey, addr Addr, instances []Instance) {
	if slices.EqualFunc(c.peek(key).ephemeral[addr], instances, Instance.Equal) {
		return
	}
	c.changeAt(key, addr, func(s *service) { set(&s.ephemeral, addr, instances, len(instances) > 0) })
}

// PutPersistent adds or replaces the persistent instance at an address.
func (c *Catalog) PutPersistent(key ServiceKey, i Instance) {
	c.changeAt(key, i.Addr, func(s *service) { set(&s.persistent, i.Addr, i, true) })
}

// DeletePersistent removes the persistent instance at an address.
func (c *Catalog) DeletePersistent(key ServiceKey, addr Addr) {
	c.changeAt(key, addr, func(s *service) { delete(s.persistent, addr) })
}

// SetEdit replaces the edit of a place; the zero Edit removes it.
func (c *Catalog) SetEdit(key ServiceKey, place Place, e Edit) {
	c.change(key, func(s *service) { set(&s.edits, place, e, !e.IsZero()) })
}

// SetDrained takes an address out of the lists, or puts it back.
func (c *Catalog) SetDrained(key ServiceKey, addr Addr, drained bool) {
	if c.peek(key).drained[addr] != drained {
		c.change(key, func(s *service) { set(&s.drained, addr, true, drained) })
	}
}

// SetSettings replaces the stored record of a service.
func (c *Catalog) SetSettings(key ServiceKey, settings Settings) {
	c.change(key, func(s *service) { s.settings, s.exists = &settings, true })
}

// Forget drops the stored record of a service, and the service too if it has
// no instances.
func (c *Catalog) Forget(key ServiceKey) {
	c.change(key, func(s *service) { s.settings, s.exists = nil, s.size() > 0 })
}

// TakeChanged returns the services that were touched since the last call.
func (c *Catalog) TakeChanged() iter.Seq[ServiceKey] {
	if len(c.changed) == 0 {
		return func(func(ServiceKey) bool) {}
	}
	changed := c.changed
	c.changed = map[ServiceKey]struct{}{}
	return maps.Keys(changed)
}

// peek returns a service for reading. An unknown one reads as empty.
func (c *Catalog) peek(key ServiceKey) *service {
	if s := c.services[key]; s != nil {
		return s
	}
	return &service{}
}

func (c *Catalog) change(key ServiceKey, f func(*service)) {
	s := c.peek(key)
	f(s)
	s.stale = true
	c.changed[key] = struct{}{}
	set(&c.services, key, s, s.exists || len(s.edits) > 0 || len(s.drained) > 0)
}

func (c *Catalog) changeAt(key ServiceKey, addr Addr, f func(*service)) {
	c.change(key, func(s *service) {
		before := s.size()
		f(s)
		s.exists = s.exists || s.size() > 0
		counts := c.byIP[addr.IP]
		n := counts[key] + s.size() - before
		set(&counts, key, n, n > 0)
		set(&c.byIP, addr.IP, counts, len(counts) > 0)
	})
}

func (s *service) size() int { return len(s.ephemeral) + len(s.persistent) }

// set stores or deletes one entry, making the map when it is first needed.
func set[K comparable, V any](m *map[K]V, key K, value V, present bool) {
	switch {
	case !present:
		delete(*m, key)
	case *m == nil:
		*m = map[K]V{key: value}
	default:
		(*m)[key] = value
	}
}
