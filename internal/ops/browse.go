package ops

import "github.com/rollcall-registry/rollcall/internal/base/browse"

// These go once nothing uses them.
type (
	Window      = browse.Window
	Page[T any] = browse.Page[T]
	Search      = browse.Search
)

// PageOf is browse.PageOf.
func PageOf[T any](all []T, w Window) Page[T] { return browse.PageOf(all, w) }

// NewSearch is browse.NewSearch.
func NewSearch(text string) Search { return browse.NewSearch(text) }

func anyOr(filter, value string) bool { return browse.AnyOr(filter, value) }
