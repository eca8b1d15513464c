package listen

import (
	"fmt"
	"slices"
)

// State is the best evidence that a listener has the version meant for it.
type State int

// The states, from the worst up.
const (
	Rejected   State = iota // The application said that it refuses the version.
	Overridden              // The application said that it runs a local file.
	Pending                 // Nothing shows that it knows of the version.
	Notified                // It was told of a change.
	Fetched                 // The content was sent to it.
	Holds                   // Its SDK reported the md5.
	Applied                 // The application said that it runs the version.
)

func stateNames() []string {
	return []string{"rejected", "overridden", "pending", "notified", "fetched", "holds", "applied"}
}

func (s State) String() string { return stateNames()[s] }

// MarshalText implements encoding.TextMarshaler.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *State) UnmarshalText(text []byte) error {
	i := slices.Index(stateNames(), string(text))
	if i < 0 {
		return fmt.Errorf("unknown state %q", text)
	}
	*s = State(i)
	return nil
}
