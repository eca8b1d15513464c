package api

import "time"

// Scope is the namespace and the group of a request. An input embeds it.
type Scope struct {
	Namespace string `query:"namespace" default:"public"`
	Group     string `query:"group" default:"DEFAULT_GROUP"`
}

// Duration is a length of time written as Go writes it, such as 90s or 1h30m.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(string(text))
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }
