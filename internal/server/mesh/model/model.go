// Package model maps the registry to the model of package discovery, and keeps
// that up to date one service at a time. xDS, Istio and DNS all read it.
package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
)

// Registry is what the model reads; naming.Service is one.
type Registry interface {
	Services(namespace string) []catalog.Summary
	Detail(catalog.ServiceKey) (naming.Detail, bool)
	View(catalog.ServiceKey) *catalog.View
	Watch(changed func(catalog.ServiceKey)) (stop func())
	Track(catalog.ServiceKey, auth.Client) *naming.Tracker
	Resolved(catalog.ServiceKey)
}

// Options say how services are named. Suffixes are in lower case.
type Options struct {
	Suffix        string
	AliasSuffixes []string
	// NacosHosts also serves the host names and ports that Nacos 2 does.
	NacosHosts bool
	// Exposes reports whether xDS and DNS may show a namespace.
	Exposes func(namespace string) bool
}

// maxDirty bounds the changes that are remembered for a reader who may never come.
const maxDirty = 10_000

// Model is the index of host names. It is built when it is first read, and each
// read first takes in the services that changed since the last.
type Model struct {
	source Registry
	opts   Options
	begin  sync.Once

	// dirtyMu is taken under the registry's lock, so nothing is called under it.
	dirtyMu sync.Mutex
	dirty   map[catalog.ServiceKey]struct{}
	// allDirty is set at first, and when dirty is full.
	allDirty bool
	wake     wake.Signal

	mu      sync.Mutex
	entries map[catalog.ServiceKey]*entry
	// candidates and hosts are by lower-case name; hosts has the winner, if any.
	candidates map[string][]*Host
	hosts      map[string]*Host
	// below counts the exposed hosts under each name, for DNS.
	below     map[string]int
	byAddress map[string]map[*entry]struct{}
	observers map[*func(Change)]struct{}
	rebuilds  int
}

// Change is one host name getting another Host. Either may be nil.
type Change struct{ Old, New *Host }

// New returns the model of source.
func New(source Registry, opts Options) *Model {
	return &Model{
		source: source, opts: opts, dirty: map[catalog.ServiceKey]struct{}{}, allDirty: true, wake: wake.NewSignal(),
		entries: map[catalog.ServiceKey]*entry{}, candidates: map[string][]*Host{}, hosts: map[string]*Host{},
		below: map[string]int{}, byAddress: map[string]map[*entry]struct{}{}, observers: map[*func(Change)]struct{}{},
	}
}

func (m *Model) markDirty(key catalog.ServiceKey) {
	m.dirtyMu.Lock()
	if len(m.dirty) < maxDirty {
		m.dirty[key] = struct{}{}
	} else {
		m.allDirty = true
	}
	m.dirtyMu.Unlock()
	m.wake.Send()
}

// lock takes mu and brings the model up to date.
func (m *Model) lock() {
	m.begin.Do(func() { m.source.Watch(m.markDirty) }) // It lasts as long as the registry.
	m.mu.Lock()
	m.dirtyMu.Lock()
	dirty, all := m.dirty, m.allDirty
	if len(dirty) == 0 && !all {
		m.dirtyMu.Unlock()
		return
	}
	m.dirty, m.allDirty = map[catalog.ServiceKey]struct{}{}, false
	m.dirtyMu.Unlock()
	if all {
		for key := range m.entries {
			dirty[key] = struct{}{}
		}
		for _, summary := range m.source.Services("") {
			dirty[summary.Key] = struct{}{}
		}
	}
	var pacer timeslice.Pacer // It keeps mu, since every reader needs the result.
	for key := range dirty {
		m.rebuild(key)
		pacer.Spend(timeslice.Size / 4)
	}
}

func (m *Model) rebuild(key catalog.ServiceKey) {
	m.rebuilds++
	old, names := m.entries[key], map[string]struct{}{}
	if old != nil {
		delete(m.entries, key)
		for address := range old.workloads {
			delete(m.byAddress[address], old)
			if len(m.byAddress[address]) == 0 {
				delete(m.byAddress, address)
			}
		}
		for _, host := range old.hosts {
			name := strings.ToLower(host.Hostname)
			m.candidates[name], names[name] = slices.DeleteFunc(m.candidates[name], func(h *Host) bool { return h == host }), struct{}{}
		}
	}
	if detail, exists := m.source.Detail(key); exists {
		e := newEntry(detail, m.source.View(key), old, m.opts)
		m.entries[key] = e
		for address := range e.workloads {
			if m.byAddress[address] == nil {
				m.byAddress[address] = map[*entry]struct{}{}
			}
			m.byAddress[address][e] = struct{}{}
		}
		for _, host := range e.hosts {
			name := strings.ToLower(host.Hostname)
			m.candidates[name], names[name] = append(m.candidates[name], host), struct{}{}
		}
	}
	for name := range names {
		m.award(name)
	}
}

// award gives a name to its best candidate. A Nacos name that two services share is
// given to neither, as nobody can say which of them a rule meant.
func (m *Model) award(name string) {
	candidates, change := m.candidates[name], Change{Old: m.exposed(name)}
	slices.SortFunc(candidates, func(a, b *Host) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.since, b.since), a.Key().Compare(b.Key()))
	})
	delete(m.hosts, name)
	if len(candidates) == 0 {
		delete(m.candidates, name)
	} else if len(candidates) == 1 || candidates[0].rank != nacosName {
		m.hosts[name] = candidates[0]
	}
	change.New = m.exposed(name)
	if change.New == change.Old {
		return
	}
	if change.Old == nil {
		m.countBelow(name, 1)
	} else if change.New == nil {
		m.countBelow(name, -1)
	}
	for observe := range m.observers {
		(*observe)(change)
	}
}

func (m *Model) countBelow(name string, delta int) {
	for _, parent, ok := strings.Cut(name, "."); ok; _, parent, ok = strings.Cut(parent, ".") {
		m.below[parent] += delta
		if m.below[parent] == 0 {
			delete(m.below, parent)
		}
	}
}

func (m *Model) exposed(name string) *Host {
	if host := m.hosts[name]; host != nil && m.opts.Exposes(host.Namespace) {
		return host
	}
	return nil
}

// sorted returns the hosts that keep accepts, in the order of their names.
func (m *Model) sorted(keep func(*Host) bool) []*Host {
	m.lock()
	m.mu.Unlock() // The model is up to date now.
	hosts := slices.DeleteFunc(timeslice.Collect(&m.mu, maps.Values(m.hosts)), func(h *Host) bool { return !keep(h) })
	timeslice.Sort(hosts, func(a, b *Host) int { return cmp.Compare(a.Hostname, b.Hostname) })
	return hosts
}

// Report says how a service appears in the mesh.
func (m *Model) Report(key catalog.ServiceKey) (report inspect.MeshReport) {
	m.lock()
	defer m.mu.Unlock()
	e := m.entries[key]
	if e == nil {
		return report
	}
	if !m.opts.Exposes(key.Namespace) {
		return inspect.MeshReport{Problems: []string{"its namespace is not in --mesh-namespaces"}}
	}
	report.Problems = slices.Clone(e.problems)
	for _, host := range e.hosts {
		if m.hosts[strings.ToLower(host.Hostname)] != host {
			report.Problems = append(report.Problems, fmt.Sprintf("it does not get the host %s, which belongs to another service", host.Hostname))
			continue
		}
		for _, port := range host.Ports {
			report.Hosts = append(report.Hosts, fmt.Sprintf("%s:%d", host.Hostname, port.Port))
		}
	}
	return report
}
