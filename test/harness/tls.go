package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// selfSigned writes cert.pem and key.pem for an address into dir, and returns a pool that trusts them.
func selfSigned(t testing.TB, dir, ip string) *x509.CertPool {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: ip},
		IPAddresses: []net.IP{net.ParseIP(ip)},
		NotBefore:   time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)

	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "cert.pem"), certPEM, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return roots
}

// WithTLS serves HTTP and gRPC over TLS, with a self-signed certificate for the
// node's address. Clients must trust the file that CertFile names.
func WithTLS() Option {
	return func(n *Node) {
		n.Client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: selfSigned(n.t, n.home, n.IP)}
		n.scheme = "https"
		n.Args = append(n.Args, "--tls-cert", n.CertFile(), "--tls-key", filepath.Join(n.home, "key.pem"))
		n.Env = append(n.Env, "ROLLCALL_CA_CERT="+n.CertFile())
	}
}

// CertFile returns the certificate of a node WithTLS, as a PEM file.
func (n *Node) CertFile() string { return filepath.Join(n.home, "cert.pem") }
