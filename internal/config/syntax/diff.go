package syntax

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// What stands in a diff for a secret, and for one that differs from the one that it replaces.
const (
	mask        = "******"
	changedMask = "******(changed)"
)

// A Text is one side of a diff.
type Text struct{ Label, Content string }

// Diff compares two configs of a type, in the unified format. Unless showSecrets is
// set, it masks the values that look like credentials, whether or not the content
// parses. The lines and their numbers are the same either way.
func Diff(kind string, before, after Text, showSecrets bool) string {
	if showSecrets || before.Content == after.Content {
		return udiff.Unified(before.Label, after.Label, before.Content, after.Content)
	}
	old, now := secretLines(kind, before.Content), secretLines(kind, after.Content)
	var masked strings.Builder
	keep := func(size int) {
		for _, line := range cutLines(&old, size) {
			// A line that stays is a secret if either side makes it one.
			line.secrets = joinSecrets(slices.Concat(line.secrets, now[0].secrets))
			now = now[1:]
			line.write(&masked, nil)
		}
	}
	edits, done := udiff.Lines(before.Content, after.Content), 0
	for i, edit := range edits {
		keep(edit.Start - done)
		done = edit.End
		edits[i].Start = masked.Len()
		replaced := map[string][]string{}
		for _, line := range cutLines(&old, edit.End-edit.Start) {
			line.write(&masked, nil)
			for _, s := range line.secrets {
				replaced[s.key] = append(replaced[s.key], line.text[s.start:s.end])
			}
		}
		var added strings.Builder
		for _, line := range cutLines(&now, len(edit.New)) {
			line.write(&added, replaced)
		}
		edits[i].End, edits[i].New = masked.Len(), added.String()
	}
	keep(len(before.Content) - done)
	unified, _ := udiff.ToUnified(before.Label, after.Label, masked.String(), edits, udiff.DefaultContextLines) // The edits are in order.
	return unified
}

// A secretLine is a line with its end, and the secrets in it.
type secretLine struct {
	text    string
	secrets []secret
}

func secretLines(kind, content string) []secretLine {
	secrets, start := findSecrets(kind, content), 0
	lines := make([]secretLine, 0, strings.Count(content, "\n")+1)
	for text := range strings.Lines(content) {
		line, end := secretLine{text: text}, start+len(text)
		for len(secrets) > 0 && secrets[0].start < end {
			s := secrets[0]
			s.start, s.end = max(s.start, start)-start, min(s.end, end)-start
			s.end = s.start + len(strings.TrimRight(text[s.start:s.end], whitespace))
			s.start = s.end - len(strings.TrimLeft(text[s.start:s.end], whitespace))
			if s.start < s.end {
				line.secrets = append(line.secrets, s)
			}
			if secrets[0].end > end {
				break
			}
			secrets = secrets[1:]
		}
		lines, start = append(lines, line), end
	}
	return lines
}

// cutLines takes lines of so many bytes off the front.
func cutLines(lines *[]secretLine, size int) []secretLine {
	all, count := *lines, 0
	for ; size > 0; count++ {
		size -= len(all[count].text)
	}
	*lines = all[count:]
	return all[:count]
}

// write masks the line. Each secret uses up the first that replaced has under its key.
func (l secretLine) write(out *strings.Builder, replaced map[string][]string) {
	done := 0
	for _, s := range l.secrets {
		shown := mask
		if values := replaced[s.key]; len(values) > 0 {
			replaced[s.key] = values[1:]
			if values[0] != l.text[s.start:s.end] {
				shown = changedMask
			}
		}
		out.WriteString(l.text[done:s.start])
		out.WriteString(shown)
		done = s.end
	}
	out.WriteString(l.text[done:])
}
