package ephemeral

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// uncheckedHold is how long missed beats are overlooked while health checks are
// off. It is the time without a heartbeat after which Nacos drops a client in any case.
const uncheckedHold = 3 * time.Minute

// SetBeats sets the interval of instances that have none of their own, and
// whether missed beats count against an instance.
func (r *Registry) SetBeats(interval time.Duration, checked bool) {
	r.beatInterval, r.unchecked = interval, !checked
}

// Timing is an instance's schedule. The cluster's interval is not asked of one
// whose own timeouts would run out between two beats.
func (r *Registry) Timing(i catalog.Instance) catalog.Timing {
	t := i.Timing()
	if _, own := i.Metadata.Lookup(catalog.BeatIntervalKey); !own && r.beatInterval > 0 && r.beatInterval < min(t.Unhealthy, t.Remove) {
		t.Interval = r.beatInterval
	}
	return t
}

// overlooks reports whether a loss is held only because health checks are off.
func (r *Registry) overlooks(l eviction.Loss) bool {
	return r.unchecked && l.Cause == eviction.Silence && l.For < uncheckedHold
}
