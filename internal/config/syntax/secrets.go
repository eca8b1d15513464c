package syntax

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A secret is the bytes from start to end, which are the value of key.
type secret struct {
	start, end int
	key        string
}

// shapes find secrets that no key announces, as their first group. Each is tried only on text that has its sign.
var shapes = []struct {
	sign    string
	pattern *regexp.Regexp
}{
	{"@", regexp.MustCompile(`:\\?/\\?/[^\s/:"]*:((?:\d*[^\s\d"/?,][^\s"]*|\d+))@`)},
	{"@", regexp.MustCompile(`://([\w-]{20,})@`)},
	{"@", regexp.MustCompile(`jdbc:oracle:\w+:[^\s/@]+/(\S+)@`)},
	{"@tcp(", regexp.MustCompile(`\w:([^\s"]+)@tcp\(`)},
	{"Bearer ", regexp.MustCompile(`Bearer ([\w.~+/=-]{8,})`)},
	{"PRIVATE KEY", privateKey},
}

var privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|$)`)

// findSecrets returns the secrets of a config in order. It goes by the look of the text
// and not by a parser, since formats are nested in each other, commented out and broken.
// In doubt it takes too much.
func findSecrets(kind, text string) []secret {
	if rest, marked := strings.CutPrefix(text, "\ufeff"); marked {
		text = "\n\n\n" + rest // As long as the mark, and no part of the first line.
	}
	s := secretScanner{kind: kind, text: text, aliases: map[string]bool{}}
	s.scan()
	if len(s.aliases) > 0 { // Their anchors came before them.
		s.scan()
	}
	for _, shape := range shapes {
		if !strings.Contains(text, shape.sign) {
			continue
		}
		for _, found := range shape.pattern.FindAllStringSubmatchIndex(text, -1) {
			s.found = append(s.found, secret{found[2], found[3], shape.sign})
		}
	}
	return joinSecrets(s.found)
}

// joinSecrets sorts secrets, and makes one of those that overlap.
func joinSecrets(secrets []secret) (joined []secret) {
	slices.SortStableFunc(secrets, func(a, b secret) int { return a.start - b.start })
	for _, s := range secrets {
		if last := len(joined) - 1; last >= 0 && s.start <= joined[last].end {
			joined[last].end = max(joined[last].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

type secretScanner struct {
	kind, text string
	found      []secret
	// aliases are the YAML anchors that credentials refer to.
	aliases map[string]bool
	// section is the name that last opened a block, which says what a bare "key" is.
	section string
	// table is the TOML or INI table, if its name is a credential's.
	table string
	// named is the credential that a pair such as name="password" has announced, for the "value" that follows.
	named string
	// value is the last pair, if that was a "value" whose name may yet follow.
	value *pair
	// taken is the end of the values that the last word announced.
	taken int
}

// A pair is a name and the start of its value.
type pair struct {
	name         string
	start, value int
	// separator is one of : = > and a space.
	separator byte
	// leads says that the name is the first on its line, and indent is then its column.
	leads  bool
	indent int
	quoted bool
}

func inName(c byte) bool {
	return c >= 0x80 || c == '_' || c == '-' || c == '.' || c == '[' || c == ']' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func (s *secretScanner) scan() {
	line, leads := 0, true
	for i := 0; i < len(s.text); {
		c := s.text[i]
		switch {
		case c == '\n' || c == '\r':
			i++
			line, leads = i, true
		case !inName(c) || c == '-':
			leads = leads && strings.IndexByte(" \t\f-#!\"'", c) >= 0
			i++
		default:
			end := s.word(pair{start: i, leads: leads, indent: i - line})
			// A value that was not closed as meant may have taken the start of the next one, so its last line is read again.
			last := i + strings.LastIndexByte(s.text[i:max(end, s.taken)], '\n')
			if last > i {
				i = last
			} else {
				i = max(end, s.taken)
			}
			leads, s.taken = false, 0
		}
	}
}

const chineseColon = "："

func (s *secretScanner) nameEnd(start int) int {
	end := start
	for end < len(s.text) && inName(s.text[end]) && (end == start || !strings.HasPrefix(s.text[end:], chineseColon)) {
		end++
	}
	return end
}

// word reads the word that p starts with, and returns where to go on.
func (s *secretScanner) word(p pair) int {
	end := s.nameEnd(p.start)
	p.name = s.text[p.start:end]
	switch {
	case s.before(p.start) == '&' && s.aliases[p.name]:
		line := strings.LastIndexByte(s.text[:p.start], '\n') + 1
		p.value, p.indent = s.skip(end, " \t"), s.skip(line, " -")-line
		return s.block(p)
	case p.leads && p.name[0] == '[' && s.before(end) == ']' && s.at(s.skip(end, " \t"), "\r\n#"):
		s.section, s.table = p.name, ""
		if isCredential(p.name) {
			s.table = p.name
		}
	}
	if !s.separate(&p, end) {
		return end
	}
	if !s.holdsSecret(&p) {
		return end
	}
	return max(end, s.take(p))
}

// separate finds the separator and the value after a name, if there are such.
func (s *secretScanner) separate(p *pair, end int) bool {
	closed := s.skip(end, `\"'`)
	p.quoted = closed > end
	next := s.skip(closed, " \t\f")
	if s.before(closed) == '\\' { // The line is continued.
		next = s.skip(closed, whitespace)
	}
	if p.quoted && s.kind == "json" {
		next = s.skip(next, whitespace)
	}
	switch {
	case s.inTag(p.start):
		if s.at(end, whitespace) && isCredential(p.name) { // As in <password value="…"/>.
			s.named = p.name
		}
		p.separator, p.value = '>', s.until(end, "<>")+1
		return s.at(p.value-1, ">") && s.before(p.value-1) != '/'
	case next < len(s.text) && s.at(next, ":="):
		p.separator, p.value = s.text[next], s.skip(next+1, " \t\f")
		if strings.HasPrefix(s.text[next:], "=> ") {
			p.value = s.skip(next+2, " ")
		}
		if p.quoted && s.kind == "json" {
			p.value = s.skip(p.value, whitespace)
		}
		return true
	case strings.HasPrefix(s.text[next:], chineseColon):
		p.separator, p.value = ':', next+len(chineseColon)
		return true
	case next > end && strings.HasSuffix(s.text[:p.start], "--"):
		p.separator, p.value = ' ', next
		return true
	default:
		p.separator, p.value = ' ', next
		// A comment's first word is no key, unless one word follows it.
		return p.leads && next > end && !p.quoted && (s.kind == "properties" && !strings.ContainsAny(s.text[p.start-p.indent:p.start], "#!") ||
			s.at(s.skip(s.until(next, whitespace), " \t"), "\r\n"))
	}
}

