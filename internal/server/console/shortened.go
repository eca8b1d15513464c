package console

import (
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/browse"
)

// shownAtMost bounds a shortened list whose rest was asked for.
const shownAtMost = 1000

// shortened is the start of a list, and what the template "more" needs to say so.
type shortened[T any] struct {
	Items []T
	More  int
	// Link shows the rest, unless that is done already.
	Link string
}

// shown is how many items to show of the list with a name.
func (c *call) shown(name string, usual int) int {
	if c.query.Get("more") == name {
		return shownAtMost
	}
	return usual
}

func shorten[T any](c *call, name string, all []T, usual int) shortened[T] {
	return startOf(c, name, browse.PageOf(all, browse.Window{Limit: c.shown(name, usual)}))
}

// startOf is shorten for a list of which only the first page is at hand.
func startOf[T any](c *call, name string, page browse.Page[T]) shortened[T] {
	list := shortened[T]{Items: page.Items, More: page.Total - len(page.Items)}
	if c.query.Get("more") != name {
		list.Link = c.link(strings.TrimPrefix(c.r.URL.Path, c.prefix), c.query, "more", name)
	}
	return list
}
