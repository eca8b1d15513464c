package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

var errMissing = &fault.Error{Kind: fault.Invalid, Code: "parameter-missing", Message: "a parameter is missing"}

// A missingError names a parameter that a request lacks.
type missingError struct{ name string }

func (e missingError) Error() string { return fmt.Sprintf("the parameter %s is required", e.name) }

func (missingError) Unwrap() error { return errMissing }

// javaTypes are the types that Nacos names, where they are not String.
var javaTypes = map[string]string{
	"port": "Integer", "checkPort": "Integer", "count": "Integer", "healthy": "Boolean", "useInstancePort4Check": "Boolean",
	"nid": "Long", "id": "Long", "ids": "List",
}

// missing answers a request that lacks a parameter. Nacos has six ways to say
// so, by which layer of its server reads the parameter.
func (r *request) missing(name string) reply {
	const status = http.StatusBadRequest
	kind := cmp.Or(javaTypes[name], "String")
	text := fmt.Sprintf("Required parameter '%s' type %s is not present", name, kind)
	switch {
	case r.dialect == v1 || r.under("/v3/auth/"):
		return r.servletError(status, fmt.Sprintf("Required parameter '%s' is not present.", name))
	case r.dialect == v1Naming && r.bindsSingly(name):
		return textReply(status, fmt.Sprintf("Parameter '%s' is missing", name))
	case r.dialect == v1Naming:
		return textReply(status, fmt.Sprintf("Param '%s' is required.", name))
	case r.under("/v3/client/cs/"):
		return textReply(status, "caused: "+text+";")
	case r.bindsSingly(name):
		text = fmt.Sprintf("Required request parameter '%s' for method parameter type %s is not present", name, kind)
	case r.aboutNamespaces():
		text = fmt.Sprintf("required parameter '%s' is missing", name)
	}
	return wordingOf(errMissing).envelope(text)
}

// bindsSingly reports whether Nacos has its web framework fetch the parameter,
// and not a form object or the handler itself.
func (r *request) bindsSingly(name string) bool {
	writes := r.Method == http.MethodPost || r.Method == http.MethodPut
	switch r.dialect {
	case v1Naming:
		return r.Method != http.MethodPut && r.path() == "/v1/ns/service" || r.under("/v1/ns/catalog/") || name == "key"
	case v2:
		return r.under("/v2/ns/instance/beat") || !writes && (r.Method != http.MethodDelete || !r.under("/v2/ns/instance"))
	default:
		return name == "id" || name == "nid" || name == "ids" || name == "clientId" || !writes && r.aboutNamespaces()
	}
}

func (r *request) aboutNamespaces() bool {
	return r.under("/v2/console/namespace") || r.under("/v3/admin/core/namespace")
}

// path is the request's path after the context path.
func (r *request) path() string { return strings.TrimPrefix(r.URL.Path, r.server.opts.ContextPath) }

func (r *request) under(prefix string) bool { return strings.HasPrefix(r.path(), prefix) }
