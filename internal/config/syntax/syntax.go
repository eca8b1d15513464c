// Package syntax finds mistakes in a config before it is published.
package syntax

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Error is a mistake and its place. Lines and columns count from 1.
type Error struct {
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

// at places a mistake by its offset in bytes.
func at(text string, offset int, message string) *Error {
	before := text[:max(0, min(offset, len(text)))]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return &Error{Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(line) + 1, Message: message}
}

func checker(kind string) func(string) *Error {
	switch kind {
	case "json":
		return checkJSON
	case "yaml":
		return checkYAML
	case "toml":
		return checkTOML
	case "xml":
		return checkXML
	case "properties":
		return checkProperties
	}
	return nil
}

// Knows reports whether Check can find mistakes in content of that type.
func Knows(kind string) bool { return checker(kind) != nil }

// Check returns the first mistake in content of a type, as an *Error. A
// ${placeholder} may stand wherever a value or a key may.
func Check(kind, content string) error {
	check := checker(kind)
	if check == nil {
		return nil
	}
	content = strings.TrimPrefix(content, "\ufeff")
	mistake := check(content)
	if mistake == nil {
		return nil
	}
	if masked := maskPlaceholders(content); masked != content {
		mistake = check(masked)
	}
	if mistake == nil {
		return nil
	}
	mistake.Message = fmt.Sprintf("%.200s", mistake.Message)
	return mistake
}

// maskPlaceholders writes each placeholder as a number, which every format
// takes as a value, padded so that nothing after it moves. Equal placeholders
// get equal numbers.
func maskPlaceholders(text string) string {
	var masked strings.Builder
	numbers := map[string]int{}
	for {
		start := strings.Index(text, "${")
		if start < 0 {
			return masked.String() + text
		}
		length, closed := placeholderLength(text[start:])
		found := text[start : start+length]
		masked.WriteString(text[:start])
		text = text[start+length:]
		if !closed {
			masked.WriteString(found)
			continue
		}
		numbers[found] = cmp.Or(numbers[found], len(numbers)+1)
		number := strconv.Itoa(numbers[found])
		masked.WriteString(number + strings.Repeat(" ", max(0, utf8.RuneCountInString(found)-len(number))))
	}
}

// placeholderLength measures the placeholder at the start of text. One that is
// still open at a line's end or at a double quote is none.
func placeholderLength(text string) (length int, closed bool) {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i + 1, true
			}
		case '\n', '\r', '"':
			return i, false
		}
	}
	return len(text), false
}
