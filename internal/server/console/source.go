package console

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const byteOrderMark = "\ufeff"

var lineEnd = regexp.MustCompile(`\r\n|\r|\n`)

// A source is a config's content on its way through a textarea, which cannot
// hold a CR or a NUL. It gives the editor a text without them, and puts the
// original's bytes back into what returns.
type source string

// text is what the editor shows.
func (s source) text() string {
	return strings.ReplaceAll(withLineFeeds(strings.TrimPrefix(string(s), byteOrderMark)), "\x00", s.nul())
}

func withLineFeeds(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// nul is a character that stands for NUL and that the content does not hold.
func (s source) nul() string {
	if !strings.Contains(string(s), "\x00") {
		return "\x00"
	}
	used := map[rune]bool{}
	for _, r := range s {
		used[r] = true
	}
	standIn := '␀'
	for next := rune(0xE000); used[standIn]; next++ { // Characters for private use.
		standIn = next
	}
	return string(standIn)
}

// usualEnd returns the commonest line end, and whether there are others.
func (s source) usualEnd() (end string, mixed bool) {
	both := strings.Count(string(s), "\r\n")
	feeds, returns := strings.Count(string(s), "\n")-both, strings.Count(string(s), "\r")-both
	most := max(feeds, both, returns)
	switch most {
	case feeds:
		end = "\n"
	case both:
		end = "\r\n"
	default:
		end = "\r"
	}
	return end, most < feeds+both+returns
}

// format names the line ends and the mark, for the editor's status line.
func (s source) format() string {
	end, mixed := s.usualEnd()
	name := map[string]string{"\n": "LF", "\r\n": "CRLF", "\r": "CR"}[end]
	if mixed {
		name += "*"
	}
	if strings.HasPrefix(string(s), byteOrderMark) {
		name += " · BOM"
	}
	return name
}

// edited returns the content that results if the editor holds text. Lines keep
// the end that they had, and new ones get the commonest.
func (s source) edited(text string) string {
	text = withLineFeeds(text)
	if end, mixed := s.usualEnd(); mixed {
		text = s.restoreEnds(text, end)
	} else {
		text = strings.ReplaceAll(text, "\n", end)
	}
	if strings.HasPrefix(string(s), byteOrderMark) {
		text = byteOrderMark + text
	}
	return strings.ReplaceAll(text, s.nul(), "\x00")
}

func (s source) restoreEnds(text, usual string) string {
	before, after := slices.Collect(strings.Lines(s.text())), slices.Collect(strings.Lines(text))
	oldEnds := append(lineEnd.FindAllString(string(s), -1), usual) // The last line may have none.
	var ends []string
	kept := 0
	for _, d := range lcs.DiffLines(before, after) {
		ends = append(ends, oldEnds[kept:d.Start]...)
		ends = append(ends, replacedEnds(before[d.Start:d.End], oldEnds[d.Start:d.End], after[d.ReplStart:d.ReplEnd], usual)...)
		kept = d.End
	}
	ends = append(ends, oldEnds[kept:len(before)]...)

	var content strings.Builder
	for i, line := range after {
		line, ended := strings.CutSuffix(line, "\n")
		if i > 0 && ends[i-1] == "\r" && line == "" && ends[i] == "\n" {
			ends[i] = "\r" // After a CR, an LF would end no line of its own.
		}
		content.WriteString(line)
		if ended {
			content.WriteString(ends[i])
		}
	}
	return content.String()
}

// replacedEnds chooses the ends of lines that replace others. The search for
// differences gives up on large edits, so lines that were not touched may be among them.
func replacedEnds(before, oldEnds, after []string, usual string) []string {
	byLine := map[string][]string{}
	for i, line := range before {
		byLine[line] = append(byLine[line], oldEnds[i])
	}
	ends := make([]string, len(after))
	for i, line := range after {
		switch same := byLine[line]; {
		case len(same) > 0:
			ends[i], byLine[line] = same[0], same[1:]
		case len(before) == len(after):
			ends[i] = oldEnds[i]
		default:
			ends[i] = usual
		}
	}
	return ends
}
