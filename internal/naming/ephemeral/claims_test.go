package ephemeral

import "slices"

// AllClaims returns the claims that count in every service, in order.
func (r *Roll) AllClaims() []Status {
	return slices.SortedFunc(r.ClaimsWhere(func(*Claim, bool) bool { return true }), Status.Compare)
}

// Holds returns those of AllClaims that are held.
func (r *Roll) Holds() []Status {
	return slices.SortedFunc(r.ClaimsWhere(func(_ *Claim, held bool) bool { return held }), Status.Compare)
}
