// Package api is the door to what Nacos has no API for: /api/v1, with its
// OpenAPI document at /api/v1/openapi.json. A feature is one file, with one
// method that declares its routes, and one line in New.
package api

import (
	"context"
	"net/http"
	"net/netip"
	"path"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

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
	routes  []Route
	proxies []netip.Prefix
}

// New returns the API on top of operations. X-Forwarded-For counts only from proxies.
func New(operations *ops.Ops, proxies []netip.Prefix) *Server {
	s := &Server{ops: operations, proxies: proxies, mux: http.NewServeMux()}
	s.api = humago.New(s.mux, document())

	s.accessRoutes()
	s.configRoutes()
	s.namespaceRoutes()
	s.serviceRoutes()
	s.editRoutes()
	s.drainRoutes()
	s.discoveryRoutes()
	s.evictionRoutes()
	s.clusterRoutes()
	s.backupRoutes()
	s.timelineRoutes()
	s.migrationRoutes()
	return s
}

// Routes lists every operation with its access rule.
func (s *Server) Routes() []Route { return s.routes }

type callerKey struct{}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	s.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, httpcaller.Of(r, nil, s.proxies))))
}

func document() huma.Config {
	config := huma.DefaultConfig("Rollcall", version.String())
	config.OpenAPIPath = Prefix + "/openapi"
	// The page of docs would load scripts from another site, and the hook would
	// add a $schema link to every answer.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	format := huma.Format{Marshal: writeJSON, Unmarshal: huma.DefaultJSONFormat.Unmarshal}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	// A mistyped parameter must not widen what an operation applies to.
	config.RejectUnknownQueryParameters = true
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[catalog.Metadata](), reflect.TypeFor[map[string]string]())
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"token":    {Type: "http", Scheme: "bearer"},
		"password": {Type: "http", Scheme: "basic"},
	}
	return config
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
