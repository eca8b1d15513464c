package httpapi

import (
	"maps"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/dial"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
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
		require.True(t, (&form{params: got}).parse(encoded))
		require.Equal(t, want, got, encoded)
	}
}

// FuzzParseParams holds the lenient parser against net/url wherever that accepts the input.
func FuzzParseParams(f *testing.F) {
	for _, seed := range []string{"a=1&b=%41+c", "a=%", "a;b=%zz", "=&=&%00=1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, encoded string) {
		got := map[string]string{}
		fitted := (&form{params: got}).parse(encoded)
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

// FuzzParseListens checks that each accepted entry can be named in an answer.
func FuzzParseListens(f *testing.F) {
	for _, seed := range []string{"a\x02g\x02\x01", "a\x02g\x02m\x02t\x01b\x02g\x02\x01tail", "\x01"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		watches, err := parseListens(text, 100)
		if err != nil {
			return
		}
		answer := unescape(formatChanges(watches))
		require.Len(t, watches, strings.Count(text, entryEnd))
		require.Len(t, watches, strings.Count(answer, entryEnd))
		require.True(t, strings.HasPrefix(answer, watches[0].Key.DataID+fieldEnd+watches[0].Key.Group))
	})
}

// FuzzParseMetadata checks that what is accepted means the same once listed as JSON.
func FuzzParseMetadata(f *testing.F) {
	for _, seed := range []string{`{"a":"1","b":2,"c":null}`, "a=1,b=2,", "null", "a=b=c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		metadata, err := parseMetadata(text)
		if err != nil || !utf8.ValidString(text) {
			return
		}
		again, err := parseMetadata(string(wire.MustMarshal(metadata)))
		require.NoError(t, err)
		require.True(t, maps.Equal(metadata, again), "%q became %q", metadata, again)
	})
}

func TestNoDatagramToLinkLocalOrMulticast(t *testing.T) {
	p := newPusher(netip.MustParseAddr("127.0.0.1"))
	require.NoError(t, p.close()) // Closed, it cannot send, whatever the rule does.
	for _, to := range []string{"169.254.0.1:9", "224.0.0.1:9", "[fe80::1]:9", "[ff02::1]:9"} {
		require.ErrorIs(t, p.push(t.Context(), netip.MustParseAddrPort(to), nil), dial.ErrForbidden, to)
	}
}
