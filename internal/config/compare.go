package config

import (
	"context"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
)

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
func (s *Store) Compare(ctx context.Context, q Comparing, visible func(Key) bool) Comparison {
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
