package syntax

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type sample struct {
	kind, text   string
	line, column int // 0 for a valid one.
}

func samples() []sample {
	return []sample{
		{"json", `{"a": [1, 2]}`, 0, 0},
		{"json", "{\n  \"port\": ${PORT:${FALLBACK}},\n  \"url\": \"${host}/x\"\n}", 0, 0},
		{"json", "{\n  \"é\": ${A} 2\n}", 2, 13},
		{"json", "{\n  \"a\": 1,\n}", 3, 1},
		{"yaml", "a: 1\n---\na: 2\n", 0, 0},
		{"yaml", "hosts: [${A}, ${B:x}]\n${k1}: 1\n${k2}: 2\nurl: ${U:a: b}\n", 0, 0},
		{"yaml", "base: &b {x: 1}\nrule: !SHARDING\n  <<: *b\n", 0, 0},
		{"yaml", "# only a comment\n", 0, 0},
		{"yaml", "a: 1\n---\nb: c: d\n", 3, 5},
		{"yaml", "a:\n  b: 1\n  b: 2\n", 3, 3},
		{"yaml", "a:\n\tb: 1\n", 2, 1},
		{"toml", "[db]\nport = ${PORT}\n", 0, 0},
		{"toml", "[db]\nport = = 1\n", 2, 8},
		{"toml", "a = 1\na = 2\n", 2, 1},
		{"xml", "<?xml version=\"1.0\" encoding=\"GBK\"?>\n<!DOCTYPE a [<!ENTITY e \"x\">]>\n<a b=\"${c}\">&e;</a>\n", 0, 0},
		{"xml", "<a>\n  <b></c>\n</a>", 2, 9},
		{"xml", "<a/>\n<b/>", 2, 1},
		{"xml", "limit=10", 1, 1},
		{"properties", "# C:\\users\na=\\u00e9 \\\\users\nb\n", 0, 0},
		{"properties", "a=1\npath=C:\\users\n", 2, 8},
		{"properties", "a=1\\\n# \\u12\n", 2, 3},
		{"text", "{", 0, 0},
	}
}

func TestMistakesHaveALineAndAColumn(t *testing.T) {
	for _, s := range samples() {
		for _, text := range []string{s.text, "\ufeff" + strings.ReplaceAll(s.text, "\n", "\r\n")} {
			err := Check(s.kind, text)
			if s.line == 0 {
				require.NoError(t, err, text)
				continue
			}
			mistake, ok := errors.AsType[*Error](err)
			require.True(t, ok, text)
			require.Equal(t, [2]int{s.line, s.column}, [2]int{mistake.Line, mistake.Column}, "%q: %v", text, err)
		}
	}
}

func TestEndlessNestingIsRefused(t *testing.T) {
	const n = 200_000
	for kind, text := range map[string]string{
		"json": strings.Repeat("[", n) + strings.Repeat("]", n),
		"yaml": strings.Repeat("[", n) + strings.Repeat("]", n),
		"toml": "a = " + strings.Repeat("[", n) + strings.Repeat("]", n),
		"xml":  strings.Repeat("<a>", n) + strings.Repeat("</a>", n),
	} {
		require.Error(t, Check(kind, text), kind)
	}
}

func TestTOMLWithTooManyKeysIsRefused(t *testing.T) {
	require.ErrorContains(t, Check("toml", strings.Repeat("a.", mostTOMLKeys)+"b = 1"), "too many to check")
}

func FuzzCheck(f *testing.F) {
	for _, s := range samples() {
		f.Add(s.kind, s.text)
	}
	f.Fuzz(func(t *testing.T, kind, text string) {
		if mistake, ok := errors.AsType[*Error](Check(kind, text)); ok {
			require.Positive(t, mistake.Line)
			require.Positive(t, mistake.Column)
		}
	})
}
