package console

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEditKeepsTheBytesAroundIt(t *testing.T) {
	for _, c := range []struct{ original, typed, want string }{
		{"a\r\nb\r\n", "a\nB\nc\n", "a\r\nB\r\nc\r\n"},
		{"a\rb", "a\nb\nc", "a\rb\rc"},
		{"a\r\nb\nc\rd\r\ne", "a\nB\nc\nd\ne", "a\r\nB\nc\rd\r\ne"},
		{"a\r\nb\nc\r\n", "new\na\nb\nc\n", "new\r\na\r\nb\nc\r\n"},
		{"a\rb\n\nc\n", "a\n\nc\n", "a\r\rc\n"},
		{"\ufeffa\n", "first\na\n", "\ufefffirst\na\n"},
		{"a\x00b\n", "a␀B\n", "a\x00B\n"},
		{"␀\x00\n", "␀\ue000!\n", "␀\x00!\n"},
		{"", "a\r\nb", "a\nb"},
	} {
		assert.Equal(t, c.want, source(c.original).edited(c.typed), "%q", c.original)
	}
}

func TestAnyContentSurvivesTheEditor(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"a", "b", "中", "\r", "\n", "\r\n", "\x00", "␀", "\ufeff"}
	draw := func() string {
		var text strings.Builder
		for range random.IntN(30) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	for range 5000 {
		s := source(draw())
		require.NotRegexp(t, "[\r\x00]", s.text())
		require.Equal(t, string(s), s.edited(strings.ReplaceAll(s.text(), "\n", "\r\n")), "as a browser sends it")
		typed := "x" + source(draw()).text()
		require.Equal(t, strings.Count(typed, "\n"), len(lineEnd.FindAllString(s.edited(typed), -1)), "%q edited to %q", s, typed)
	}
}

func TestALargeEditKeepsTheEndsOfUntouchedLines(t *testing.T) {
	var original, want strings.Builder
	for i := range 3000 {
		line := fmt.Sprint("line ", i, []string{"\n", "\r\n", "\n", "\r"}[i%4])
		original.WriteString(line)
		if i%7 != 0 {
			want.WriteString(line)
		}
	}
	assert.Equal(t, want.String(), source(original.String()).edited(source(want.String()).text()))
}

func TestADiffShowsWhatIsInvisible(t *testing.T) {
	diffOf := func(before, after string, rows int) diff {
		return parseDiff(udiff.Unified("", "", before, after), rows)
	}
	d := diffOf("same\r\nend\r\n--x", "same\r\nend\n--y\n", maxDiffRows)
	assert.Equal(t, []diffRow{
		{Kind: "same", Old: 1, New: 1, Before: "same"},
		{Kind: "removed", Old: 2, Before: "end", Changed: "␍"},
		{Kind: "removed", Old: 3, Before: "--", Changed: "x", Unended: true},
		{Kind: "added", New: 2, Before: "end"},
		{Kind: "added", New: 3, Before: "--", Changed: "y"},
	}, d.Rows)
	assert.Empty(t, diffOf("a", "a", maxDiffRows).Rows)

	long := strings.Repeat("长", 5000)
	row := diffOf(long+"1"+long, long+"2"+long, maxDiffRows).Rows[1]
	assert.Equal(t, "2", row.Changed)
	assert.Less(t, len(row.Before+row.After), 3*maxRowLength)
	assert.Equal(t, diff{Added: 3, Hidden: 3}, diffOf("", "a\nb\nc\n", 0))
}
