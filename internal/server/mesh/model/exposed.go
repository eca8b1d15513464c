package model

import (
	"context"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
)

// Exposed is the part of the model that xDS and DNS show without credentials.
// They must not read it before the node has its data.
type Exposed struct{ m *Model }

// Exposed returns the namespaces that the operator chose to expose.
func (m *Model) Exposed() Exposed { return Exposed{m} }

// Zones returns the suffix, and then those of aliases.
func (x Exposed) Zones() []string {
	return append([]string{x.m.opts.Suffix}, x.m.opts.AliasSuffixes...)
}

// Host returns the host with that name, in any case, or nil.
func (x Exposed) Host(name string) *Host {
	x.m.lock()
	defer x.m.mu.Unlock()
	return x.m.exposed(strings.ToLower(name))
}

// Hosts returns all hosts, in the order of their names.
func (x Exposed) Hosts() []*Host {
	return x.m.sorted(func(h *Host) bool { return x.m.opts.Exposes(h.Namespace) })
}

// HasBelow reports whether any host lies under a lower-case name.
func (x Exposed) HasBelow(name string) bool {
	x.m.lock()
	defer x.m.mu.Unlock()
	return x.m.below[name] > 0
}

// HasAddress reports whether any service has an instance at a canonical address.
func (x Exposed) HasAddress(address string) bool {
	x.m.lock()
	defer x.m.mu.Unlock()
	for e := range x.m.byAddress[address] {
		if x.m.opts.Exposes(e.key.Namespace) {
			return true
		}
	}
	return false
}

// Resolved notes that a host was looked up in DNS, so that a drain waits for the answer to expire.
func (x Exposed) Resolved(host *Host) { x.m.source.Resolved(host.Key()) }

// Track counts an xDS client as a subscriber of the service behind a host.
func (x Exposed) Track(host *Host, client auth.Client) *naming.Tracker {
	return x.m.source.Track(host.Key(), client)
}

// Rebuilds counts the times that a service has been mapped.
func (x Exposed) Rebuilds() int {
	x.m.mu.Lock()
	defer x.m.mu.Unlock()
	return x.m.rebuilds
}

// Observe calls changed for each change until stop is called. changed runs under
// the model's lock, and must only take note.
func (x Exposed) Observe(changed func(Change)) (stop func()) {
	x.m.lock()
	defer x.m.mu.Unlock()
	x.m.observers[&changed] = struct{}{}
	return func() {
		x.m.mu.Lock()
		defer x.m.mu.Unlock()
		delete(x.m.observers, &changed)
	}
}

// Follow takes in changes as they happen until ctx ends, for the observers.
func (x Exposed) Follow(ctx context.Context) {
	for x.m.wake.Wait(ctx) {
		x.m.lock()
		x.m.mu.Unlock()
	}
}
