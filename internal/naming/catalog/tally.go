package catalog

// Tally counts the instances of one service.
type Tally struct {
	Key       ServiceKey
	Ephemeral bool
	// Of the Instances, Withdrawn are drained or disabled. The rest are Serving or Unhealthy.
	Instances, Serving, Unhealthy, Withdrawn int
	// Protected is true if callers are given the Unhealthy as healthy.
	Protected bool
}

// Tallies yields a count of every service that exists, in no order. It builds no lists.
func (c *Catalog) Tallies(yield func(Tally) bool) {
	for _, s := range c.services {
		if s.exists && !yield(s.tally()) {
			return
		}
	}
}

func (s *service) tally() Tally {
	t := Tally{Key: s.key, Ephemeral: s.settings == nil || s.settings.Ephemeral}
	for l := range s.listings {
		t.Instances++
		switch {
		case l.Drained || !l.Enabled:
			t.Withdrawn++
		case l.Healthy:
			t.Serving++
		default:
			t.Unhealthy++
		}
	}
	t.Protected = s.settings != nil && s.settings.Protects(t.Serving, t.Serving+t.Unhealthy)
	return t
}
