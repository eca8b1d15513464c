package fuzzy

import (
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// maxKeyBytes is above the longest names of a service or a config.
const maxKeyBytes = 4096

// Key names a service or a config.
type Key = auth.Resource

func size(k Key) int { return len(k.Namespace) + len(k.Group) + len(k.Name) }

// Pattern selects the services, or the configs, of one namespace. Group and
// Name are exact, or have a * at either end or both.
type Pattern Key

// Check refuses a pattern with a blank part or of excessive length.
func (p Pattern) Check() error {
	if p.Namespace == "" || p.Group == "" || p.Name == "" || size(Key(p)) > maxKeyBytes {
		return fault.New(fault.Invalid, "fuzzy.bad-pattern", maxKeyBytes)
	}
	return nil
}

// Matches reports whether the pattern selects key.
func (p Pattern) Matches(key Key) bool {
	return p.Area == key.Area && p.Namespace == key.Namespace && matches(p.Group, key.Group) && matches(p.Name, key.Name)
}

// matches must agree with the Java SDK, which matches each pushed key again,
// also in what it does with a * in the middle.
func matches(pattern, text string) bool {
	fixed := strings.ReplaceAll(pattern, "*", "")
	switch anyStart, anyEnd := strings.HasPrefix(pattern, "*"), strings.HasSuffix(pattern, "*"); {
	case anyStart && anyEnd:
		return strings.Contains(text, fixed)
	case anyStart:
		return strings.HasSuffix(text, fixed)
	case anyEnd:
		return strings.HasPrefix(text, fixed)
	default:
		return fixed == pattern && pattern == text
	}
}
