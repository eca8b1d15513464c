package clock

import (
	"fmt"
	"math"
	"regexp"
	"time"
)

// Duration is a length of time that is read by ParseDuration, and written as Go writes it.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = ParseDuration(string(text))
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

var leadingDays = regexp.MustCompile(`^([-+]?)([0-9.]+)d((?:[0-9.].*[a-z])?)$`)

// ParseDuration reads a length of time that someone typed. It is time.ParseDuration
// with days of 24 hours, which come first: 90d, 1.5d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	parts := leadingDays.FindStringSubmatch(text)
	if parts == nil {
		parts = []string{text, "", "0", text}
	}
	days, badDays := time.ParseDuration(parts[2] + "h")
	rest, badRest := time.Duration(0), error(nil)
	if parts[3] != "" || text == "" {
		rest, badRest = time.ParseDuration(parts[3])
	}
	if badDays != nil || badRest != nil || days > (math.MaxInt64-max(rest, 0))/24 {
		return 0, fmt.Errorf("invalid duration %.40q: write it like 90s, 15m, 1h30m or 7d", text)
	}
	if parts[1] == "-" {
		return -24*days - rest, nil
	}
	return 24*days + rest, nil
}
