package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/dns"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/xds"
)

// MeshSettings show the registry to workloads that have no Nacos SDK.
type MeshSettings struct {
	XDSListen          string         `name:"xds-listen" placeholder:"HOST:PORT" help:"Address for xDS: Envoy, proxyless gRPC and istiod. Off unless given."`
	DNSListen          string         `name:"dns-listen" placeholder:"HOST:PORT" help:"Address for DNS, over UDP and TCP. Off unless given."`
	MeshNamespaces     []string       `placeholder:"NAMESPACE" help:"Namespaces that xDS and DNS show, without any login, or * for all. Required when auth is on."`
	MeshSuffix         string         `default:"nacos" help:"Domain of the services' host names."`
	MeshAliasSuffixes  []string       `placeholder:"DOMAIN" help:"Domains in which a service may take further host names."`
	MeshNacosHosts     bool           `help:"Also export the host names and ports that Nacos 2 does."`
	MeshProxyListen    netip.AddrPort `default:"127.0.0.1:10000" placeholder:"IP:PORT" help:"Address on which each Envoy is told to listen (default: ${default})."`
	MeshIstioNamespace string         `default:"rollcall" help:"Istio namespace of the ServiceEntries."`
	XDSPlaintext       bool           `name:"xds-plaintext" help:"Serve xDS without TLS although --tls-cert is given."`
}

type meshListeners struct {
	xds, dnsTCP net.Listener
	dnsUDP      net.PacketConn
}

func (n *Node) listenMesh() (err error) {
	if address := n.settings.XDSListen; address != "" {
		if n.mesh.xds, err = n.bind("--xds-listen", address); err != nil {
			return err
		}
	}
	if n.settings.DNSListen == "" {
		return nil
	}
	if n.mesh.dnsTCP, err = n.bind("--dns-listen", n.settings.DNSListen); err != nil {
		return err
	}
	if n.mesh.dnsUDP, err = net.ListenPacket("udp", n.mesh.dnsTCP.Addr().String()); err != nil {
		return fmt.Errorf("--dns-listen: %w", err)
	}
	n.onStop(func() error { return closeListener(n.mesh.dnsUDP) })
	return nil
}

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

func (s MeshSettings) modelOptions() (model.Options, error) {
	var zones []string
	for _, zone := range append([]string{s.MeshSuffix}, s.MeshAliasSuffixes...) {
		zones = append(zones, strings.ToLower(strings.Trim(zone, ".")))
		if !model.ValidHost(zones[len(zones)-1]) {
			return model.Options{}, fmt.Errorf("--mesh-suffix and --mesh-alias-suffixes take domain names, not %q", zone)
		}
	}
	if name := s.MeshIstioNamespace; !model.ValidHost(name) || strings.Contains(name, ".") || name != strings.ToLower(name) {
		return model.Options{}, fmt.Errorf("--mesh-istio-namespace must be one lower-case DNS label, not %q", name)
	}
	all := len(s.MeshNamespaces) == 0 || slices.Contains(s.MeshNamespaces, "*")
	return model.Options{
		Suffix: zones[0], AliasSuffixes: zones[1:], NacosHosts: s.MeshNacosHosts,
		Exposes: func(namespace string) bool { return all || slices.Contains(s.MeshNamespaces, namespace) },
	}, nil
}

func (n *Node) hasLists() bool { return n.hasData() && n.naming.Instances.Listable() }
