package httpdoor

import (
	"encoding/hex"
	"strings"
)

// maxParams bounds the parameters of a request, as Tomcat's default does.
const maxParams = 10000

// parseParams adds the pairs of a query string or form body to into, and
// reports whether they fitted. The first value of a name wins.
//
// It is as lenient as the clients need. The Go SDK v1 sends values unescaped,
// so ';' is data and a stray '%' stands for itself; net/url drops such pairs.
func parseParams(encoded string, into map[string]string) bool {
	for pair := range strings.SplitSeq(encoded, "&") {
		if pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		name = unescape(name)
		if _, seen := into[name]; seen {
			continue
		}
		if len(into) >= maxParams {
			return false
		}
		into[name] = unescape(value)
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
