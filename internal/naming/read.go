package naming

import (
	"iter"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// detailWork is about what it takes to describe an instance and do something with
// that, in the units of timeslice.
const detailWork = 8

// Detail is a service as an operator sees it on this node.
type Detail struct {
	catalog.Summary
	// Instances include the disabled and the drained.
	Instances []catalog.Listing
	// Claims say who registered the ephemeral ones, and which are held.
	Claims []ephemeral.Status
}

// Summary describes a service, and reports whether it exists.
func (r *Instances) Summary(key catalog.ServiceKey) (catalog.Summary, bool) { return r.summary(key) }

// Services returns the services of a namespace, or of all for "", in order.
func (r *Instances) Services(namespace string) []catalog.Summary {
	services := collect(r, r.catalog.Services, func(s catalog.Summary) (catalog.Summary, bool) {
		return s, namespace == "" || s.Key.Namespace == namespace
	})
	timeslice.Sort(services, func(a, b catalog.Summary) int { return a.Key.Compare(b.Key) })
	return slices.CompactFunc(services, func(a, b catalog.Summary) bool { return a.Key == b.Key })
}

// ServicesAt returns the services that have an instance on ip, in order.
func (r *Instances) ServicesAt(ip string) []catalog.ServiceKey {
	return read(r.registry, func() []catalog.ServiceKey { return r.catalog.ServicesAt(ip) })
}

// ServicesNear returns the services that have an instance whose ip:port contains part, in no order.
func (r *Instances) ServicesNear(part string) []catalog.ServiceKey {
	return collect(r, r.catalog.Services, func(s catalog.Summary) (catalog.ServiceKey, bool) {
		r.spend(s.Addresses)
		return s.Key, r.catalog.HasAddress(s.Key, part)
	})
}

// Summaries returns every service, in no order.
func (r *Instances) Summaries() []catalog.Summary {
	return collect(r, r.catalog.Services, func(s catalog.Summary) (catalog.Summary, bool) { return s, true })
}

// View returns the list of a service, without the registry's lock and without counting the caller as a poller.
func (r *Instances) View(key catalog.ServiceKey) *catalog.View { return r.catalog.View(key) }

// Watch calls changed for each service that may have changed, appeared or gone,
// until stop is called. changed runs under the registry's lock: it must only
// take note, and not call the Service.
func (r *Instances) Watch(changed func(catalog.ServiceKey)) (stop func()) {
	r.update(func() { r.watchers = append(r.watchers, &changed) })
	return func() {
		r.update(func() {
			r.watchers = slices.DeleteFunc(r.watchers, func(w *func(catalog.ServiceKey)) bool { return w == &changed })
		})
	}
}

// Detail describes a service with its instances, and reports whether it exists.
func (r *Instances) Detail(key catalog.ServiceKey) (detail Detail, exists bool) {
	r.update(func() {
		detail.Summary, exists = r.catalog.Summary(key)
		detail.Instances, detail.Claims = r.catalog.Listings(key), r.ephemeral.Claims(key)
	})
	return detail, exists
}

// Details yields the Detail of each of the services that still exists. Each is made
// when it is asked for, so that all are never in memory at once.
func (r *Instances) Details(services []catalog.Summary) iter.Seq[Detail] {
	return func(yield func(Detail) bool) {
		var pacer timeslice.Pacer
		for _, summary := range services {
			if detail, exists := r.Detail(summary.Key); exists && !yield(detail) {
				return
			}
			pacer.Spend(detailWork * (1 + summary.Addresses))
		}
	}
}

// Claims returns the claims of every node, in every service, that keep accepts.
func (r *Instances) Claims(keep func(c *ephemeral.Claim, held bool) bool) []ephemeral.Status {
	var found timeslice.List[ephemeral.Status]
	r.walk(func() { r.ephemeral.EachClaim(keep, found.Add) })
	claims := found.Slice()
	timeslice.Sort(claims, ephemeral.Status.Compare)
	return claims
}

// Digest is equal on nodes that serve the same lists.
func (r *Instances) Digest() (digest uint64) {
	var pacer timeslice.Pacer
	for _, summary := range r.Services("") {
		digest ^= r.View(summary.Key).Digest()
		pacer.Spend(1 + summary.Addresses)
	}
	return digest
}

// Tallies counts the instances of every service, in no order.
func (r *Instances) Tallies() []catalog.Tally {
	return collect(r, r.catalog.Tallies, func(tally catalog.Tally) (catalog.Tally, bool) {
		r.spend(tally.Instances)
		return tally, true
	})
}

// PublishedBy returns the claims of some processes, on any node.
func (r *Instances) PublishedBy(processes map[Process]bool) []ephemeral.Status {
	return r.Claims(func(c *ephemeral.Claim, _ bool) bool { return processes[ProcessBehind(*c.Publisher, c.Beats)] })
}

// LiveNodes returns the nodes that run, this one included, in order. Two nodes
// that hear of each other only through a third give the same answer.
func (r *Instances) LiveNodes() []peer.ID { return read(r.registry, r.ephemeral.LiveNodes) }
