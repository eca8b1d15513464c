package node

import (
	"context"
	"errors"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/dns"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/xds"
)

func (n *Node) wireMesh() error {
	s := n.settings.MeshSettings
	served := n.mesh != meshListeners{}
	if served && len(s.MeshNamespaces) == 0 && n.authMode() != auth.Off {
		return errors.New("xDS and DNS take no login: name the namespaces that they may show with --mesh-namespaces")
	}
	opts, err := s.modelOptions()
	if err != nil {
		return err
	}
	hosts := model.New(struct {
		*naming.Instances
		*naming.Subscribers
	}{n.naming.Instances, n.naming.Subscribers}, opts)
	n.domain.Discovery = hosts.Discovery
	if served {
		n.domain.Inspector.Mesh = hosts.Report
	}
	if n.mesh.xds != nil {
		n.wireXDS(hosts.Exposed())
	}
	if n.mesh.dnsUDP != nil {
		server := dns.New(dns.Options{Model: hosts.Exposed(), Ready: n.hasLists, MaxConnections: n.settings.MaxConnections, Metrics: n.metrics})
		n.serve(func(ctx context.Context) error { return server.Serve(ctx, n.mesh.dnsUDP, n.mesh.dnsTCP) })
		n.log.Info("listening", "dns", n.mesh.dnsTCP.Addr().String())
	}
	return nil
}

func (n *Node) wireXDS(exposed model.Exposed) {
	opts := xds.Options{
		Model: exposed, Ready: n.hasLists, ProxyListen: n.settings.MeshProxyListen, IstioNamespace: n.settings.MeshIstioNamespace,
		MaxConnections: n.settings.MaxConnections, MaxNames: n.settings.MaxSubscriptions, Logger: n.log, Metrics: n.metrics,
	}
	if !n.settings.XDSPlaintext {
		opts.TLS = n.tlsFor("h2")
	}
	server := xds.New(opts)
	n.serve(func(ctx context.Context) error { return server.Serve(ctx, n.mesh.xds) })
	n.log.Info("listening", "xds", n.mesh.xds.Addr().String(), "tls", opts.TLS != nil)
}

func (n *Node) hasLists() bool { return n.hasData() && n.naming.Instances.Listable() }
