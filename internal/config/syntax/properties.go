package syntax

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// escapeEarlyInComment is as far as Spring reads a comment to see whether it is
// the #--- that parts documents.
var escapeEarlyInComment = regexp.MustCompile(`(?m)^[#!]-{0,3}[^\\\r\n]?[ \t]*\\u`)

// checkProperties finds the one thing that java.util.Properties refuses: a \u
// without four hexadecimal digits, as in C:\users.
func checkProperties(text string) *Problem {
	offset, continued := 0, false
	for line := range strings.Lines(text) {
		start := offset
		offset += len(line)
		line = strings.TrimRight(line, "\r\n")
		if trimmed := strings.TrimLeft(line, " \t\f"); !continued && strings.IndexAny(trimmed, "#!") == 0 {
			continue
		}
		continued = false
		for i := 0; i < len(line); i++ {
			if line[i] != '\\' {
				continue
			}
			i++
			continued = i == len(line)
			if !continued && line[i] == 'u' && !startsWithCode(line[i+1:]) {
				return at(text, start+i-1, message.New("syntax.bad-escape"))
			}
		}
	}
	for _, found := range escapeEarlyInComment.FindAllStringIndex(text, -1) {
		if !startsWithCode(text[found[1]:]) {
			return at(text, found[1]-2, message.New("syntax.comment-escape")).asWarning()
		}
	}
	return nil
}

func startsWithCode(text string) bool {
	_, err := strconv.ParseUint(text[:min(4, len(text))], 16, 16)
	return err == nil && len(text) >= 4
}
