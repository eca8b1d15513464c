// Package clip cuts text to a number of bytes, always between two characters.
// What it returns shares the memory of what it was given.
package clip

import "unicode/utf8"

// Start returns as much of the start of text as fits in limit bytes.
func Start(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for end := limit; end >= 0 && end > limit-utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return text[:end]
		}
	}
	return text[:limit] // These bytes are part of no character.
}

// End returns as much of the end of text as fits in limit bytes.
func End(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = text[len(text)-limit:]
	for skipped := 1; skipped < utf8.UTFMax && text != "" && !utf8.RuneStart(text[0]); skipped++ {
		text = text[1:]
	}
	return text
}

// Marked is Start, followed by an ellipsis if anything was left out.
func Marked(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return Start(text, limit) + "…"
}
