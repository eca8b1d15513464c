package config

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// FuzzGlob holds the matcher against a regular expression.
func FuzzGlob(f *testing.F) {
	f.Add("a*b*", "aabb")
	f.Add("ab*ba", "aba")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		plain, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `$`)
		if err == nil && utf8.ValidString(text) {
			require.Equal(t, plain.MatchString(text), glob(pattern, text))
		}
	})
}
