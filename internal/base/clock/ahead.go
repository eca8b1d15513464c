package clock

import "time"

// Ahead returns how far another clock is certainly ahead of this one, or if
// negative behind it, given that it read theirs between asked and answered.
// A slow answer thus never looks like a wrong clock.
func Ahead(theirs, asked, answered time.Time) time.Duration {
	return max(theirs.Sub(answered), 0) + min(theirs.Sub(asked), 0)
}
