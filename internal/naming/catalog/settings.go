package catalog

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// Settings is the stored record of a service. A persistent service always has
// one, an ephemeral service only once an operator has changed it.
type Settings struct {
	Ephemeral bool `json:"ephemeral"`
	// Configured is set once an operator has given the values below. Only then
	// does the protect threshold apply.
	Configured       bool              `json:"configured,omitempty"`
	ProtectThreshold float64           `json:"protectThreshold,omitempty"`
	Metadata         map[string]string `json:"metadata,omitempty"`
	// Selector is kept for the tools that set it. It selects nothing.
	Selector string                     `json:"selector,omitempty"`
	Clusters map[string]ClusterSettings `json:"clusters,omitempty"`
	// AliasSince is the place in the log at which each of Aliases was added.
	AliasSince map[string]uint64 `json:"aliasSince,omitempty"`
}

// Aliases returns the further host names that the service asks for in a mesh.
func (s Settings) Aliases() []string {
	aliases := strings.FieldsFunc(strings.ToLower(s.Metadata["mesh.hosts"]), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	slices.Sort(aliases)
	return slices.Compact(aliases)
}

// Version changes with the protect threshold, the metadata and the selector.
func (s Settings) Version() string {
	return digest("%v %q %q", s.ProtectThreshold, s.Metadata, s.Selector)
}

// Version changes with anything of the check that an operator can see, and so not with its password.
func (c Check) Version() string {
	return digest("%q %d %t %q %q %d %q %q", c.Type, c.Port, c.UseInstancePort, c.Path, c.Headers, c.ExpectedStatus, c.User, c.Query)
}

func digest(format string, values ...any) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, format, values...)))
}

// Protects reports whether the protect threshold has callers given unhealthy
// instances as healthy, when so many of those in a list are healthy.
func (s Settings) Protects(healthy, listed int) bool {
	return s.Configured && healthy < listed && atOrBelow(s.ProtectThreshold, healthy, listed)
}

func atOrBelow(threshold float64, healthy, listed int) bool {
	return float64(healthy)/float64(listed) <= threshold
}

// Cluster returns the settings of a cluster, or the defaults.
func (s Settings) Cluster(name string) ClusterSettings {
	if c, ok := s.Clusters[name]; ok {
		return c
	}
	return ClusterSettings{Check: Check{Type: CheckTCP, Port: 80, UseInstancePort: true}}
}

// ClusterSettings are an operator's choices for one cluster of a service.
type ClusterSettings struct {
	Check    Check             `json:"check"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// CheckType is a way to learn whether a persistent instance is healthy.
type CheckType string

// The kinds of check.
const (
	CheckTCP   CheckType = "TCP"
	CheckHTTP  CheckType = "HTTP"
	CheckMySQL CheckType = "MYSQL"
	CheckNone  CheckType = "NONE"
)

// Check says how the persistent instances of a cluster are checked.
type Check struct {
	Type            CheckType `json:"type"`
	Port            int       `json:"port"`
	UseInstancePort bool      `json:"useInstancePort"`

	Path string `json:"path,omitempty"`
	// Headers has the form "A:1|B:2".
	Headers        string `json:"headers,omitempty"`
	ExpectedStatus int    `json:"expectedStatus,omitempty"`

	User string `json:"user,omitempty"`
	// Password is for the check alone. No operation returns it.
	Password string `json:"password,omitempty"`
	Query    string `json:"query,omitempty"`
}

// Edit holds the fields of an instance that an operator changed.
type Edit struct {
	Weight   *float64          `json:"weight,omitempty"`
	Enabled  *bool             `json:"enabled,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// IsZero reports whether the edit changes nothing.
func (e Edit) IsZero() bool { return e.Weight == nil && e.Enabled == nil && len(e.Metadata) == 0 }

// Disables reports whether the edit takes its instance out of the lists.
func (e Edit) Disables() bool { return e.Enabled != nil && !*e.Enabled }

// Worded names the fields for people. It leaves out the values of metadata, which may be secret.
func (e Edit) Worded() message.Message {
	var parts []message.Message
	if e.Weight != nil {
		parts = append(parts, message.New("naming.edit-weight", *e.Weight))
	}
	if e.Enabled != nil {
		parts = append(parts, message.New("naming.edit-enabled", *e.Enabled))
	}
	if len(e.Metadata) > 0 {
		parts = append(parts, message.New("naming.edit-metadata", clip.Marked(strings.Join(slices.Sorted(maps.Keys(e.Metadata)), ","), 200)))
	}
	return message.Join("naming.edit-separator", parts...)
}

func (e Edit) String() string { return e.Worded().Text }

// Apply returns the instance with the edit laid over it.
func (e Edit) Apply(i Instance) Instance {
	if e.Weight != nil {
		i.Weight = *e.Weight
	}
	if e.Enabled != nil {
		i.Enabled = *e.Enabled
	}
	if len(e.Metadata) > 0 {
		i.Metadata = NewMetadata(overlay(i.Metadata.Map(), e.Metadata))
	}
	return i
}

// Then returns the edit that e followed by later amounts to.
func (e Edit) Then(later Edit) Edit {
	return Edit{Weight: cmp.Or(later.Weight, e.Weight), Enabled: cmp.Or(later.Enabled, e.Enabled), Metadata: overlay(e.Metadata, later.Metadata)}
}

// Without returns the edit less the fields and metadata keys that o names.
func (e Edit) Without(o Edit) Edit {
	if o.Weight != nil {
		e.Weight = nil
	}
	if o.Enabled != nil {
		e.Enabled = nil
	}
	e.Metadata = maps.Clone(e.Metadata)
	for key := range o.Metadata {
		delete(e.Metadata, key)
	}
	return e
}

// Beyond returns the part of the edit that differs from the registration.
// Tools send every field back, and those they left alone must not get pinned.
func (e Edit) Beyond(registered Instance) Edit {
	if e.Weight != nil && *e.Weight == registered.Weight {
		e.Weight = nil
	}
	if e.Enabled != nil && *e.Enabled == registered.Enabled {
		e.Enabled = nil
	}
	e.Metadata = maps.Clone(e.Metadata)
	maps.DeleteFunc(e.Metadata, func(key, value string) bool {
		own, ok := registered.Metadata.Lookup(key)
		return ok && own == value
	})
	return e
}

func overlay(base, top map[string]string) map[string]string {
	if len(top) == 0 {
		return base
	}
	merged := make(map[string]string, len(base)+len(top))
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}

// Drain keeps one address of a service out of the lists.
type Drain struct {
	// Stamp is when it began. Only a later end of the instance ends it.
	Stamp clock.Stamp `json:"stamp"`
	// Until is when it ends by itself, if ever.
	Until time.Time `json:"until,omitzero"`
	Actor string    `json:"actor,omitempty"`
}
