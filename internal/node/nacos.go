package node

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/httpapi"
)

// NacosSettings adapt the Nacos API to the clients that a fleet already has.
type NacosSettings struct {
	ContextPath      string `default:"/nacos" placeholder:"PATH" help:"Prefix of the Nacos HTTP API (default: ${default}). Use / for none."`
	PublicServerList bool   `help:"Give the nodes' addresses to anyone at /nacos/serverlist, for SDKs that are set up with an endpoint."`
}

// contextPath returns the prefix as "/nacos", or "" for none.
func (s NacosSettings) contextPath() string {
	return strings.TrimSuffix("/"+strings.Trim(s.ContextPath, "/"), "/")
}

func (n *Node) wireNacosHTTP() error {
	prefix := n.settings.contextPath()
	if !regexp.MustCompile(`^(/[\w-][\w.-]*)*$`).MatchString(prefix) || prefix == "/api" {
		return fmt.Errorf("--context-path must be a plain path such as /nacos, and not /api; got %q", n.settings.ContextPath)
	}
	options := httpapi.Options{
		Ops: n.ops, Gate: n.gate, HasData: n.hasData, Ready: n.Ready, Unready: n.cluster.Unready, ContextPath: prefix,
		TrustedProxies: n.settings.TrustedProxies, Address: n.httpListener.Addr().(*net.TCPAddr).AddrPort(),
		Logger: n.log, Metrics: n.metrics,
	}
	if n.settings.PublicServerList {
		options.PublicMembers = n.cluster.Presences
	}
	door := httpapi.New(options)
	n.onStop(door.Close)
	for _, root := range httpapi.Roots() {
		n.mux.Handle(prefix+root, door)
	}
	n.mux.Handle("GET "+prefix+"/actuator/prometheus", n.metricsHandler()) // Where scrape configs for Nacos look.
	return nil
}

// wireNacosGRPC comes after wireHTTP, so that a stopping node still answers
// HTTP, and says there that it is not ready, while it sheds its connections.
func (n *Node) wireNacosGRPC() error {
	n.sdks = grpcapi.New(grpcapi.Options{
		Ops: n.ops, Gate: n.gate, Clock: n.clock, Ready: n.Ready, TLS: n.tlsFor("h2"), MaxConnections: n.settings.MaxConnections,
		UploadMemory: int(n.settings.MaxUploadMemory), Alone: func() bool { return len(n.cluster.Net().Members()) == 1 },
		KnowsToken: n.users.KnowsToken, Logger: n.log, Metrics: n.metrics,
	})
	n.domain.SDKs = n.sdks
	n.serve(func(ctx context.Context) error { return n.sdks.Serve(ctx, n.grpcListener) })
	n.onStart(func() error {
		n.onStop(func() error {
			if len(n.cluster.Net().Members()) > 1 { // A lone node's clients have nowhere to go.
				n.sdks.Drain(context.Background(), n.settings.ShedTime)
			}
			return nil
		})
		return nil
	})
	return nil
}
