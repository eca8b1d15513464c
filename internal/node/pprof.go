package node

import (
	"net/http"
	"net/http/pprof"

	"github.com/rollcall-registry/rollcall/internal/ops"
)

// wireProfiles serves Go's profiles to administrators. The command line is left
// out, since a webhook's URL may hold a secret.
func (n *Node) wireProfiles() error {
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /debug/pprof/": pprof.Index, "GET /debug/pprof/profile": pprof.Profile, "GET /debug/pprof/trace": pprof.Trace,
	} {
		n.mux.Handle(pattern, n.guard(ops.Admin, "", handler))
	}
	return nil
}
