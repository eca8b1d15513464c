// Package browse searches lists and cuts them into pages.
package browse

import (
	"slices"
	"strings"
)

// Window selects a page of a list.
type Window struct{ Offset, Limit int }

// Page is one page of a list, and the number of items on all pages.
type Page[T any] struct {
	Items []T
	Total int
}

// PageOf cuts a window out of all.
func PageOf[T any](all []T, w Window) Page[T] {
	rest := all[min(max(w.Offset, 0), len(all)):]
	return Page[T]{Items: rest[:min(max(w.Limit, 0), len(rest))], Total: len(all)}
}

// Search is what a person typed to find something: words that must all occur,
// in any letter case. A * parts words too, as people are used to typing it.
type Search []string

// NewSearch splits text into words. Each is kept once, since every item of a list
// is searched for each word until one is missing.
func NewSearch(text string) Search {
	return slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(text, "*", " ")))))
}

// Finds reports whether each word is in one of the fields.
func (s Search) Finds(fields ...string) bool {
	for _, word := range s {
		if !slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(strings.ToLower(field), word) }) {
			return false
		}
	}
	return true
}

// AnyOr reports whether a filter is blank or equals the value.
func AnyOr(filter, value string) bool { return filter == "" || filter == value }
