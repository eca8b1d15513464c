package ephemeral

import (
	"slices"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// AllClaims returns the claims that count in every service, in order.
func (r *Registry) AllClaims() []Status {
	return slices.SortedFunc(r.ClaimsWhere(func(*Claim, bool) bool { return true }), Status.Compare)
}

// Holds returns those of AllClaims that are held.
func (r *Registry) Holds() []Status {
	return slices.SortedFunc(r.ClaimsWhere(func(_ *Claim, held bool) bool { return held }), Status.Compare)
}

// Published publishes what has changed, and returns the list of a service.
func Published(c *catalog.Catalog, key catalog.ServiceKey) *catalog.View {
	c.Publish(func(catalog.ServiceKey) {})
	return c.View(key)
}
