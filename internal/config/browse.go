package config

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
)

// excerptLength is how many characters of a matching line a list shows.
const excerptLength = 160

// Browsing asks for a page of configs, as a person does. A blank field selects all.
type Browsing struct {
	browse.Window
	Namespace string
	// Text is looked for in the dataId, the group, the application and the tags.
	Text string
	// Content is a phrase that the content holds, in any letter case.
	Content string
}

// Found is a config, which may have only gray versions.
type Found struct {
	*Config
	// Excerpt is from the first line that holds the phrase.
	Excerpt string
}

// current returns the visible configs that keep accepts, in key order.
func (s *Store) current(ctx context.Context, visible func(Key) bool, keep func(*Config) bool) []*Config {
	s.Sync(ctx)
	return slices.DeleteFunc(s.All(), func(c *Config) bool { return !visible(c.Key) || !keep(c) })
}

// Browse searches the visible configs of all namespaces.
func (s *Store) Browse(ctx context.Context, q Browsing, visible func(Key) bool) (page browse.Page[Found], err error) {
	search, phrase := browse.NewSearch(q.Text), strings.ToLower(q.Content)
	named := s.current(ctx, visible, func(c *Config) bool {
		var meta Meta
		if c.Main != nil {
			meta = c.Main.Meta
		}
		return browse.AnyOr(q.Namespace, c.Namespace) && search.Finds(c.DataID, c.Group, meta.App, strings.Join(meta.Tags, " "))
	})
	if phrase != "" {
		if named, err = s.holding(ctx, named, phrase); err != nil {
			return page, err
		}
	}
	page.Total = len(named)
	shown, excerpts := browse.PageOf(named, q.Window).Items, map[Key]string{}
	if phrase != "" {
		err = s.Scan(ctx, shown, func(c *Config, content []byte) { excerpts[c.Key] = excerpt(string(content), phrase) })
	}
	for _, c := range shown {
		page.Items = append(page.Items, Found{Config: c, Excerpt: excerpts[c.Key]})
	}
	return page, err
}

// holding returns the configs whose content, in lower case, holds the phrase.
func (s *Store) holding(ctx context.Context, configs []*Config, phrase string) (found []*Config, err error) {
	lower, sought := asciiLowerer(), []byte(phrase)
	if strings.ContainsFunc(phrase, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsLower(r) }) {
		lower = bytes.ToLower
	}
	err = s.Scan(ctx, configs, func(cfg *Config, content []byte) {
		if bytes.Contains(lower(content), sought) {
			found = append(found, cfg)
		}
	})
	return found, err
}

// asciiLowerer returns a bytes.ToLower for A to Z that is several times as
// fast. Each call overwrites the result of the last.
func asciiLowerer() func([]byte) []byte {
	var table [256]byte
	for b := range table {
		table[b] = byte(b)
		if 'A' <= b && b <= 'Z' {
			table[b] += 'a' - 'A'
		}
	}
	var buffer []byte
	return func(text []byte) []byte {
		buffer = append(buffer[:0], text...)
		lowered := buffer
		for i, b := range lowered {
			lowered[i] = table[b]
		}
		return lowered
	}
}

func excerpt(content, phrase string) string {
	for line := range strings.Lines(content) {
		// Lowering keeps the number of characters, but not that of bytes.
		if before, _, found := strings.Cut(strings.ToLower(line), phrase); found {
			rest := []rune(line)[max(0, len([]rune(before))-excerptLength/4):]
			return strings.TrimSpace(string(rest[:min(len(rest), excerptLength)]))
		}
	}
	return ""
}
