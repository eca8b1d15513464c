package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// The names of gray versions, besides those that TagGray gives.
const (
	Beta   = "beta"   // For a list of addresses, until it is deleted.
	Staged = "staged" // Written by a rollout, until that is promoted or aborted.
	// Withdrawn is what the history calls a staged version that was aborted.
	Withdrawn = "withdrawn"
)

// MaxGrays is Nacos's limit on the gray versions of one config.
const MaxGrays = 10

// TagGray names the gray version for readers that carry tag.
func TagGray(tag string) string { return "tag_" + tag }

// Gray is a version that only some readers get.
type Gray struct {
	Rule    Rule    `json:"rule"`
	Version Version `json:"version"`
	// Rollout is the subject of the rollout that a Staged version belongs to.
	Rollout Key `json:"rollout,omitzero"`
	// Dormant is set from the deletion of the main version until that or this one
	// is published again. As in Nacos, the version is then kept but not served.
	Dormant bool `json:"dormant,omitempty"`
}

// precedence puts beta before tags, as Nacos does. A staged version stands in
// for the main one, so it comes last.
func (g Gray) precedence() int {
	switch g.Version.Gray {
	case Beta:
		return 0
	case Staged:
		return 2
	default:
		return 1
	}
}

// Identity is what a client says of itself. It is the same on every
// connection of one process, and after a restart of either side.
type Identity struct {
	IP     string            `json:"ip"`
	App    string            `json:"app,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

// String is the identity on one line, such as "10.0.0.7 cart zone=a". Two
// identities are equal exactly when their lines are.
func (id Identity) String() string {
	text := word(id.IP)
	if id.App != "" {
		text += " " + word(id.App)
	}
	if len(id.Labels) == 0 {
		return text
	}
	return strings.Join(appendLabels([]string{text}, id.Labels), " ")
}

func appendLabels(words []string, labels map[string]string) []string {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		words = append(words, word(name)+"="+word(labels[name]))
	}
	return words
}

func word(s string) string {
	if s == "" || strings.ContainsFunc(s, func(r rune) bool { return r == ' ' || r == '=' || r == '"' || !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// rankSpace is the number of ranks.
const rankSpace = 1 << 48

// Rank is the client's fixed place in the order in which percentages take
// clients in. It is the same for all configs, so that a client gets all of a
// staged release or none of it.
func (id Identity) Rank() uint64 {
	sum := sha256.Sum256([]byte(id.String()))
	return binary.BigEndian.Uint64(sum[:]) % rankSpace
}

// Reader is whoever asks for a config, as far as that decides what they get.
type Reader struct {
	Identity
	Tag string `json:"tag,omitempty"`
}

// Rule selects the readers that meet all of its non-empty conditions.
type Rule struct {
	// IPs are addresses or CIDR ranges, of which one must match.
	IPs    []string          `json:"ips,omitempty"`
	Tag    string            `json:"tag,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Percent, when between 1 and 99, takes only clients ranked below Cut.
	Percent int    `json:"percent,omitempty"`
	Cut     uint64 `json:"cut,omitempty"`
}

// Matches reports whether the rule selects r.
func (rule Rule) Matches(r Reader) bool {
	if rule.Tag != "" && rule.Tag != r.Tag {
		return false
	}
	if len(rule.IPs) > 0 && !slices.ContainsFunc(rule.IPs, r.within) {
		return false
	}
	for name, want := range rule.Labels {
		if got, ok := r.Labels[name]; !ok || got != want {
			return false
		}
	}
	return rule.Percent%100 == 0 || r.Rank() < rule.Cut
}

func (id Identity) within(ipOrRange string) bool {
	if !strings.Contains(ipOrRange, "/") {
		return ipOrRange == id.IP
	}
	prefix, _ := netip.ParsePrefix(ipOrRange)
	addr, _ := netip.ParseAddr(id.IP)
	return prefix.Contains(addr) // False if either is invalid.
}

// WithPercent returns the rule cut so that it selects that share of the given
// listeners, rounded up. A fixed cut would often select nobody in a small
// fleet. Clients that come later fall on either side of the same cut, and a
// rising percentage never drops a client.
func (rule Rule) WithPercent(percent int, listeners []Reader) Rule {
	var floor uint64
	if percent >= rule.Percent {
		floor = rule.Cut
	}
	rule.Percent, rule.Cut = 0, 0
	var ranks []uint64
	for _, r := range listeners {
		if rule.Matches(r) {
			ranks = append(ranks, r.Rank())
		}
	}
	slices.Sort(ranks)
	ranks = slices.Compact(ranks)
	rule.Percent = percent
	switch {
	case percent <= 0 || percent >= 100:
	case len(ranks) == 0:
		rule.Cut = max(floor, rankSpace/100*uint64(percent))
	default:
		rule.Cut = max(floor, ranks[(len(ranks)*percent+99)/100-1]+1)
	}
	return rule
}

// LabelWords returns the labels as name=value, in order.
func (rule Rule) LabelWords() []string { return appendLabels(nil, rule.Labels) }

// String describes whom the rule selects, such as "25% of zone=a".
func (rule Rule) String() string {
	conditions := appendLabels(slices.Clone(rule.IPs), rule.Labels)
	if rule.Tag != "" {
		conditions = append(conditions, "tag "+rule.Tag)
	}
	text := cmp.Or(strings.Join(conditions, " "), "all listeners")
	if rule.Percent == 0 {
		return text
	}
	return strconv.Itoa(rule.Percent) + "% of " + text
}
