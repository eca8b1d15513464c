package syntax

import (
	"regexp"
	"strings"
)

// This file finds where a secret value ends. One that is never closed runs to the end of the text.

// before is the byte before i, or 0.
func (s *secretScanner) before(i int) byte {
	if i <= 0 {
		return 0
	}
	return s.text[i-1]
}

// at reports whether the byte at i is one of these. The text's end counts as a line's.
func (s *secretScanner) at(i int, these string) bool {
	if i >= len(s.text) {
		return strings.Contains(these, "\n")
	}
	return strings.IndexByte(these, s.text[i]) >= 0
}

func (s *secretScanner) skip(i int, these string) int {
	for i < len(s.text) && s.at(i, these) {
		i++
	}
	return i
}

func (s *secretScanner) until(i int, these string) int {
	for i < len(s.text) && !s.at(i, these) {
		i++
	}
	return i
}

// unescaped is until, but passes over what follows a backslash, a line's end too.
func (s *secretScanner) unescaped(i int, these string) int {
	for ; i < len(s.text) && !s.at(i, these); i++ {
		if strings.HasPrefix(s.text[i:], "\\\r\n") {
			i += 2
		} else if s.text[i] == '\\' {
			i++
		}
	}
	return min(i, len(s.text))
}

// quoted returns what is inside the quotes that open at i. They may be tripled, or
// escaped as in a JSON document inside a string.
func (s *secretScanner) quoted(i int) (start, end int) {
	start = s.skip(i, `\`) + 1
	quote := s.text[i:start]
	if strings.HasPrefix(s.text[start:], quote+quote) && !s.at(start+2, ",}") {
		quote, start = quote+quote+quote, start+2*len(quote)
	}
	for end = start; end < len(s.text); end++ {
		switch rest := s.text[end:]; {
		case quote == "'" && strings.HasPrefix(rest, "''"):
			end++
		case strings.HasPrefix(rest, quote) && s.at(end+len(quote), whitespace+`,;)]}/>"\`) && !s.at(end+len(quote), quote[:1]):
			return start, end
		case quote[0] == '\\' && strings.HasPrefix(rest, `\\\`):
			end += 3
		case quote[0] == '"' && rest[0] == '\\' && s.kind != "xml":
			end++
		}
	}
	return start, len(s.text)
}

func (s *secretScanner) bracketEnd(i int) int {
	for depth := 0; i < len(s.text); i++ {
		switch c := s.text[i]; {
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
			if depth == 0 {
				return i + 1
			}
		case (c == '"' || c == '\'') && strings.IndexByte(whitespace+"[{,:=", s.before(i)) >= 0:
			_, i = s.quoted(i)
		}
	}
	return len(s.text)
}

// elementEnd is the start of the tag that closes the XML element whose content starts at i.
func (s *secretScanner) elementEnd(i int) int {
	for depth := 0; i < len(s.text); i++ {
		switch rest := s.text[i:]; {
		case strings.HasPrefix(rest, "<![CDATA["):
			inside, _, _ := strings.Cut(rest, "]]>")
			i += len(inside)
		case strings.HasPrefix(rest, "</") && depth == 0:
			return i
		case strings.HasPrefix(rest, "</") || depth > 0 && strings.HasPrefix(rest, "/>"):
			depth--
		case rest[0] == '<' && !s.at(i+1, "!?"):
			depth++
		}
	}
	return len(s.text)
}

// indentedEnd is the end of the line at i and of those below it that are indented by more
// than indent. A YAML list may stand at its key's own column.
func (s *secretScanner) indentedEnd(i, indent int, list bool) int {
	end, margin := s.until(i, "\n"), " \t"
	commented := s.at(s.skip(strings.LastIndexByte(s.text[:i], '\n')+1, margin), "#")
	if commented {
		margin += "#"
	}
	for line := end + 1; line < len(s.text); {
		first := s.skip(line, margin)
		next := s.until(first, "\n")
		switch {
		case commented && !strings.Contains(s.text[line:first], "#"):
			return end
		case first-line > indent || list && first-line == indent && strings.HasPrefix(s.text[first:], "- "):
			end = next
		case !s.at(first, "\r\n#"):
			return end
		}
		line = next + 1
	}
	return end
}

// block adds the value of a name that leads its line, and returns its end.
func (s *secretScanner) block(p pair) int {
	end, value := s.unescaped(p.value, "\n"), p.value
	// Content may be YAML whatever its type says.
	if s.kind == "properties" && (p.separator != ':' || !s.at(value, "|>\r\n")) || value == len(s.text) {
		s.add(p.name, value, end)
		return end
	}
	for s.at(value, "&!") && p.separator != '=' { // An anchor or a tag.
		value = s.skip(s.until(value, whitespace), " \t")
	}
	opens := s.at(value, "\r\n#")
	switch {
	case s.at(value, `"'`):
		_, closed := s.quoted(value)
		end = max(end, s.until(closed, "\n"))
	case s.at(value, "[{"):
		end, opens = max(end, s.until(s.bracketEnd(value), "\n")), s.at(s.skip(value+1, " "), "\r\n")
	case s.at(value, "*"):
		s.aliases[s.text[value+1:s.until(value, whitespace)]] = true
	}
	if p.quoted {
		p.indent--
	}
	if p.separator != '=' {
		end = max(end, s.indentedEnd(p.value, p.indent, opens))
	}
	if opens {
		s.nested(p.name, p.value, end)
	} else {
		s.add(p.name, p.value, end)
	}
	return end
}

var (
	nestedKey   = regexp.MustCompile(`^([\s-]*)["']?([\w.-]+)["']?\s*:(?:\s+|$)`)
	plainSimple = regexp.MustCompile(`^["']?[\w./ -]*["']?,?\s*$`)
)

// nested adds the values in a credential's map or list, and leaves its keys and settings to be read.
func (s *secretScanner) nested(name string, start, end int) {
	for start < end {
		stop := start + len(strings.SplitN(s.text[start:end], "\n", 2)[0])
		line := s.text[start:stop]
		found := nestedKey.FindStringSubmatch(line)
		switch {
		case strings.Trim(line, whitespace+"[]{},") == "":
		case found == nil:
			if s.before(start) == '\n' {
				stop = min(end, s.indentedEnd(start, s.skip(start, " \t")-start, false))
			}
			s.add(name, start, stop)
		case strings.Trim(line[len(found[0]):], whitespace+"[{") == "":
		case !isSetting(found[2]) || !plainSimple.MatchString(line[len(found[0]):]):
			if s.before(start) == '\n' && stop < end {
				stop = min(end, s.indentedEnd(start, len(found[1]), false))
			}
			s.add(found[2], start+len(found[0]), stop)
		}
		start = stop + 1
	}
}
