package naming

import (
	"slices"

	"github.com/rollcall-registry/rollcall/internal/registry"
	"github.com/rollcall-registry/rollcall/internal/roll"
)

// Detail is a service as an operator sees it on this node.
type Detail struct {
	registry.Summary
	// Instances include the disabled and the drained.
	Instances []registry.Listing
	// Claims say who registered the ephemeral ones, and which are held.
	Claims []roll.Status
}

// Summary describes a service, and reports whether it exists.
func (s *Service) Summary(key registry.ServiceKey) (registry.Summary, bool) {
	s.lock()
	defer s.unlock()
	return s.catalog.Summary(key)
}

// Services returns the services of a namespace, or of all for "", in order.
func (s *Service) Services(namespace string) []registry.Summary {
	var services []registry.Summary
	s.step(func() {
		for summary := range s.catalog.Services() {
			if namespace == "" || summary.Key.Namespace == namespace {
				services = append(services, summary)
			}
		}
	})
	slices.SortFunc(services, func(a, b registry.Summary) int { return a.Key.Compare(b.Key) })
	return services
}

// ServicesAt returns the services that have an instance on ip, in order.
func (s *Service) ServicesAt(ip string) []registry.ServiceKey {
	s.lock()
	defer s.unlock()
	return s.catalog.ServicesAt(ip)
}

// View returns the list of a service, without counting the caller as a poller.
func (s *Service) View(key registry.ServiceKey) *registry.View {
	s.lock()
	defer s.unlock()
	return s.catalog.View(key)
}

// Detail describes a service with its instances, and reports whether it exists.
func (s *Service) Detail(key registry.ServiceKey) (Detail, bool) {
	s.lock()
	defer s.unlock()
	summary, exists := s.catalog.Summary(key)
	return Detail{Summary: summary, Instances: s.catalog.Listings(key), Claims: s.roll.Claims(key)}, exists
}

// Claims returns the claims of every node in every service.
func (s *Service) Claims() []roll.Status {
	s.lock()
	defer s.unlock()
	return s.roll.AllClaims()
}

// Digest is equal on nodes that serve the same lists.
func (s *Service) Digest() uint64 {
	var digest uint64
	for _, summary := range s.Services("") {
		digest ^= s.View(summary.Key).Digest()
	}
	return digest
}
