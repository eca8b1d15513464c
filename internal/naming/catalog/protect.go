package catalog

// Protects reports whether the protect threshold has callers given unhealthy
// instances as healthy, when so many of those in a list are healthy.
func (s Settings) Protects(healthy, listed int) bool {
	return s.Configured && healthy < listed && atOrBelow(s.ProtectThreshold, healthy, listed)
}

func atOrBelow(threshold float64, healthy, listed int) bool {
	return float64(healthy)/float64(listed) <= threshold
}
