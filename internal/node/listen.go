package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/base/certs"
)

// grpcOffset is what SDKs add to the HTTP port to find the gRPC port.
const grpcOffset = 1000

// listen binds the clients' ports first, so that a port in use fails the start
// before anything is written.
func (n *Node) listen() (err error) {
	if n.httpListener, err = n.bind("--listen", n.settings.Listen); err != nil {
		return err
	}
	address := n.settings.GRPCListen
	if address == "" {
		host, _, _ := net.SplitHostPort(n.settings.Listen)
		address = net.JoinHostPort(host, strconv.Itoa(n.httpListener.Addr().(*net.TCPAddr).Port+grpcOffset))
	}
	n.grpcListener, err = n.bind("--grpc-listen", address)
	return err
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

// bind listens on the address that flag gave, until the node stops.
func (n *Node) bind(flag, address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("%s must be HOST:PORT: %w", flag, err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	n.bound = append(n.bound, listener.Addr().String())
	n.onStop(func() error { return closeListener(listener) })
	return listener, nil
}

func closeListener(listener io.Closer) error {
	if err := listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil // Its server closed it.
}

func (n *Node) loadTLS() (err error) {
	s := n.settings.TLSSettings
	if s == (TLSSettings{}) {
		return nil
	}
	if n.certs, err = certs.NewServer(certs.Files{Cert: s.TLSCert, Key: s.TLSKey, CA: s.TLSClientCA}, n.log, n.metrics); err != nil {
		return fmt.Errorf("--tls-cert, --tls-key, --tls-client-ca: %w", err)
	}
	n.background(n.certs.Run)
	return nil
}

// tlsFor returns the TLS of a listener for an ALPN protocol, or nil if TLS is off.
func (n *Node) tlsFor(protocol string) *tls.Config {
	if n.certs == nil {
		return nil
	}
	return n.certs.Config(protocol)
}
