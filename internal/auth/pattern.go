package auth

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
)

const (
	defaultNamespace = "public"
	wildcard         = "*"
	maxPatternLength = 1024
)

// ReadWrite is both Read and Write. It occurs only in permissions.
const ReadWrite Action = "rw"

// Permission lets the members of a role act on the resources that match a pattern.
type Permission struct {
	// Resource is NAMESPACE:GROUP:config/NAME, NAMESPACE:GROUP:naming/NAME,
	// public:*:lock/KEY or NAMESPACE:GROUP:*, where * stands for any text.
	Resource string `json:"resource"`
	Action   Action `json:"action"`
}

// A grant is a parsed Permission. Its parts are matched one by one, so a colon
// or slash in a name cannot pass for another namespace, group or area.
type grant struct {
	action                       Action
	namespace, group, area, name glob
}

func parseGrant(p Permission) (grant, error) {
	if !slices.Contains([]Action{Read, Write, ReadWrite, Approve, Secret}, p.Action) {
		return grant{}, fault.New(fault.Invalid, "auth.bad-action", p.Action)
	}
	if err := checkText("auth.resource", p.Resource, maxPatternLength); err != nil {
		return grant{}, err
	}
	if strings.ContainsAny(p.Resource, `|[\`) {
		return grant{}, fault.New(fault.Invalid, "auth.regexp", p.Resource)
	}
	namespace, rest, _ := strings.Cut(p.Resource, ":")
	all := newGlob(wildcard)
	g := grant{action: p.Action, namespace: newGlob(cmp.Or(namespace, defaultNamespace)), group: all, area: all, name: all}
	if p.Resource == wildcard || rest == wildcard {
		return g, nil
	}
	// Groups and names may hold colons: the first one before an area ends the group.
	for i := 1; i < len(rest); i++ {
		if rest[i] != ':' {
			continue
		}
		g.group = newGlob(rest[:i])
		if rest[i+1:] == wildcard {
			return g, nil
		}
		area, name, _ := strings.Cut(rest[i+1:], "/")
		if name != "" && slices.Contains([]Area{wildcard, Config, Naming, Lock}, Area(area)) {
			g.area, g.name = newGlob(area), newGlob(name)
			return g, nil
		}
	}
	return grant{}, fault.New(fault.Invalid, "auth.bad-resource", p.Resource)
}

// checkEffect says why a grant would not do what it seems to. It is apart from
// parseGrant because such grants may be stored, and must still load and be revoked.
func (g *grant) checkEffect() error {
	for _, part := range []glob{g.namespace, g.group, g.name} {
		if strings.IndexAny(part.prefix, "!^(") == 0 {
			return fault.New(fault.Invalid, "auth.negation", part)
		}
	}
	// Only the groups and names of services, and the keys of locks, may hold any character.
	plain := []glob{g.namespace}
	if g.in(Config) {
		plain = append(plain, g.group, g.name)
	}
	for _, part := range plain {
		if strings.ContainsFunc(part.String(), func(r rune) bool {
			return r != '*' && !InName(r)
		}) {
			return fault.New(fault.Invalid, "auth.matches-nothing", part)
		}
	}
	if g.in(Lock) && (!g.namespace.covers(defaultNamespace) || !g.group.covers("")) {
		return fault.New(fault.Invalid, "auth.lock-scope", g.name)
	}
	return nil
}

// in reports whether the grant is for that area alone.
func (g *grant) in(area Area) bool { return g.area.String() == string(area) }

// allows reports whether the grant covers all that r stands for. An empty part
// of r means every value, and only a bare wildcard matches the empty string.
func (g *grant) allows(action Action, r Resource) bool {
	return (g.action == action || g.action == ReadWrite && (action == Read || action == Write)) &&
		g.namespace.covers(r.Namespace) && g.area.covers(string(r.Area)) && g.group.covers(r.Group) && g.name.covers(r.Name)
}

// A glob is a pattern cut at its first *. Most are a literal or a prefix, and
// most that a request meets fail on that part.
type glob struct{ prefix, rest string }

func newGlob(pattern string) glob {
	prefix, _, _ := strings.Cut(pattern, wildcard)
	return glob{prefix: prefix, rest: pattern[len(prefix):]}
}

func (g glob) String() string { return g.prefix + g.rest }

func (g glob) covers(s string) bool {
	s, ok := strings.CutPrefix(s, g.prefix)
	return ok && (g.rest == wildcard || g.rest == s || Match(g.rest, s))
}

// Match reports whether pattern covers all of s. Unlike path.Match it has no
// special character but *, which also crosses slashes, and it never backtracks.
func Match(pattern, s string) bool {
	part, pattern, starred := strings.Cut(pattern, wildcard)
	if !starred {
		return part == s
	}
	s, ok := strings.CutPrefix(s, part)
	for ok {
		part, pattern, starred = strings.Cut(pattern, wildcard)
		if !starred {
			return strings.HasSuffix(s, part)
		}
		_, s, ok = strings.Cut(s, part)
	}
	return false
}

// Pattern spells the resource as the permission that would cover it.
func (r Resource) Pattern() string {
	return cmp.Or(r.Namespace, wildcard) + ":" + cmp.Or(r.Group, wildcard) + ":" +
		cmp.Or(string(r.Area), wildcard) + "/" + cmp.Or(r.Name, wildcard)
}

// checkText refuses what could not be stored exactly or shown unambiguously. what is the code of its name.
func checkText(what, text string, maxLength int) error {
	switch {
	case text == "":
		return fault.New(fault.Invalid, "auth.missing", message.New(what))
	case len(text) > maxLength:
		return fault.New(fault.Invalid, "auth.too-long", message.New(what), maxLength)
	case !utf8.ValidString(text) || text != strings.TrimSpace(text) ||
		strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fault.New(fault.Invalid, "auth.unprintable", message.New(what), text)
	}
	return nil
}

// InName reports whether a character may occur in a namespace, a group or a data ID.
func InName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-.:", r)
}

// Check refuses a permission that cannot be granted.
func (p Permission) Check() error {
	g, err := parseGrant(p)
	return cmp.Or(err, g.checkEffect())
}

// Same reports whether two permissions grant the same, however they are spelt.
func (p Permission) Same(o Permission) bool {
	mine, err := parseGrant(p)
	theirs, errOther := parseGrant(o)
	return err == nil && errOther == nil && mine == theirs
}
