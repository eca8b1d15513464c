package differential

import (
	_ "embed" // For known.yaml.
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

//go:embed known.yaml
var knownText string

// Known lists the differences from Nacos that are meant.
type Known []*Entry

// An Entry is one difference, with the places where it shows.
type Entry struct {
	// What is the sentence that docs/compatibility.md has for it, reason included.
	What  string
	Rules []*Rule
}

// A Rule picks out differences. Each pattern that is given must match.
type Rule struct {
	Request *regexp.Regexp // Somewhere in the step's line.
	Failed  bool           // Only where Nacos refuses the request.
	// These match the start of the parts of a Difference.
	Field, Nacos, Rollcall *regexp.Regexp
}

// LoadKnown returns the entries of known.yaml.
func LoadKnown() (Known, error) {
	decoder := yaml.NewDecoder(strings.NewReader(knownText))
	decoder.KnownFields(true)
	var known Known
	if err := decoder.Decode(&known); err != nil {
		return nil, fmt.Errorf("known.yaml: %w", err)
	}
	return known, nil
}

func (k Known) explain(line string, failed bool, d Difference) *Rule {
	for _, entry := range k {
		for _, r := range entry.Rules {
			if (r.Request == nil || r.Request.MatchString(line)) && (failed || !r.Failed) &&
				starts(r.Field, d.Field) && starts(r.Nacos, d.Nacos) && starts(r.Rollcall, d.Other) {
				return r
			}
		}
	}
	return nil
}

func starts(pattern *regexp.Regexp, text string) bool {
	if pattern == nil {
		return true
	}
	at := pattern.FindStringIndex(text)
	return at != nil && at[0] == 0
}

// Stale describes the rules that explain nothing in these verdicts.
func (k Known) Stale(verdicts []Verdict) []string {
	used := func(r *Rule) bool {
		return slices.ContainsFunc(verdicts, func(v Verdict) bool {
			return slices.ContainsFunc(v.Differences, func(d Difference) bool { return d.Known == r })
		})
	}
	var stale []string
	for _, entry := range k {
		for i, r := range entry.Rules {
			if !used(r) {
				stale = append(stale, fmt.Sprintf("rule %d of %q", i+1, entry.What))
			}
		}
	}
	return stale
}
