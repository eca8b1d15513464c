package config

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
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
	// IDs, if there are any, replace every other field, Namespace too.
	IDs []uint64
}

func (f Filter) matches(c *Config) bool {
	v := c.Main
	return c.Namespace == f.Namespace && f.matchesName(f.Group, c.Group) && f.matchesName(f.DataID, c.DataID) &&
		browse.AnyOr(f.App, v.App) &&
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
		_, text, ok = strings.Cut(text, part)
		if !ok {
			return false
		}
		rest = more
	}
}

// Search returns the visible configs that match, in key order.
func (s *Store) Search(f Filter, visible Visible) []*Config {
	matches, group := f.matches, Key{}
	if !f.Wildcards && len(f.IDs) == 0 {
		group = Key{Namespace: f.Namespace, Group: f.Group}
	}
	if len(f.IDs) > 0 {
		ids := slices.Sorted(slices.Values(f.IDs))
		matches = func(c *Config) bool {
			_, found := slices.BinarySearch(ids, c.ID)
			return found
		}
	}
	return slices.DeleteFunc(s.allOf(group), func(c *Config) bool { return c.Main == nil || !matches(c) || !visible(c) })
}

// holding returns the configs whose content match accepts.
func (s *Store) holding(ctx context.Context, configs []*Config, match func(content []byte) bool) (found []*Config, err error) {
	err = s.Scan(ctx, configs, func(c *Config, content []byte) {
		if match(content) {
			found = append(found, c)
		}
	})
	return found, err
}

// OnlyGray returns the visible configs that Search passes over for want of a main
// version, and whose first gray version matches.
func (s *Store) OnlyGray(f Filter, visible Visible) []*Config {
	return slices.DeleteFunc(s.All(), func(c *Config) bool {
		return c.Main != nil || len(f.IDs) > 0 || !f.matches(&Config{Key: c.Key, Main: &c.Grays[0].Version}) || !visible(c)
	})
}

// Query asks for a page of configs. A Limit of 0 means all.
type Query struct {
	Filter
	// Content is a pattern for the whole content, in which * is any text.
	Content       string
	Offset, Limit int
	WithContent   bool
}

// List returns a page of what Search finds.
func (s *Store) List(ctx context.Context, q Query, visible Visible) (page browse.Page[Entry], err error) {
	if q.Offset < 0 || q.Limit < 0 {
		return page, fault.New(fault.Invalid, "config.bad-page")
	}
	s.Sync(ctx)
	found := s.Search(q.Filter, visible)
	if q.Content != "" {
		if found, err = s.holding(ctx, found, func(content []byte) bool { return glob(q.Content, string(content)) }); err != nil {
			return page, err
		}
	}
	page.Total, found = len(found), browse.PageOf(found, browse.Window{Offset: q.Offset, Limit: cmp.Or(q.Limit, len(found))}).Items
	if q.WithContent {
		page.Items, err = s.Entries(found)
		return page, err
	}
	page.Items = slices.Grow(page.Items, len(found))
	for c := range timeslice.Values(found, 1) {
		page.Items = append(page.Items, Entry{Document: Document{Version: *c.Main}, Config: c})
	}
	return page, nil
}
