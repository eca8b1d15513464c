package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
)

var (
	errStarting     = &fault.Error{Kind: fault.Unavailable, Code: "starting", Message: "server is STARTINGnow, please try again later!"}
	errBadMetadata  = &fault.Error{Kind: fault.Invalid, Code: "bad-metadata", Message: "metadata format incorrect"}
	errBadInstance  = &fault.Error{Kind: fault.Invalid, Code: "bad-instance", Message: "instance error"}
	errBadNamespace = &fault.Error{Kind: fault.Invalid, Code: "bad-namespace", Message: "illegal namespace"}
	errNoGroup      = &fault.Error{Kind: fault.Invalid, Code: "no-group", Message: "the service name has no group before its @@"}
	errBadSelector  = &fault.Error{Kind: fault.Invalid, Code: "bad-selector", Message: "not match any type of selector!"}
)

// A wording is how Nacos reports an error: the HTTP status, and the code and
// its text for the envelope of v2 and v3.
type wording struct {
	status, code int
	text         string
}

// wordingOf is the one place where faults become Nacos's codes.
func wordingOf(err error) wording {
	for _, known := range []struct {
		err error
		wording
	}{
		{errMissing, wording{400, 10000, "parameter missing"}},
		{config.ErrBlank, wording{400, 10000, "parameter missing"}},
		{config.ErrChanged, wording{500, 20005, "resource conflict"}},
		{config.ErrOtherHistory, wording{403, 10001, "access denied"}},
		{config.ErrNoNamespace, wording{404, 22001, "namespace not exist"}},
		{config.ErrNamespaceExists, wording{400, 22002, "namespace already exist"}},
		{errBadNamespace, wording{400, 22000, "illegal namespace"}},
		{catalog.ErrBadTiming, wording{400, 21004, "instance error"}},
		{catalog.ErrBadWeight, wording{400, 21001, "weight error"}},
		{errBadMetadata, wording{400, 21002, "instance metadata error"}}, // Of a service too: Nacos never uses its 21005.
		{errBadInstance, wording{400, 21004, "instance error"}},
		{errBadSelector, wording{400, 21006, "selector error"}},
		{catalog.ErrServiceExists, wording{400, 21007, "service already exist"}},
		{catalog.ErrServiceNotFound, wording{400, 21008, "service not exist"}},
		{catalog.ErrServiceNotEmpty, wording{400, 21009, "service delete failure"}},
		{catalog.ErrCheckRunning, wording{400, 21011, "health check still running"}},
	} {
		if errors.Is(err, known.err) {
			return known.wording
		}
	}
	return cmp.Or(kindWordings[fault.KindOf(err)], wording{http.StatusInternalServerError, 30000, "server error"})
}

var kindWordings = map[fault.Kind]wording{
	fault.Invalid:         {http.StatusBadRequest, 20002, "parameter validate error"},
	fault.TooLarge:        {http.StatusBadRequest, 20002, "parameter validate error"},
	fault.NotFound:        {http.StatusNotFound, 20004, "resource not found"},
	fault.Exists:          {http.StatusBadRequest, 20005, "resource conflict"},
	fault.Conflict:        {http.StatusBadRequest, 20005, "resource conflict"},
	fault.Unauthenticated: {http.StatusForbidden, 10001, "access denied"},
	fault.Forbidden:       {http.StatusForbidden, 10001, "access denied"},
	fault.Throttled:       {http.StatusTooManyRequests, 30000, "server error"},
	fault.Unavailable:     {http.StatusServiceUnavailable, 30000, "server error"},
	fault.Unsupported:     {http.StatusNotImplemented, 30000, "server error"},
}

func (w wording) envelope(message string) reply {
	return jsonReply(w.status, result{Code: w.code, Message: &w.text, Data: message})
}

// reasonHeader carries Rollcall's own account of a refusal, which often says
// more than Nacos's text in the body.
const reasonHeader = "Rollcall-Reason"

func (r *request) giveReason(reason string) {
	r.header.Set(reasonHeader, strings.Trim(fmt.Sprintf("%+.512q", strings.ReplaceAll(reason, `"`, "'")), `"`))
}

// A worded error has the text that one endpoint of Nacos's gives it.
type worded struct {
	error
	text string
}

func (e worded) Unwrap() error { return e.error }

// saying gives err a text if it is the known error.
func saying(err, known error, format string, args ...any) error {
	if !errors.Is(err, known) {
		return err
	}
	return worded{err, fmt.Sprintf(format, args...)}
}

// failure words an error in the request's dialect.
func (r *request) failure(err error) reply {
	r.giveReason(err.Error())
	if lacking, ok := errors.AsType[missingError](err); ok {
		return r.missing(lacking.name)
	}
	reworded := nacos.Reword(err, r.named)
	w, message := wordingOf(err), reworded.Error()
	if own, ok := errors.AsType[worded](err); ok {
		message = own.text
	}
	switch {
	case errors.Is(err, errNoGroup):
		return r.servletError(w.status, "Service name filter error,caused: Param 'serviceName' is illegal, groupName can't be empty;")
	case errors.Is(reworded, nacos.ErrIllegalParam):
		return textReply(w.status, message+"\r\n")
	case w.status == http.StatusForbidden && !errors.Is(err, config.ErrOtherHistory):
		return r.servletError(w.status, r.denial(err, message))
	case r.dialect.enveloped():
		return w.envelope(message)
	case r.dialect == v1Naming || errors.Is(err, errStarting):
		return textReply(w.status, message)
	case errors.Is(err, config.ErrNotFound):
		return textReply(w.status, message+"\n")
	}
	return textReply(w.status, "caused: "+message+";")
}

// denial words a refusal of credentials or rights, which v3 gives a code.
func (r *request) denial(err error, message string) string {
	switch {
	case r.dialect != v3, r.Method == http.MethodPut && r.path() == "/v3/auth/user":
		return message
	case fault.KindOf(err) == fault.Forbidden:
		return "Code: 403, Message: " + message + "."
	case message == nacos.UnknownUser:
		message = "User not found! Please check user exist or password is right!"
	}
	return "Code: 401, Message: " + message + "."
}

// servletError is the shape of the errors that Nacos's web framework raises.
func (r *request) servletError(status int, message string) reply {
	return jsonReply(status, map[string]any{
		"timestamp": javaTime(time.Now()), "status": status, "error": http.StatusText(status),
		"message": message, "path": fmt.Sprintf("%.256s", r.URL.Path),
	})
}

func (r *request) noSuchAPI() reply {
	if r.dialect == v1Naming {
		return r.servletError(http.StatusNotImplemented, fmt.Sprintf("no such api:%.16s:%.256s", r.Method, r.URL.Path))
	}
	return r.servletError(http.StatusNotFound, fmt.Sprintf("No endpoint %.16s %.256s.", r.Method, r.URL.Path))
}

// unsupported answers for a part of Nacos that Rollcall does not have.
func unsupported(why string) handler {
	return func(r *request) (any, error) {
		return nil, cmp.Or(r.identify(), notSupported(why))
	}
}

func notSupported(why string) error {
	return fault.Errorf(fault.Unsupported, "not supported by Rollcall: %s", why)
}

func javaTime(t time.Time) string { return t.Format("2006-01-02T15:04:05.000-07:00") }
