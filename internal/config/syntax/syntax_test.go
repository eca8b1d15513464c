package syntax

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type sample struct {
	kind, text string
	// want is the start of the problem, or "" for none. A warning begins with "?".
	want string
}

func samples() []sample {
	return []sample{
		{"json", `{"a": [1, 2]}`, ""},
		{"json", "{\n  \"port\": ${PORT:${FALLBACK}},\n  \"url\": \"${host}/x\"\n}", "?line 2, column 11: this is valid only once"},
		{"json", "{\n  \"é\": ${A} 2\n}", "line 2, column 13"},
		{"json", "{\n  \"a\": 1,\n}", "line 3, column 1"},
		{"json", "{\n  // é\n  \"a\": \"//\"\n}", "?line 2, column 3: Spring takes comments"},
		{"json", "{ /* é */\n  \"a\" 1\n}", "line 2, column 7"},
		{"json", "{\n  /*/ \"a\": 1\n}", "line 2, column 3"},
		{"json", "{}\n}", "?line 2, column 1: the object has ended"},
		{"json", "\n[1]", "?line 2, column 1: this is valid JSON"},
		{"yaml", "a: 1\n---\na: 2\n", ""},
		{"yaml", "${k1}: 1\n${k2}: ${A:b}\n", ""},
		{"yaml", "hosts: [${A}, ${B:x}]\nurl: ${U:a: b}\n", "?line 1, column 10: this is valid only once"},
		{"yaml", "base: &b {x: 1}\nrule: !SHARDING\n  <<: *b\n", "?line 2, column 7: Spring cannot make a value with the tag !SHARDING"},
		{"yaml", "# only a comment\n", ""},
		{"yaml", "a: 1\n---\nb: c: d\n", "line 3, column 5"},
		{"yaml", "a:\n  b: 1\n  b: 2\n", "line 3, column 3"},
		{"yaml", "1: a\n'1': b\n", ""},
		{"yaml", "on: a\ntrue: b\n", "line 2, column 1"},
		{"yaml", "a:\n- on: 1\n", "?line 2, column 3: inside a list"},
		{"yaml", "a:\n\tb: 1\n", "line 2, column 1: Spring takes a tab only"},
		{"yaml", "a:\t1\n", "line 1, column 3: Spring takes a tab only"},
		{"yaml", "a: \"x\ty\"\t\n", "line 1, column 9: Spring takes a tab only"},
		{"yaml", "a: 1\n\t\nb: 2\n", "line 2, column 1: Spring takes a tab only"},
		{"yaml", "a: 1\n  \t# note\nb: 2\n", "line 2, column 3: Spring takes a tab only"},
		{"yaml", "a: x\ty\t# \tnote\nb: |\n  \tc\n  d\n", ""},
		{"yaml", "a: 'C:\\'\nb: \"\\/\"\n", "line 2, column 5"},
		{"yaml", "a: &a [*a]\n", "line 1, column 8"},
		{"toml", "[db]\nport = ${PORT}\n", "?line 2, column 8"},
		{"toml", "[db]\nport = = 1\n", "line 2, column 8"},
		{"toml", "a = 1\na = 2\n", "line 2, column 1"},
		{"xml", "<?xml version=\"1.1\" encoding=\"GBK\"?>\n<!DOCTYPE a [<!ENTITY e \"x\">]>\n<a b=\"${c}\">&e;</a>\n", ""},
		{"xml", "<?xml version=\"1.0\" encoding=\"GBK\"?>\n<a>订单</a>\n", "?line 1, column 31: the config is UTF-8"},
		{"xml", "<!DOCTYPE a SYSTEM \"a.dtd\">\n<a>&nbsp;</a>\n", ""},
		{"xml", "\n<?xml version=\"1.0\"?>\n<a/>", "line 2, column 1: the declaration"},
		{"xml", "<a>\n  <b></c>\n</a>", "line 2, column 9"},
		{"xml", "<a b='1' b='2'/>", "line 1, column 1: the attribute"},
		{"xml", "<a/>\n<b/>", "line 2, column 1"},
		{"xml", "<!DOCTYPE a>\n<!DOCTYPE a>\n<a/>", "line 2, column 1"},
		{"xml", "limit=10", "line 1, column 1"},
		{"properties", "# C:\\users\na=\\u00e9 \\\\users\nb\n", ""},
		{"properties", "a=1\npath=C:\\users\n", "line 2, column 8"},
		{"properties", "a=1\\\n# \\u12\n", "line 2, column 3"},
		{"properties", "a=1\n# \\users\n", "?line 2, column 3"},
		{"text", "{", ""},
	}
}

func TestProblemsHaveALineAndAColumn(t *testing.T) {
	for _, s := range samples() {
		for _, text := range []string{s.text, "\ufeff" + strings.ReplaceAll(s.text, "\n", "\r\n")} {
			problem := Check(s.kind, text)
			switch {
			case s.want == "" && s.kind == "properties" && text != s.text:
				assert.Contains(t, problem.String(), "byte order mark")
			case s.want == "":
				assert.Nil(t, problem, "%q", text)
			case assert.NotNil(t, problem, "%q", text):
				want, warning := strings.CutPrefix(s.want, "?")
				assert.Regexp(t, "^"+regexp.QuoteMeta(want)+`\b`, problem.String(), "%q", text)
				assert.Equal(t, warning, problem.Warning, "%q: %v", text, problem)
			}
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
		problem := Check(kind, text)
		require.True(t, problem != nil && !problem.Warning, kind)
	}
}

// Each of these takes many minutes if the rest of the text is read again for every repeat.
func TestRepeatsAreReadOnce(t *testing.T) {
	const n = 100_000
	for _, s := range []sample{
		{"json", strings.Repeat(`/* "a" `, n), "line 1, column 1:"},
		{"json", `{"a` + strings.Repeat("\\\" //\n", n), "line 1, column 9:"},
		{"xml", strings.Repeat("<!DOCTYPE a SYSTEM 'a'><!--&b;-->\n", n), "line 2, column 1:"},
	} {
		require.Contains(t, Check(s.kind, s.text).String(), s.want)
	}
}

func TestTOMLWithTooManyKeysIsRefused(t *testing.T) {
	require.Contains(t, Check("toml", strings.Repeat("a.", mostTOMLKeys)+"b = 1").String(), "too many to check")
}

func FuzzCheck(f *testing.F) {
	for _, s := range samples() {
		f.Add(s.kind, s.text)
	}
	f.Fuzz(func(t *testing.T, kind, text string) {
		if problem := Check(kind, text); problem != nil {
			require.Positive(t, problem.Line)
			require.Positive(t, problem.Column)
		}
	})
}
