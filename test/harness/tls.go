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
	"time"

	"github.com/stretchr/testify/require"
)

// WithTLS serves HTTP and gRPC over TLS, with a self-signed certificate for the
// node's address. Clients must trust the file that CertFile names.
func WithTLS() Option {
	return func(n *Node) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(n.t, err)
		template := &x509.Certificate{
			Subject:     pkix.Name{CommonName: n.IP},
			IPAddresses: []net.IP{net.ParseIP(n.IP)},
			NotBefore:   time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		}
		certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		require.NoError(n.t, err)
		keyDER, err := x509.MarshalPKCS8PrivateKey(key)
		require.NoError(n.t, err)

		certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
		keyFile := filepath.Join(n.home, "key.pem")
		require.NoError(n.t, os.WriteFile(n.CertFile(), certPEM, 0o600))
		require.NoError(n.t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))

		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(certPEM)
		n.Client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
		n.scheme = "https"
		n.Args = append(n.Args, "--tls-cert", n.CertFile(), "--tls-key", keyFile)
		n.Env = append(n.Env, "ROLLCALL_CA_CERT="+n.CertFile())
	}
}

// CertFile returns the certificate of a node WithTLS, as a PEM file.
func (n *Node) CertFile() string { return filepath.Join(n.home, "cert.pem") }
