package node

import (
	"net/http"
	"slices"
)

// A mux remembers what is mounted on it, so that a test can hold every door,
// also a later one, to the rule that nothing answers a stranger.
type mux struct {
	routes   http.ServeMux
	patterns []string
}

func (m *mux) Handle(pattern string, handler http.Handler) {
	m.patterns = append(m.patterns, pattern)
	m.routes.Handle(pattern, handler)
}

func (m *mux) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.routes.ServeHTTP(w, r) }

// Mounts lists the patterns, as for http.ServeMux, that the HTTP port serves.
func (n *Node) Mounts() []string { return slices.Clone(n.mux.patterns) }
