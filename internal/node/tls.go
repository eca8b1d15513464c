package node

import (
	"crypto/tls"
	"fmt"

	"github.com/rollcall-registry/rollcall/internal/base/certs"
)

// TLSSettings turn on TLS for clients. Nodes always use it among themselves.
type TLSSettings struct {
	TLSCert     string `placeholder:"FILE" help:"PEM certificate chain for HTTP and gRPC, which then accept only TLS. Reloaded when it changes."`
	TLSKey      string `placeholder:"FILE" help:"PEM key of --tls-cert."`
	TLSClientCA string `name:"tls-client-ca" placeholder:"FILE" help:"PEM authorities, one of which must have signed each client's certificate."`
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
