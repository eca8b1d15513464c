package httpapi

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// A dialect is one of the ways in which Nacos words answers and errors. It
// follows from the path, so one handler can serve several versions.
type dialect int

const (
	v1       dialect = iota // Bare values; errors are "caused: ...;".
	v1Naming                // Bare values; errors are bare text.
	v2                      // Everything is in a result envelope.
	v3                      // Like v2, with other field names.
)

func dialectOf(path string) dialect {
	switch {
	case strings.HasPrefix(path, "/v1/ns/"):
		return v1Naming
	case strings.HasPrefix(path, "/v2/"):
		return v2
	case strings.HasPrefix(path, "/v3/"):
		return v3
	}
	return v1
}

func (d dialect) enveloped() bool { return d == v2 || d == v3 }

// renamed returns the name of a field or parameter that v3 calls otherwise than the versions before it.
func (r *request) renamed(before, inV3 string) string {
	if r.dialect == v3 {
		return inV3
	}
	return before
}

// A handler returns a value to be sent as JSON, in the envelope of its dialect.
// In v1 a string is sent as it is, and a reply is sent as it is in any dialect.
type handler func(*request) (any, error)

const (
	plainText = "text/plain;charset=UTF-8"
	jsonText  = "application/json;charset=UTF-8"
)

// A reply is a finished answer, or one whose body is made as it is sent.
type reply struct {
	status      int
	contentType string
	body        []byte
	stream      func(io.Writer)
}

func textReply(status int, text string) reply {
	return reply{status: status, contentType: plainText, body: []byte(text)}
}

func jsonReply(status int, v any) reply {
	return reply{status: status, contentType: jsonText, body: wire.MustMarshal(v)}
}

// streamedList sends a JSON array that may be too large to keep in memory, in the envelope of a dialect.
func streamedList[T any](d dialect, items iter.Seq[T]) reply {
	head, tail, _ := bytes.Cut(d.success([]T{}).body, []byte("[]"))
	return reply{status: http.StatusOK, contentType: jsonText, stream: func(w io.Writer) {
		out, separator := bufio.NewWriterSize(w, 32<<10), ""
		_, _ = fmt.Fprintf(out, "%s[", head) // An error comes back with each later write.
		for item := range items {
			_, _ = out.WriteString(separator)
			if _, err := out.Write(wire.MustMarshal(item)); err != nil {
				return
			}
			separator = ","
		}
		_, _ = fmt.Fprintf(out, "]%s", tail)
		_ = out.Flush() // Nobody is left to tell of an error.
	}}
}

// bare sends v as JSON without an envelope, whatever the dialect.
func bare(v any) reply { return jsonReply(http.StatusOK, v) }

// result is the envelope of v2 and v3 and, with code 200, of some v1 endpoints.
type result struct {
	Code    int     `json:"code"`
	Message *string `json:"message"`
	Data    any     `json:"data"`
}

// rest wraps v for a v1 endpoint that has an envelope. An empty message is null.
func (r *request) rest(message string, v any) any {
	switch {
	case r.dialect.enveloped():
		return v
	case message == "":
		return result{Code: http.StatusOK, Data: v}
	}
	return result{Code: http.StatusOK, Message: &message, Data: v}
}

func (d dialect) success(v any) reply {
	if finished, ok := v.(reply); ok {
		return finished
	}
	if d.enveloped() {
		return bare(result{Message: new("success"), Data: v})
	}
	if text, ok := v.(string); ok {
		return textReply(http.StatusOK, text)
	}
	return bare(v)
}

func (a reply) write(w http.ResponseWriter) {
	h := w.Header()
	h["Content-Type"] = []string{a.contentType}
	h["X-Content-Type-Options"] = []string{"nosniff"} // Config content must never run as a page.
	if a.stream != nil {
		a.stream(w)
		return
	}
	h["Content-Length"] = []string{strconv.Itoa(len(a.body))}
	w.WriteHeader(a.status)
	_, _ = w.Write(a.body) // Nobody is left to tell of an error.
}

// An object is a JSON object. Nacos's versions describe one thing with
// overlapping sets of fields, which are easier merged than declared.
type object map[string]any

func (o object) with(more object) object {
	maps.Copy(o, more)
	return o
}

// orNull gives null for an empty text, as Nacos does for what was never set.
func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// A page is one page of a list.
type page[T any] struct {
	TotalCount     int `json:"totalCount"`
	PageNumber     int `json:"pageNumber"`
	PagesAvailable int `json:"pagesAvailable"`
	PageItems      []T `json:"pageItems"`
}

func newPage[T any](p paging, total int, items []T) page[T] {
	return page[T]{TotalCount: total, PageNumber: p.number, PagesAvailable: (total + p.size - 1) / p.size, PageItems: items}
}

// cut returns the items of all that are on the page.
func cut[T any](p paging, all []T) []T { return nacos.Page(all, p.number, p.size) }
