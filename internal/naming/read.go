package naming

import (
	"iter"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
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
func (s *Service) Summary(key catalog.ServiceKey) (catalog.Summary, bool) {
	s.lock()
	defer s.unlock()
	return s.catalog.Summary(key)
}

// Services returns the services of a namespace, or of all for "", in order.
func (s *Service) Services(namespace string) []catalog.Summary {
	services := collect(s, func(yield func(catalog.Summary) bool) {
		for summary := range spending(s, s.catalog.Services()) {
			if (namespace == "" || summary.Key.Namespace == namespace) && !yield(summary) {
				return
			}
		}
	})
	timeslice.Sort(services, func(a, b catalog.Summary) int { return a.Key.Compare(b.Key) })
	return slices.CompactFunc(services, func(a, b catalog.Summary) bool { return a.Key == b.Key })
}

// ServicesAt returns the services that have an instance on ip, in order.
func (s *Service) ServicesAt(ip string) []catalog.ServiceKey {
	s.lock()
	defer s.unlock()
	return s.catalog.ServicesAt(ip)
}

// View returns the list of a service, without counting the caller as a poller.
func (s *Service) View(key catalog.ServiceKey) *catalog.View {
	s.lock()
	defer s.unlock()
	return s.catalog.View(key)
}

// Detail describes a service with its instances, and reports whether it exists.
func (s *Service) Detail(key catalog.ServiceKey) (Detail, bool) {
	s.lock()
	defer s.unlock()
	summary, exists := s.catalog.Summary(key)
	return Detail{Summary: summary, Instances: s.catalog.Listings(key), Claims: s.roll.Claims(key)}, exists
}

// Details yields the Detail of each of the services that still exists. Each is made
// when it is asked for, so that all are never in memory at once.
func (s *Service) Details(services []catalog.Summary) iter.Seq[Detail] {
	return func(yield func(Detail) bool) {
		var pacer timeslice.Pacer
		for _, summary := range services {
			if detail, exists := s.Detail(summary.Key); exists && !yield(detail) {
				return
			}
			pacer.Spend(detailWork * (1 + summary.Addresses))
		}
	}
}

// Claims returns the claims of every node in every service.
func (s *Service) Claims() []ephemeral.Status {
	return s.claims(func(*ephemeral.Claim, bool) bool { return true })
}

func (s *Service) claims(keep func(c *ephemeral.Claim, held bool) bool) []ephemeral.Status {
	claims := collect(s, s.roll.ClaimsWhere(keep))
	timeslice.Sort(claims, ephemeral.Status.Compare)
	return claims
}

// Digest is equal on nodes that serve the same lists.
func (s *Service) Digest() (digest uint64) {
	var pacer timeslice.Pacer
	for _, summary := range s.Services("") {
		digest ^= s.View(summary.Key).Digest()
		pacer.Spend(1 + summary.Addresses)
	}
	return digest
}
