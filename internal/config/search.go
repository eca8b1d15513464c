package config

import (
	"slices"
	"strings"
)

// Filter selects configs of one namespace by their main version. An empty
// field matches all.
type Filter struct {
	Namespace string
	Group     string
	DataID    string
	// Wildcards makes * in Group and DataID stand for any text.
	Wildcards bool
	App       string
	// Of Types and of Tags, one must match.
	Types []string
	Tags  []string
	// Content is a pattern for the whole content, in which * is any text.
	Content string
	// IDs, if there are any, replace every other field, Namespace too.
	IDs []uint64
}

func (f Filter) matches(c *Config) bool {
	v := c.Main
	return c.Namespace == f.Namespace && f.matchesName(f.Group, c.Group) && f.matchesName(f.DataID, c.DataID) &&
		(f.App == "" || f.App == v.App) &&
		(len(f.Types) == 0 || slices.Contains(f.Types, v.Type)) &&
		(len(f.Tags) == 0 || slices.ContainsFunc(v.Tags, func(tag string) bool { return slices.Contains(f.Tags, tag) }))
}

func (f Filter) matchesName(pattern, name string) bool {
	return pattern == "" || pattern == name || f.Wildcards && glob(pattern, name)
}

// glob matches all of text against a pattern in which only * is special.
func glob(pattern, text string) bool {
	first, rest, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, first)
	if !ok || !wild {
		return ok && text == ""
	}
	for {
		part, more, wild := strings.Cut(rest, "*")
		if !wild {
			return strings.HasSuffix(text, part)
		}
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
		rest = more
	}
}

// Search returns the visible configs that match, in key order.
func (s *Store) Search(f Filter, visible func(Key) bool) ([]*Config, error) {
	matches := f.matches
	if len(f.IDs) > 0 {
		ids := slices.Sorted(slices.Values(f.IDs))
		f.Content = ""
		matches = func(c *Config) bool {
			_, found := slices.BinarySearch(ids, c.ID)
			return found
		}
	}
	found := slices.DeleteFunc(s.All(), func(c *Config) bool { return c.Main == nil || !matches(c) || !visible(c.Key) })
	if f.Content == "" {
		return found, nil
	}
	var holding []*Config
	err := s.Each(found, func(c *Config, doc Document) error {
		if glob(f.Content, doc.Content) {
			holding = append(holding, c)
		}
		return nil
	})
	return holding, err
}
