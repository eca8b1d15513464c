package ephemeral

import (
	"slices"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// AllClaims returns the claims that count in every service, in order.
func (r *Registry) AllClaims() []Status {
	return r.sortedClaims(func(*Claim, bool) bool { return true })
}

// Holds returns those of AllClaims that are held.
func (r *Registry) Holds() []Status {
	return r.sortedClaims(func(_ *Claim, held bool) bool { return held })
}

func (r *Registry) sortedClaims(keep func(*Claim, bool) bool) (claims []Status) {
	r.EachClaim(keep, func(s Status) { claims = append(claims, s) })
	slices.SortFunc(claims, Status.Compare)
	return claims
}

// Published publishes what has changed, and returns the list of a service.
func Published(c *catalog.Catalog, key catalog.ServiceKey) *catalog.View {
	c.Publish(func(catalog.ServiceKey) {})
	return c.View(key)
}
