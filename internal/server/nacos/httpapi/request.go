package httpapi

import (
	"cmp"
	"errors"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// A request is what a handler gets. Its accessors note the first bad parameter
// in err, so a handler reads all that it needs, and do checks once.
type request struct {
	*http.Request
	server  *Server
	ops     *ops.Ops
	caller  auth.Caller
	dialect dialect
	header  http.Header // Of the response.

	form
	body []byte // A body that is no form, or the uploaded file.
	err  error

	// named is the service that the request is about, for the text of errors.
	named catalog.ServiceKey
}

// do carries out an operation for the caller, unless a parameter was bad.
func do[In, Out any](r *request, op ops.Operation[In, Out], in In) (out Out, err error) {
	if r.err != nil {
		return out, r.err
	}
	return op.Do(r.Context(), r.ops, r.caller, in)
}

// change is do for an operation whose result Nacos does not tell.
func change[In, Out any](r *request, op ops.Operation[In, Out], in In) error {
	_, err := do(r, op, in)
	return err
}

// read collects the parameters. Nacos takes a form with any method.
func (r *request) read(w http.ResponseWriter, limit int64) error {
	r.params = map[string]string{}
	fitted := r.parse(r.URL.RawQuery)
	if r.ContentLength > limit {
		return bodyError(&http.MaxBytesError{Limit: limit})
	}
	if r.ContentLength != 0 {
		body := http.MaxBytesReader(w, r.Body, limit)
		mediaType, options, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // No type means no form.
		var err error
		switch mediaType {
		case "application/x-www-form-urlencoded":
			var encoded []byte
			encoded, err = io.ReadAll(body)
			fitted = fitted && r.parse(string(encoded))
		case "multipart/form-data":
			err = r.readParts(multipart.NewReader(body, options["boundary"]))
		default:
			r.body, err = io.ReadAll(body)
		}
		if err != nil {
			return bodyError(err)
		}
	}
	if !fitted {
		return fault.Errorf(fault.TooLarge, "the request is over the limit of %d parameters", maxParams)
	}
	return nil
}

func (r *request) readParts(parts *multipart.Reader) error {
	for range maxParams {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means that the body was cut short.
			return nil
		} else if err != nil {
			return err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		if part.FormName() == "file" {
			r.body = content
			continue
		}
		fitted := r.add(part.FormName(), string(content))
		if !fitted {
			break
		}
	}
	return multipart.ErrMessageTooLarge
}

func bodyError(err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.Errorf(fault.TooLarge, "the request body is over the limit of %d bytes", tooLarge.Limit)
	}
	if fault.KindOf(err) != fault.Internal {
		return err // The server's limits on bodies speak for themselves.
	}
	return fault.Errorf(fault.Invalid, "unreadable request body: %v", err)
}

func (r *request) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *request) has(name string) bool {
	_, ok := r.params[name]
	return ok
}

// text returns the first of the named parameters that is not blank, trimmed.
// Nacos has several spellings for many of them.
func (r *request) text(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(r.params[name]); value != "" {
			return value
		}
	}
	return ""
}

// required is text for a parameter that must be given.
func (r *request) required(names ...string) string {
	value := r.text(names...)
	if value == "" {
		r.fail(missingError{names[0]})
	}
	return value
}

// flag reads a boolean: a few words are true, and all others false.
func (r *request) flag(fallback bool, names ...string) bool {
	switch strings.ToLower(r.text(names...)) {
	case "":
		return fallback
	case "true", "t", "y", "yes", "on":
		return true
	}
	return false
}

// present is required for a parameter that may be blank.
func (r *request) present(name string) string {
	if !r.has(name) {
		r.fail(missingError{name})
	}
	return r.params[name]
}

func (r *request) integer(fallback int, name string) int {
	text := r.text(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		r.fail(&fault.FieldError{Field: name, Err: fault.Errorf(fault.Invalid, "Param '%s' must be a whole number, not %.64q.", name, text)})
	}
	return int(n)
}

func (r *request) requiredInteger(name string) int {
	r.required(name)
	return r.integer(0, name)
}

func (r *request) number(fallback float64, name string) float64 {
	text := r.text(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		r.fail(fault.Errorf(fault.Invalid, "Param '%s' must be a number, not %.64q.", name, text))
	}
	return n
}

// json decodes a parameter into v, and reports whether it was given.
func (r *request) json(name string, v any) bool {
	text := r.text(name)
	if text == "" {
		return false
	}
	if err := wire.Unmarshal([]byte(text), v); err != nil {
		r.fail(fault.Errorf(fault.Invalid, "Param '%s' is not the JSON expected: %.256s", name, err))
	}
	return true
}

// paging is a request for one page of a list, counted from 1.
type paging struct{ number, size int }

func (r *request) paging(defaultSize int) paging {
	p := paging{number: max(r.integer(1, "pageNo"), 1), size: r.integer(defaultSize, "pageSize")}
	if p.size < 0 {
		r.fail(fault.Errorf(fault.Invalid, "Param 'pageSize' must not be negative."))
	}
	return paging{number: p.number, size: cmp.Or(max(p.size, 0), defaultSize)}
}

func (p paging) offset() int { return (p.number - 1) * p.size }
