// Package api serves what Nacos has no API for: /api/v1, with its OpenAPI document
// at /api/v1/openapi.json. Its routes are those that the operations declare.
package api

import (
	"context"
	"net/http"
	"net/netip"
	"path"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
)

// Prefix starts the path of every route.
const Prefix = "/api/v1"

// Server answers the requests under Prefix.
type Server struct {
	ops     *ops.Ops
	mux     *http.ServeMux
	api     huma.API
	routes  []ops.Spec
	proxies []netip.Prefix
}

// New returns the API on top of operations. X-Forwarded-For counts only from proxies.
func New(operations *ops.Ops, proxies []netip.Prefix) *Server {
	s := &Server{ops: operations, proxies: proxies, mux: http.NewServeMux()}
	s.api = humago.New(s.mux, document())

	s.addRoutes()
	return s
}

// Routes lists every operation with its access rule.
func (s *Server) Routes() []ops.Spec { return s.routes }

// request is what a route needs of a request besides its input.
type request struct {
	caller auth.Caller
	w      http.ResponseWriter
}

type requestKey struct{}

func requestOf(ctx context.Context) request { return ctx.Value(requestKey{}).(request) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	s.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, request{httpcaller.Of(r, nil, s.proxies), w})))
}

func document() huma.Config {
	doc := huma.DefaultConfig("Rollcall", version.String())
	doc.OpenAPIPath = Prefix + "/openapi"
	// The page of docs would load scripts from another site, and the hook would
	// add a $schema link to every answer.
	doc.DocsPath, doc.SchemasPath, doc.CreateHooks = "", "", nil
	format := huma.Format{Marshal: writeJSON, Unmarshal: huma.DefaultJSONFormat.Unmarshal}
	doc.Formats = map[string]huma.Format{"application/json": format, "json": format}
	// A mistyped parameter must not widen what an operation applies to.
	doc.RejectUnknownQueryParameters = true
	doc.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	doc.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[catalog.Metadata](), reflect.TypeFor[map[string]string]())
	doc.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"token":    {Type: "http", Scheme: "bearer"},
		"password": {Type: "http", Scheme: "basic"},
	}
	return doc
}

// schemaName includes the package, since several have a Page or a Status.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.PkgPath() == "" {
		return huma.DefaultSchemaNamer(t, hint)
	}
	return path.Base(t.PkgPath()) + "." + huma.DefaultSchemaNamer(t, hint)
}
