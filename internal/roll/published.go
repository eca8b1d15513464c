package roll

// PublishedBy returns, in order, the claims that count of the publishers that keep accepts.
func (r *Roll) PublishedBy(keep func(by Publisher, beats bool) bool) []Status {
	return r.claimsWhere(func(e *entry) bool { return keep(*e.Publisher, e.Beats) })
}