// inTag reports whether the name at start is an XML element's, with or without a prefix.
func (s *secretScanner) inTag(start int) bool {
	if s.before(start) == ':' {
		for start--; inName(s.before(start)); {
			start--
		}
	}
	return s.before(start) == '<'
}

// holdsSecret judges a pair by its name and by those before it.
func (s *secretScanner) holdsSecret(p *pair) bool {
	previous, section := s.value, s.section
	s.value = nil
	if s.at(p.value, "\r\n{") && !isCredential(p.name) {
		s.section = p.name
	}
	switch strings.ToLower(p.name) {
	case "value", "param-value":
		named := s.named
		s.named, s.value = "", new(*p)
		if named != "" {
			s.value = nil
			return true
		}
	case "key":
		if isCredential(section + ".key") {
			return true
		}
		fallthrough
	case "name", "param-name":
		s.announce(*p, previous)
	}
	return isCredential(p.name) || s.table != "" && p.leads && !isSetting(p.name)
}

// announce handles a pair whose value is the name of a credential.
func (s *secretScanner) announce(p pair, previous *pair) {
	start := s.skip(p.value, `\"'`)
	end := s.nameEnd(start)
	s.named = ""
	if !isCredential(s.text[start:end]) {
		return
	}
	s.named = s.text[start:end]
	if previous != nil && !strings.ContainsAny(s.text[previous.value:p.start], "<{") && !strings.Contains(s.text[previous.value:p.start], "- ") {
		s.taken = s.take(*previous)
	}
	if text := s.skip(end, `"' `); s.at(text, ">") && text < len(s.text) { // As in <entry key="password">…</entry>.
		s.taken = max(s.taken, s.take(pair{name: s.named, separator: '>', value: text + 1}))
	}
}

// reference is a value that only says where the secret is kept.
var reference = regexp.MustCompile(`^\$\{[\w.-]+\}$`)

func (s *secretScanner) add(name string, start, end int) {
	value := strings.TrimSpace(s.text[start:end])
	if value != "" && !reference.MatchString(strings.Trim(value, `"'`)) {
		s.found = append(s.found, secret{start, end, name})
	}
}

// take adds the value of a pair, and returns its end.
func (s *secretScanner) take(p pair) int {
	var end int
	start := p.value
	opener := s.skip(start, `\`)
	switch {
	case start >= len(s.text):
		return len(s.text)
	case p.separator == '>':
		end = s.elementEnd(start)
	case p.leads && (!p.quoted || !s.at(start, `"'`) && s.kind != "json"):
		return s.block(p)
	case opener < len(s.text) && s.at(opener, `"'`):
		start, end = s.quoted(start)
	case s.at(start, "[{"):
		end = s.bracketEnd(start)
		s.nested(p.name, start, end)
		return end
	default:
		end = s.bareEnd(p)
	}
	s.add(p.name, start, end)
	return end
}

// bareEnd is the end of a value without quotes amid a line, going by what parts it from the one before.
func (s *secretScanner) bareEnd(p pair) int {
	start := p.start
	for strings.IndexByte(` \"'`, s.before(start)) >= 0 {
		start--
	}
	ends := ""
	switch lead := s.before(start); {
	case p.separator == '=' && (lead == '?' || lead == '&'):
		ends = `&"`
	case p.separator == '=' && lead == ';':
		ends = `;`
		if strings.HasSuffix(s.text[:start], "&amp;") {
			ends = `&"`
		}
	case lead == '{' && s.before(start-1) == '$':
		ends = "}"
	case p.separator == ':' && (lead == '{' || lead == ',') && s.kind != "properties":
		ends = ",}"
	case !p.leads && s.kind == "yaml" && s.at(p.value, "|>\r\n"): // After a name with a space in it.
		line := strings.LastIndexByte(s.text[:p.start], '\n') + 1
		return s.indentedEnd(p.value, s.skip(line, " -")-line, false)
	}
	return s.unescaped(p.value, cmp.Or(ends, "\n")+"\n")
}
