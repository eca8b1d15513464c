package node

import (
	"net/http"
	"sync"

	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/server/console"
)

// wireConsole comes after wireNacosGRPC, whose connections it shows.
func (n *Node) wireConsole() error {
	n.domain.Fleet = inspect.NewFleet(n.domain.Inspector, n.sdks, n.cluster.Net())
	n.background(n.domain.Fleet.Run)

	// The templates take megabytes, which a node that nobody looks at is spared.
	prefix := n.settings.contextPath()
	pages := sync.OnceValue(func() *console.Server { return console.New(n.ops, prefix, n.settings.TrustedProxies) })
	n.mux.Handle(prefix+"/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { pages().ServeHTTP(w, r) }))
	if prefix != "" {
		n.mux.Handle("GET /{$}", http.RedirectHandler(prefix+"/", http.StatusFound))
	}
	return nil
}
