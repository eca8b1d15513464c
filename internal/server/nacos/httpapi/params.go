package httpapi

import (
	"encoding/hex"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// maxParams bounds the parameters of a request, as Tomcat's default does.
const maxParams = 10000

// A form is the parameters of a query and a body, as one set.
type form struct {
	// params has the first value of each name, and repeats the later ones, which
	// count only where a list is meant.
	params  map[string]string
	repeats []param
}

type param struct{ name, value string }

// add reports whether the parameter fitted.
func (f *form) add(name, value string) bool {
	if len(f.params)+len(f.repeats) >= maxParams {
		return false
	}
	if _, seen := f.params[name]; seen {
		f.repeats = append(f.repeats, param{name, value})
	} else {
		f.params[name] = value
	}
	return true
}

// list reads the first of the named parameters that has items. They may be
// separated by commas, or each be given by itself.
func (f *form) list(names ...string) []string {
	for _, name := range names {
		items := wire.SplitList(f.params[name])
		for _, p := range f.repeats {
			if p.name == name {
				items = append(items, wire.SplitList(p.value)...)
			}
		}
		if len(items) > 0 {
			return items
		}
	}
	return nil
}

// parse adds the pairs of a query string or form body, and reports whether they fitted.
//
// It is as lenient as the clients need. The Go SDK v1 sends values unescaped,
// so ';' is data and a stray '%' stands for itself; net/url drops such pairs.
func (f *form) parse(encoded string) bool {
	for pair := range strings.SplitSeq(encoded, "&") {
		if pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		fitted := f.add(unescape(name), unescape(value))
		if !fitted {
			return false
		}
	}
	return true
}

// unescape decodes '+' and every well-formed %XX, and keeps the rest. The result
// is always a copy, so that a name that is stored does not pin its whole request.
func unescape(s string) string {
	if !strings.ContainsAny(s, "%+") {
		return strings.Clone(s)
	}
	var out strings.Builder
	out.Grow(len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		switch {
		case c == '+':
			c = ' '
		case c == '%' && i+2 < len(s):
			var decoded [1]byte
			if _, err := hex.Decode(decoded[:], []byte(s[i+1:i+3])); err == nil {
				c = decoded[0]
				i += 2
			}
		}
		out.WriteByte(c)
	}
	return out.String()
}
