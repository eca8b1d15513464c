// Package link carries calls between nodes: HTTP/2 over mutual TLS, with the
// certificates derived from the cluster's secret.
package link

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	// anyNode is a name in every node's certificate, for a caller that knows an
	// address and not yet who is there.
	anyNode = "node.rollcall"
	// stretchRounds slows down guessing the secret from a certificate, which the
	// peer port shows to anyone.
	stretchRounds = 50_000
)

// Trust is a node's certificate and the authority that signs all of them.
// Every holder of the secret derives the same authority, so no file is shared.
type Trust struct {
	roots *x509.CertPool
	own   tls.Certificate
}

// NewTrust derives the authority from secret and has it certify a new key for self. While the secret is
// being changed, old is the one before. Its authority is then trusted too and cross-signs the new
// one, so the node gets on with those that have either secret.
func NewTrust(secret, old string, self peer.ID) (*Trust, error) {
	authority, authorityKey, err := deriveAuthority(secret)
	if err != nil {
		return nil, err
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, fmt.Errorf("generate the node's key: %w", err)
	}
	leaf := template(string(self))
	leaf.DNSNames = []string{anyNode, serverName(self)}
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	if leaf, err = issue(leaf, key, authority, authorityKey); err != nil {
		return nil, err
	}
	t := &Trust{roots: x509.NewCertPool(), own: tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}}
	t.roots.AddCert(authority)
	if old == "" || old == secret {
		return t, nil
	}
	former, formerKey, err := deriveAuthority(old)
	if err != nil {
		return nil, err
	}
	crossSigned, err := issue(authorityTemplate(), authorityKey, former, formerKey)
	if err != nil {
		return nil, err
	}
	t.roots.AddCert(former)
	t.own.Certificate = append(t.own.Certificate, crossSigned.Raw)
	return t, nil
}

func deriveAuthority(secret string) (*x509.Certificate, ed25519.PrivateKey, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("rollcall cluster authority 1"), stretchRounds, ed25519.SeedSize)
	if err != nil {
		return nil, nil, fmt.Errorf("derive the cluster's key: %w", err)
	}
	key, authority := ed25519.NewKeyFromSeed(seed), authorityTemplate()
	authority, err = issue(authority, key, authority, key)
	return authority, key, err
}

func authorityTemplate() *x509.Certificate {
	authority := template("Rollcall cluster")
	authority.IsCA, authority.KeyUsage = true, x509.KeyUsageCertSign
	return authority
}

// template is valid at all times, so that a wrong clock cannot part the nodes.
func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
}

func issue(subject *x509.Certificate, key ed25519.PrivateKey, issuer *x509.Certificate, issuerKey ed25519.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, subject, issuer, key.Public(), issuerKey)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate: %w", err)
	}
	return x509.ParseCertificate(der)
}

func serverName(id peer.ID) string {
	if id == "" {
		return anyNode
	}
	return string(id) + "." + anyNode
}

func (t *Trust) tlsConfig(expect peer.ID) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{t.own},
		RootCAs:                t.roots,
		ClientCAs:              t.roots,
		ClientAuth:             tls.RequireAndVerifyClientCert,
		ServerName:             serverName(expect),
		NextProtos:             []string{"h2"},
		SessionTicketsDisabled: true,
	}
}
