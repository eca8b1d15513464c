package h2

import (
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2/hpack"
)

// The pseudo-header fields of a request, as bits.
const (
	hasMethod = 1 << iota
	hasScheme
	hasPath
	hasAuthority

	required = hasMethod | hasScheme | hasPath
)

// A request is the header block that is being read. It keeps nothing that could
// add up, since one byte can name a field of 4 KB.
type request struct {
	id               uint32
	encoded, decoded int // Its size so far.
	endStream        bool
	open             bool // More of it is to come.

	path       string
	post, grpc bool
	pseudo     int
	regular    bool // A field that is no pseudo-header has come.
	malformed  bool
}

// add takes a field, by the rules of RFC 9113, sections 8.2 and 8.3.
func (r *request) add(f hpack.HeaderField) {
	if r.malformed {
		return
	}
	r.decoded += int(f.Size())
	switch {
	case r.decoded > maxHeaderBytes || !httpguts.ValidHeaderFieldValue(f.Value):
		r.malformed = true
	case f.IsPseudo():
		r.addPseudo(f)
	default:
		r.regular, r.malformed = true, !allowed(f)
		r.grpc = r.grpc || f.Name == "content-type" && strings.HasPrefix(f.Value, contentType)
	}
}

func (r *request) addPseudo(f hpack.HeaderField) {
	bit := 0
	switch f.Name {
	case ":method":
		bit, r.post = hasMethod, f.Value == "POST"
	case ":scheme":
		bit = hasScheme
	case ":path":
		bit, r.path = hasPath, f.Value
	case ":authority":
		bit = hasAuthority
	}
	r.malformed = bit == 0 || r.pseudo&bit != 0 || r.regular
	r.pseudo |= bit
}

func allowed(f hpack.HeaderField) bool {
	switch f.Name {
	case "content-type", "user-agent": // Every call has these.
		return true
	case "te":
		return f.Value == "trailers"
	case "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade":
		return false
	}
	return httpguts.ValidHeaderFieldName(f.Name) && !strings.ContainsFunc(f.Name, unicode.IsUpper)
}

// wellFormed judges a whole block.
func (r *request) wellFormed() bool {
	return !r.malformed && r.pseudo&required == required && r.path != ""
}
