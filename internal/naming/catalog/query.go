package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/quota"
)

// Listing is an instance as an operator sees it.
type Listing struct {
	// Instance is the registration with the edit applied.
	Instance
	Registered Instance
	Edit       Edit
	Drained    bool
}

// Serves reports whether callers choose the instance.
func (l Listing) Serves() bool { return l.Healthy && l.Enabled && !l.Drained && l.Weight > 0 }

// Summary is what the catalog knows of a service beside its instances.
type Summary struct {
	Key      ServiceKey
	Settings Settings
	// Stored is true if Settings is a stored record, not just the defaults.
	Stored bool
	// Addresses is the number of addresses with an instance.
	Addresses int
}

// View returns the published list of a service. An unknown one has an empty list.
// It waits only if the view has to be built while that service is being changed,
// so the writer must not call it between a change and Publish.
func (c *Catalog) View(key ServiceKey) *View {
	c.index.RLock()
	s := c.peek(key)
	c.index.RUnlock()
	if view := s.current.Load(); view != nil {
		return view
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.Load() == nil {
		s.buildView()
	}
	return s.last
}

func (s *service) buildView() {
	view := &View{Key: s.key, Instances: make([]Instance, 0, s.size())}
	if s.settings != nil {
		view.protects, view.threshold = s.settings.Configured, s.settings.ProtectThreshold
	}
	for l := range s.listings {
		if l.Enabled && !l.Drained {
			view.Instances = append(view.Instances, l.Instance)
		}
	}
	if len(s.persistent) > 0 { // The others come in order.
		slices.SortFunc(view.Instances, func(a, b Instance) int { return a.Compare(b.Place) })
	}
	if !view.sameAs(s.last) {
		s.last, view.Outline = view, outlineOf(view.Instances)
	}
	s.current.Store(s.last)
}

// Listings returns every instance of a service, disabled and drained ones too,
// in the order of their places.
func (c *Catalog) Listings(key ServiceKey) []Listing {
	s := c.peek(key)
	listings := slices.AppendSeq(slices.Grow([]Listing(nil), s.size()), s.listings)
	if len(s.persistent) > 0 { // The others come in order.
		slices.SortFunc(listings, func(a, b Listing) int { return a.Compare(b.Place) })
	}
	return listings
}

// At returns the instances of a service at one address.
func (c *Catalog) At(key ServiceKey, addr Addr) []Listing {
	var listings []Listing
	s := c.peek(key)
	first, end := s.span(addr)
	for _, i := range s.ephemeral[first:end] {
		listings = append(listings, s.listing(*i))
	}
	if i, ok := s.persistent[addr]; ok {
		listings = append(listings, s.listing(i))
	}
	return listings
}

// Has reports whether a service has an instance at an address.
func (c *Catalog) Has(key ServiceKey, addr Addr) bool {
	s := c.peek(key)
	first, end := s.span(addr)
	_, persistent := s.persistent[addr]
	return first < end || persistent
}

// Edit returns the operator's edit of a place, or the zero Edit.
func (c *Catalog) Edit(key ServiceKey, place Place) Edit { return c.peek(key).edits[place] }

// Summary describes a service, and reports whether it exists.
func (c *Catalog) Summary(key ServiceKey) (Summary, bool) {
	s := c.peek(key)
	return s.summary(), s.exists
}

// Size returns the number of services that exist, and the sum of their Addresses.
func (c *Catalog) Size() (services, addresses int) { return c.existing, c.addresses }

// Use is Size for one namespace.
func (c *Catalog) Use(namespace string) quota.Amounts { return c.uses[namespace] }

// Uses returns the Use of every namespace.
func (c *Catalog) Uses() quota.Tally { return maps.Clone(c.uses) }

// Services yields every service that exists, in no order.
func (c *Catalog) Services(yield func(Summary) bool) {
	for _, s := range c.services {
		if s.exists && !yield(s.summary()) {
			return
		}
	}
}

// ServicesAt returns the services that have an instance on ip, in order.
func (c *Catalog) ServicesAt(ip string) []ServiceKey {
	var keys []ServiceKey
	for _, s := range c.byIP[strings.Trim(ip, "[]")] {
		keys = append(keys, s.key)
	}
	slices.SortFunc(keys, ServiceKey.Compare)
	return slices.Compact(keys)
}

// HasAddress reports whether a service has an instance whose ip:port contains part.
func (c *Catalog) HasAddress(key ServiceKey, part string) bool {
	s := c.peek(key)
	for addr := range s.persistent {
		if strings.Contains(addr.String(), part) {
			return true
		}
	}
	return slices.ContainsFunc(s.ephemeral, func(i *Instance) bool { return strings.Contains(i.String(), part) })
}

// Configured returns the number of services that have an operator's settings.
func (c *Catalog) Configured() int { return c.configured }

// UnusedServices yields those of Services that have neither instances nor such settings.
func (c *Catalog) UnusedServices(yield func(Summary) bool) {
	for s := range c.unused {
		if !yield(s.summary()) {
			return
		}
	}
}

func (s *service) summary() Summary {
	if s.settings == nil {
		return Summary{Key: s.key, Settings: Settings{Ephemeral: true}, Addresses: s.size()}
	}
	return Summary{Key: s.key, Settings: *s.settings, Stored: true, Addresses: s.size()}
}

func (s *service) listing(i Instance) Listing {
	edit := s.edits[i.Place]
	return Listing{Instance: edit.Apply(i), Registered: i, Edit: edit, Drained: s.drained[i.Addr]}
}

// listings yields each place once. Both kinds claim one only if two nodes gave
// a new service different kinds at the same moment; the stored kind then wins.
func (s *service) listings(yield func(Listing) bool) {
	for _, i := range s.ephemeral {
		if s.persistent[i.Addr].Place != i.Place && !yield(s.listing(*i)) {
			return
		}
	}
	for _, i := range s.persistent {
		if !yield(s.listing(i)) {
			return
		}
	}
}

// Tally counts the instances of one service.
type Tally struct {
	Key       ServiceKey
	Ephemeral bool
	// Of the Instances, Withdrawn are drained or disabled. The rest are Serving,
	// Unhealthy, or Weightless: healthy, but with the weight 0.
	Instances, Serving, Unhealthy, Weightless, Withdrawn int
	// Protected is true if callers are given the Unhealthy as healthy.
	Protected bool
}

// Tallies yields a count of every service that exists, in no order. It builds no lists.
func (c *Catalog) Tallies(yield func(Tally) bool) {
	for _, s := range c.services {
		if s.exists && !yield(s.tally()) {
			return
		}
	}
}

func (s *service) tally() Tally {
	t := Tally{Key: s.key, Ephemeral: s.settings == nil || s.settings.Ephemeral}
	for l := range s.listings {
		t.Instances++
		switch {
		case l.Drained || !l.Enabled:
			t.Withdrawn++
		case l.Serves():
			t.Serving++
		case l.Healthy:
			t.Weightless++
		default:
			t.Unhealthy++
		}
	}
	t.Protected = s.settings != nil && s.settings.Protects(t.Serving+t.Weightless, t.Instances-t.Withdrawn)
	return t
}
