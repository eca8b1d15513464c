package httpdoor

import (
	"maps"
	"net/url"
	"strings"
	"testing"
)

func TestParseParams(t *testing.T) {
	for encoded, want := range map[string]map[string]string{
		"":                          {},
		"a=1&a=2&&b":                {"a": "1", "b": ""},
		"a=x;y=z":                   {"a": "x;y=z"},
		"a=100%&b=%zz%4":            {"a": "100%", "b": "%zz%4"},
		"a=%E4%B8%AD+%2b%41":        {"a": "中 +A"},
		`beat={"ip":"127.0.0.1"}&x`: {"beat": `{"ip":"127.0.0.1"}`, "x": ""},
	} {
		got := map[string]string{}
		if !parseParams(encoded, got) || !maps.Equal(got, want) {
			t.Errorf("parseParams(%q) = %q, want %q", encoded, got, want)
		}
	}
}

// FuzzParseParams holds the lenient parser against net/url wherever that accepts the input.
func FuzzParseParams(f *testing.F) {
	for _, seed := range []string{"a=1&b=%41+c", "a=%", "a;b=%zz", "=&=&%00=1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, encoded string) {
		got := map[string]string{}
		fitted := parseParams(encoded, got)
		if back := unescape(url.QueryEscape(encoded)); back != encoded {
			t.Fatalf("%q came back as %q", encoded, back)
		}
		strict, err := url.ParseQuery(encoded)
		if err != nil || strings.Count(encoded, "&") >= maxParams {
			return
		}
		if !fitted || len(got) != len(strict) {
			t.Fatalf("got %q, net/url has %q", got, strict)
		}
		for name, values := range strict {
			if got[name] != values[0] {
				t.Fatalf("%q is %q, net/url has %q", name, got[name], values[0])
			}
		}
	})
}
