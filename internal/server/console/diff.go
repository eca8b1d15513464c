package console

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/planner"
	"github.com/rollcall-registry/rollcall/internal/config/syntax"
)

// A browser chokes on more than this, and nobody reads it.
const (
	maxDiffRows  = 2000
	maxRowLength = 2000
)

// A diff is the rows of a unified diff. Hidden counts the changed lines past the limit.
type diff struct {
	Rows                   []diffRow
	Added, Removed, Hidden int
}

// A diffRow is a line. Changed is the part in which it differs from the line
// that it replaces, between Before and After.
type diffRow struct {
	Kind                   string // "same", "added", "removed" or "gap".
	Old, New               int
	Before, Changed, After string
	// Unended marks a last line without a line end.
	Unended bool
}

// diffOf compares two versions, with their secrets masked unless the page asks for them.
func (c *call) diffOf(before, after config.Document) diff {
	kind := planner.KindOf(&before.Version, &after.Version)
	return parseDiff(syntax.Diff(kind, syntax.Text{Content: before.Content}, syntax.Text{Content: after.Content}, c.checked("showSecrets")), maxDiffRows)
}

// A namedDiff is that of one config among several.
type namedDiff struct {
	Name string
	Diff diff
}

// fileHeader cannot occur inside a hunk, which ends with a line that stays or with its file.
var fileHeader = regexp.MustCompile(`(?m)^--- (\S+).*\n\+\+\+ .*\n@@`)

// parseDiffs reads the unified diffs of several configs, and shares the rows out among them.
func parseDiffs(unified string) (diffs []namedDiff) {
	headers, rows := fileHeader.FindAllStringSubmatchIndex(unified, -1), maxDiffRows
	for i, header := range headers {
		end := len(unified)
		if i+1 < len(headers) {
			end = headers[i+1][0]
		}
		d := parseDiff(unified[header[0]:end], rows/(len(headers)-i))
		rows -= len(d.Rows)
		diffs = append(diffs, namedDiff{Name: unified[header[2]:header[3]], Diff: d})
	}
	return diffs
}

// parseDiff reads the unified format, and keeps up to budget rows.
func parseDiff(unified string, budget int) (d diff) {
	_, hunks, _ := strings.Cut(unified, "\n@@")
	var oldLine, newLine int
	for line := range strings.Lines("@@" + hunks) {
		row := diffRow{Before: strings.TrimSuffix(line[1:], "\n")}
		switch line[0] {
		case '@':
			oldLine, newLine = hunkStart(line, " -"), hunkStart(line, " +")
			row = diffRow{Kind: "gap"}
			if oldLine <= 1 {
				continue
			}
		case '\\':
			if d.Hidden == 0 && len(d.Rows) > 0 {
				d.Rows[len(d.Rows)-1].Unended = true
			}
			continue
		case '-':
			row.Kind, row.Old, oldLine, d.Removed = "removed", oldLine, oldLine+1, d.Removed+1
		case '+':
			row.Kind, row.New, newLine, d.Added = "added", newLine, newLine+1, d.Added+1
		default:
			row.Kind, row.Old, row.New, oldLine, newLine = "same", oldLine, newLine, oldLine+1, newLine+1
		}
		if len(d.Rows) < budget {
			d.Rows = append(d.Rows, row)
		} else if row.Kind == "added" || row.Kind == "removed" {
			d.Hidden++
		}
	}
	markChanges(d.Rows)
	for i := range d.Rows {
		d.Rows[i].makeReadable()
	}
	return d
}

func hunkStart(header, side string) (line int) {
	_, rest, _ := strings.Cut(header, side)
	_, _ = fmt.Sscanf(rest, "%d", &line) // An empty diff has no number.
	return line
}

// markChanges pairs the lines of a block that is replaced by one as long.
func markChanges(rows []diffRow) {
	run := func(from int, kind string) (length int) {
		for from+length < len(rows) && rows[from+length].Kind == kind {
			length++
		}
		return length
	}
	for i := 0; i < len(rows); {
		removed := run(i, "removed")
		added := run(i+removed, "added")
		for k := 0; removed == added && k < removed; k++ {
			markPair(&rows[i+k], &rows[i+removed+k])
		}
		i += max(1, removed+added)
	}
}

func markPair(a, b *diffRow) {
	x, y := []rune(a.Before), []rune(b.Before)
	start, end, shorter := 0, 0, min(len(x), len(y))
	for start < shorter && x[start] == y[start] {
		start++
	}
	for end < shorter-start && x[len(x)-1-end] == y[len(y)-1-end] {
		end++
	}
	// A word that changed is marked as a whole.
	for start > 0 && inWord(x, start-1) && (inWord(x, start) || inWord(y, start)) {
		start--
	}
	for end > 0 && inWord(x, len(x)-end) && (inWord(x, len(x)-end-1) || inWord(y, len(y)-end-1)) {
		end--
	}
	a.Before, a.Changed, a.After = string(x[:start]), string(x[start:len(x)-end]), string(x[len(x)-end:])
	b.Before, b.Changed, b.After = string(y[:start]), string(y[start:len(y)-end]), string(y[len(y)-end:])
}

func inWord(line []rune, i int) bool {
	return i >= 0 && i < len(line) && line[i] < unicode.MaxASCII && (unicode.IsLetter(line[i]) || unicode.IsDigit(line[i]))
}

// makeReadable shortens a long line around its change, and shows what is
// invisible. The CR of a CRLF shows only where it is the difference.
func (r *diffRow) makeReadable() {
	if r.After != "" {
		r.After = strings.TrimSuffix(r.After, "\r")
	} else if r.Changed == "" {
		r.Before = strings.TrimSuffix(r.Before, "\r")
	}
	if len(r.Before) > maxRowLength && r.Changed+r.After != "" {
		r.Before = "…" + clip.End(r.Before, maxRowLength-len("…"))
	}
	r.Before, r.Changed, r.After = visible(r.Before), visible(r.Changed), visible(r.After)
}

func visible(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r < ' ' && r != '\t':
			return '␀' + r // Unicode has a picture of each control character.
		case r == '\ufeff' || unicode.Is(unicode.Bidi_Control, r):
			return '▯'
		default:
			return r
		}
	}, clip.Marked(text, maxRowLength))
}
