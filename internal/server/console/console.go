// Package console serves web pages, rendered on the server,
// that call the same operations as the API does. A feature is one file of handlers,
// a template, a file of messages and its lines in routes.go.
package console

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"net/netip"
	"path"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

//go:embed assets messages templates
var files embed.FS

// policy lets a page load and call only this server, and run nothing inline.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Route is one page or action. Only a POST changes anything. Strangers, and others than
// administrators, are refused before a body is read; the operations check again.
type Route struct {
	Method, Path string
	Access       ops.Access
}

// Server answers the requests under one prefix.
type Server struct {
	ops     *ops.Ops
	prefix  string
	proxies []netip.Prefix
	mux     *http.ServeMux
	routes  []Route
	origins http.CrossOriginProtection
	// texts and pages are by language.
	texts map[string]texts
	pages map[string]*template.Template
}

// New returns the console at a prefix such as "/nacos", or "" for the root.
// X-Forwarded-For counts only from proxies.
func New(operations *ops.Ops, prefix string, proxies []netip.Prefix) *Server {
	s := &Server{ops: operations, prefix: prefix, proxies: proxies, mux: http.NewServeMux(), texts: loadTexts()}
	s.pages = s.parseTemplates()
	s.addRoutes()
	s.mountAssets()
	s.mux.Handle("GET "+prefix+"/index.html", http.RedirectHandler(prefix+"/", http.StatusFound)) // Bookmarks of Nacos's console.
	s.mux.Handle(prefix+"/", s.serve(ops.Public, func(c *call) error { return c.errorf(fault.NotFound, "error.no-page") }))
	return s
}

// Routes lists every page and action with its rule.
func (s *Server) Routes() []Route { return s.routes }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin") // With no-referrer, forms would send a null Origin.
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	s.mux.ServeHTTP(w, r)
}

// handle adds a route by a pattern such as "GET /services".
func (s *Server) handle(pattern string, access ops.Access, h handler) {
	method, path, _ := strings.Cut(pattern, " ")
	s.routes = append(s.routes, Route{Method: method, Path: path, Access: access})
	if path == "/" {
		path = "/{$}"
	}
	s.mux.Handle(method+" "+s.prefix+path, s.serve(access, h))
}

// mountAssets serves the scripts and styles. Browsers ask again each time, so
// that an upgrade takes effect at once, and mostly get a 304.
func (s *Server) mountAssets() {
	types := map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}
	entries, _ := files.ReadDir("assets") // What is compiled in can be read.
	for _, entry := range entries {
		name := entry.Name()
		content, _ := files.ReadFile("assets/" + name)
		tag := `"` + config.SHA256(content)[:16] + `"`
		s.mux.HandleFunc("GET "+s.prefix+"/assets/"+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", types[path.Ext(name)]) // Not the system's table, which may be wrong about scripts.
			w.Header().Set("Cache-Control", "no-cache")
			w.Header().Set("ETag", tag)
			http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
		})
	}
}
