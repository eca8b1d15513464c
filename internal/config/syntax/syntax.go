// Package syntax finds mistakes in a config before it is published.
package syntax

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// Problem is what is wrong with a config, and where. Lines and columns count from 1.
type Problem struct {
	Line, Column int
	Message      message.Message
	// Warning says that some common readers load the config all the same.
	Warning bool
}

// Worded implements message.Source.
func (p *Problem) Worded() message.Message {
	return message.New("syntax.at", p.Line, p.Column, p.Message)
}

func (p *Problem) String() string { return p.Worded().Text }

// whitespace is that of both JSON and XML.
const whitespace = " \t\r\n"

func (p *Problem) asWarning() *Problem {
	p.Warning = true
	return p
}

// at places a problem by its offset in bytes.
func at(text string, offset int, what message.Message) *Problem {
	before := text[:max(0, min(offset, len(text)))]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return &Problem{Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(line) + 1, Message: what}
}

var checkers = map[string]func(string) *Problem{
	"json": checkJSON, "yaml": checkYAML, "toml": checkTOML, "xml": checkXML, "properties": checkProperties,
}

// Knows reports whether Check can find mistakes in content of that type.
func Knows(kind string) bool { return checkers[kind] != nil }

// Check returns the first mistake in content of a type, else the first warning,
// else nil. It follows the parsers that Spring Cloud Alibaba uses, which in
// places are stricter or laxer than the formats' standards.
func Check(kind, content string) *Problem {
	check := checkers[kind]
	if check == nil {
		return nil
	}
	content, marked := strings.CutPrefix(content, "\ufeff")
	problem := check(content)
	if problem == nil && marked && kind == "properties" {
		return at(content, 0, message.New("syntax.byte-order-mark")).asWarning()
	}
	if problem == nil {
		return nil
	}
	if masked := maskPlaceholders(content); !problem.Warning && masked != content {
		if left := check(masked); left != nil && !left.Warning {
			problem = left
		} else {
			problem.Message = message.New("syntax.placeholders")
			problem.Warning = true
		}
	}
	return problem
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
			depth--
			if depth == 0 {
				return i + 1, true
			}
		case '\n', '\r', '"':
			return i, false
		}
	}
	return len(text), false
}
