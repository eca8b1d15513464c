package catalog

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rollcall-registry/rollcall/internal/quota"
)

// Catalog holds every service. It has one writer at a time, whose changes readers
// of a View see once it calls Publish. View alone is safe for concurrent use.
type Catalog struct {
	// index is held to add a service or remove one, and by View to find one.
	index    sync.RWMutex
	services map[ServiceKey]*service
	// byIP has a service once for each of its addresses on an IP that has an instance, without brackets.
	byIP map[string][]*service
	// unused holds the services that exist without instances or an operator's settings.
	unused map[*service]struct{}
	// changed are the services that wait for Publish.
	changed []*service
	// existing counts the services that exist, and addresses sums up their sizes.
	existing, addresses int
	// configured counts the services that have an operator's settings.
	configured int
	// uses has the same as existing and addresses, by namespace.
	uses quota.Tally

	// Left, unless nil, is told of each address that no longer has an instance in a service.
	Left func(ServiceKey, Addr)
}

type service struct {
	key ServiceKey
	// exists is false for a service of which only an edit or a drain is left.
	exists   bool
	settings *Settings
	// ephemeral is in the order of the places, of which addresses are distinct.
	// The instances are their claims' own, which saves a copy of each.
	ephemeral  []*Instance
	addresses  int
	persistent map[Addr]Instance
	edits      map[Place]Edit
	drained    map[Addr]bool

	// mu keeps a reader who builds the view apart from the writer, who holds it
	// from its first change until Publish. changing says so, to the writer.
	mu       sync.Mutex
	changing bool
	// last is the latest view that was built. current is the same, or nil if a change was published since.
	last    *View
	current atomic.Pointer[View]
}

// NewCatalog returns a catalog without services.
func NewCatalog() *Catalog {
	return &Catalog{
		services: map[ServiceKey]*service{},
		byIP:     map[string][]*service{},
		unused:   map[*service]struct{}{},
		uses:     quota.Tally{},
	}
}

// SetEphemeral replaces the ephemeral instances at one address of a service. It
// sorts them and keeps each, so they must not change.
func (c *Catalog) SetEphemeral(key ServiceKey, addr Addr, instances []*Instance) {
	slices.SortFunc(instances, func(a, b *Instance) int { return a.Compare(b.Place) })
	s := c.peek(key)
	first, end := s.span(addr)
	if old := s.ephemeral[first:end]; slices.EqualFunc(old, instances, func(a, b *Instance) bool { return *a == *b }) {
		if !s.changing {
			s.mu.Lock()
			defer s.mu.Unlock()
		}
		copy(old, instances) // The old ones would keep their claims in memory.
		return
	}
	c.changeAt(key, addr, func(s *service) {
		s.addresses += min(len(instances), 1) - min(end-first, 1)
		s.ephemeral = slices.Replace(s.ephemeral, first, end, instances...)
	})
}

// span returns where the ephemeral instances at an address are, or would be.
func (s *service) span(addr Addr) (first, end int) {
	first, _ = slices.BinarySearchFunc(s.ephemeral, addr, func(i *Instance, a Addr) int { return i.Addr.Compare(a) })
	for end = first; end < len(s.ephemeral) && s.ephemeral[end].Addr == addr; {
		end++
	}
	return first, end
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

// Publish lets readers see all changes since the last call, and then names each
// service that was touched. The next reader builds its view, so a burst of changes
// to a service that nobody reads builds none.
func (c *Catalog) Publish(changed func(ServiceKey)) {
	touched := c.changed
	c.changed = touched[:0] // First, so that no service is unlocked again after changed has panicked.
	for _, s := range touched {
		if !s.exists && len(s.edits)+len(s.drained) == 0 {
			c.setIndex(s, false)
		}
		s.current.Store(nil)
		s.changing = false
		s.mu.Unlock()
	}
	for _, s := range touched {
		changed(s.key)
	}
	clear(touched)
}

func (c *Catalog) setIndex(s *service, present bool) {
	c.index.Lock()
	defer c.index.Unlock()
	set(&c.services, s.key, s, present)
}

// peek returns a service for reading. An unknown one reads as empty.
func (c *Catalog) peek(key ServiceKey) *service {
	if s := c.services[key]; s != nil {
		return s
	}
	return &service{key: key}
}

func (c *Catalog) change(key ServiceKey, f func(*service)) {
	s := c.services[key]
	if s == nil {
		s = &service{key: key}
		c.setIndex(s, true)
	}
	if !s.changing {
		s.mu.Lock()
		s.changing, c.changed = true, append(c.changed, s)
	}
	wasUnused, before := s.isUnused(), s.use()
	c.count(s, -1)
	f(s)
	c.count(s, 1)
	if after := s.use(); after != before {
		c.uses.Add(key.Namespace, after.Minus(before))
	}
	if s.isUnused() != wasUnused {
		set(&c.unused, s, struct{}{}, !wasUnused)
	}
}

// count adds a service to the totals, or with a sign of -1 takes it out.
func (c *Catalog) count(s *service, sign int) {
	c.addresses += sign * s.size()
	if s.exists {
		c.existing += sign
	}
	if s.isConfigured() {
		c.configured += sign
	}
}

func (s *service) use() quota.Amounts {
	use := quota.Amounts{Instances: int64(s.size())}
	if s.exists {
		use.Services = 1
	}
	return use
}

func (s *service) isUnused() bool     { return s.exists && s.size() == 0 && !s.isConfigured() }
func (s *service) isConfigured() bool { return s.settings != nil && s.settings.Configured }

func (c *Catalog) changeAt(key ServiceKey, addr Addr, f func(*service)) {
	c.change(key, func(s *service) {
		before := s.size()
		f(s)
		s.exists = s.exists || s.size() > 0
		if s.size() > before {
			c.byIP[addr.Host()] = append(c.byIP[addr.Host()], s)
		} else if s.size() < before {
			services := c.byIP[addr.Host()]
			last := len(services) - 1
			services[slices.Index(services, s)] = services[last]
			services[last] = nil
			set(&c.byIP, addr.Host(), services[:last], last > 0)
			if c.Left != nil {
				c.Left(key, addr)
			}
		}
	})
}

func (s *service) size() int { return s.addresses + len(s.persistent) }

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
