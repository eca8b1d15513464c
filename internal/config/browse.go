package config

import (
	"bytes"
	"context"
	"maps"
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
	// Text is looked for in the dataId, the group, the description, the application and the tags.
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
func (s *Store) current(ctx context.Context, visible Visible, keep func(*Config) bool) []*Config {
	s.Sync(ctx)
	return slices.DeleteFunc(s.All(), func(c *Config) bool { return !visible(c) || !keep(c) })
}

// Browse searches the visible configs of all namespaces.
func (s *Store) Browse(ctx context.Context, q Browsing, visible Visible) (page browse.Page[Found], err error) {
	search, phrase := browse.NewSearch(q.Text), strings.ToLower(q.Content)
	named := s.current(ctx, visible, func(c *Config) bool {
		var meta Meta
		if c.Main != nil {
			meta = c.Main.Meta
		}
		return browse.AnyOr(q.Namespace, c.Namespace) && search.Finds(c.DataID, c.Group, meta.Description, meta.App, strings.Join(meta.Tags, " "))
	})
	if phrase != "" {
		if named, err = s.holding(ctx, named, holdsPhrase(phrase)); err != nil {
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

// holdsPhrase returns the test of whether content, in lower case, holds a phrase.
// Lowering only A to Z, into one buffer, is several times as fast as bytes.ToLower.
func holdsPhrase(phrase string) func(content []byte) bool {
	sought := []byte(phrase)
	if strings.ContainsFunc(phrase, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsLower(r) }) {
		return func(content []byte) bool { return bytes.Contains(bytes.ToLower(content), sought) }
	}
	var table [256]byte
	for b := range table {
		table[b] = byte(b)
	}
	copy(table['A':], table['a':'z'+1])
	var buffer []byte
	return func(content []byte) bool {
		buffer = append(buffer[:0], content...)
		lowered := buffer
		for i, b := range lowered {
			lowered[i] = table[b]
		}
		return bytes.Contains(lowered, sought)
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

// Comparing names two namespaces, and selects configs as Browsing does.
type Comparing struct {
	browse.Window
	Left, Right, Text string
}

// Pair is the configs of one name in two namespaces. Either may be nil.
type Pair struct {
	Group, DataID string
	Left, Right   *Version
}

// Comparison is a page of the pairs that differ, and the number that do not.
type Comparison struct {
	browse.Page[Pair]
	Same int
}

// Compare finds the visible configs whose content differs between two namespaces.
func (s *Store) Compare(ctx context.Context, q Comparing, visible Visible) Comparison {
	search := browse.NewSearch(q.Text)
	found := s.current(ctx, visible, func(c *Config) bool {
		return c.Main != nil && (c.Namespace == q.Left || c.Namespace == q.Right) && search.Finds(c.DataID, c.Group)
	})
	pairs := map[Key]Pair{}
	for _, c := range found {
		name := Key{Group: c.Group, DataID: c.DataID}
		pair := pairs[name]
		pair.Group, pair.DataID = c.Group, c.DataID
		if c.Namespace == q.Left {
			pair.Left = c.Main
		}
		if c.Namespace == q.Right {
			pair.Right = c.Main
		}
		pairs[name] = pair
	}
	var differing []Pair
	for _, name := range slices.SortedFunc(maps.Keys(pairs), Key.Compare) {
		if p := pairs[name]; p.Left == nil || p.Right == nil || p.Left.SHA256 != p.Right.SHA256 {
			differing = append(differing, p)
		}
	}
	return Comparison{Page: browse.PageOf(differing, q.Window), Same: len(pairs) - len(differing)}
}
