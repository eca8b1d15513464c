package httpdoor

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/fault"
	"github.com/rollcall-registry/rollcall/internal/nacos"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

var (
	errStarting     = fault.Sentinel(fault.Unavailable, "starting", "server is STARTINGnow, please try again later!")
	errBadMetadata  = fault.Sentinel(fault.Invalid, "bad-metadata", "metadata format incorrect")
	errBadInstance  = fault.Sentinel(fault.Invalid, "bad-instance", "instance error")
	errBadNamespace = fault.Sentinel(fault.Invalid, "bad-namespace", "illegal namespace")
	errBadSelector  = fault.Sentinel(fault.Invalid, "bad-selector", "not match any type of selector!")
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
		{config.ErrNoNamespace, wording{404, 22001, "namespace not exist"}},
		{config.ErrNamespaceExists, wording{400, 22002, "namespace already exist"}},
		{errBadNamespace, wording{400, 22000, "illegal namespace"}},
		{registry.ErrBadTiming, wording{400, 21004, "instance error"}},
		{registry.ErrBadWeight, wording{400, 21001, "weight error"}},
		{errBadMetadata, wording{400, 21002, "instance metadata error"}},
		{errBadInstance, wording{400, 21004, "instance error"}},
		{errBadSelector, wording{400, 21006, "selector error"}},
		{registry.ErrServiceExists, wording{400, 21007, "service already exist"}},
		{registry.ErrServiceNotFound, wording{400, 21008, "service not exist"}},
		{registry.ErrServiceNotEmpty, wording{400, 21009, "service delete failure"}},
		{registry.ErrCheckRunning, wording{400, 21011, "health check still running"}},
	} {
		if errors.Is(err, known.err) {
			return known.wording
		}
	}
	switch fault.KindOf(err) {
	case fault.Invalid, fault.TooLarge:
		return wording{http.StatusBadRequest, 20002, "parameter validate error"}
	case fault.NotFound:
		return wording{http.StatusNotFound, 20004, "resource not found"}
	case fault.Exists, fault.Conflict:
		return wording{http.StatusBadRequest, 20005, "resource conflict"}
	case fault.Unauthenticated, fault.Forbidden:
		return wording{http.StatusForbidden, 10001, "access denied"}
	case fault.Throttled:
		return wording{http.StatusTooManyRequests, 30000, "server error"}
	case fault.Unavailable:
		return wording{http.StatusServiceUnavailable, 30000, "server error"}
	case fault.Unsupported:
		return wording{http.StatusNotImplemented, 30000, "server error"}
	default:
		return wording{http.StatusInternalServerError, 30000, "server error"}
	}
}

// failure words an error in the request's dialect.
func (r *request) failure(err error) reply {
	reworded := nacos.Reword(err, r.named)
	w, message := wordingOf(err), reworded.Error()
	switch {
	case errors.Is(reworded, nacos.ErrIllegalParam):
		return textReply(w.status, message+"\r\n")
	case w.status == http.StatusForbidden:
		return r.servletError(w.status, message)
	case r.dialect.enveloped():
		return jsonReply(w.status, result{Code: w.code, Message: &w.text, Data: message})
	case errors.Is(err, registry.ErrServicePersistent) || errors.Is(err, registry.ErrServiceEphemeral):
		return textReply(w.status, "errCode: 400, errMsg: "+message+" ")
	case r.dialect == v1Naming || errors.Is(err, errStarting):
		return textReply(w.status, message)
	case errors.Is(err, config.ErrNotFound):
		return textReply(w.status, message+"\n")
	}
	return textReply(w.status, "caused: "+message+";")
}

// servletError is the shape of the errors that Nacos's web framework raises.
func (r *request) servletError(status int, message string) reply {
	return jsonReply(status, map[string]any{
		"timestamp": javaTime(time.Now()), "status": status, "error": http.StatusText(status),
		"message": message, "path": fmt.Sprintf("%.256s", r.URL.Path),
	})
}

func (r *request) noSuchAPI() reply {
	status := http.StatusNotFound
	if r.dialect == v1Naming {
		status = http.StatusNotImplemented
	}
	return r.servletError(status, fmt.Sprintf("no such api:%.16s:%.256s", r.Method, r.URL.Path))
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
