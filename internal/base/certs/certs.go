// Package certs makes TLS settings from PEM files.
package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
)

// reloadPeriod is how often the files are read. Reading, unlike watching, also
// follows the swapped symbolic links of Kubernetes and certbot.
const reloadPeriod = 2 * time.Second

// Files are the paths of one side's PEM files. An empty path is not read.
type Files struct {
	// Cert is the chain, leaf first, and Key its private key.
	Cert, Key string
	// CA holds the authorities that sign the other side's certificates.
	CA string
}

// material is the text of Files.
type material struct{ cert, key, ca string }

func (f Files) read() (m material, err error) {
	if (f.Cert == "") != (f.Key == "") {
		return m, errors.New("a TLS certificate and its key must be given together")
	}
	for text, path := range map[*string]string{&m.cert: f.Cert, &m.key: f.Key, &m.ca: f.CA} {
		if path == "" {
			continue
		}
		raw, err := os.ReadFile(path)
		if err != nil {
			return m, err
		}
		if *text, _, err = transform.String(unicode.BOMOverride(transform.Nop), string(raw)); err != nil {
			return m, fmt.Errorf("%s: %w", path, err)
		}
	}
	return m, nil
}

func (f Files) parse(m material) (own []tls.Certificate, trusted *x509.CertPool, err error) {
	if f.Cert != "" {
		if _, err := certificates(f.Cert, m.cert); err != nil {
			return nil, nil, err
		}
		pair, err := tls.X509KeyPair([]byte(m.cert), []byte(m.key))
		if err != nil {
			return nil, nil, fmt.Errorf("%s and %s (the key must be PEM and not encrypted): %w", f.Cert, f.Key, err)
		}
		own = []tls.Certificate{pair}
	}
	if f.CA != "" {
		authorities, err := certificates(f.CA, m.ca)
		if err != nil {
			return nil, nil, err
		}
		trusted = x509.NewCertPool()
		for _, authority := range authorities {
			trusted.AddCert(authority)
		}
	}
	return own, trusted, nil
}

// certificates parses all of a file's certificates. The standard library skips
// damaged ones, and would serve half a chain from a file that is being written.
func certificates(path, text string) (found []*x509.Certificate, err error) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			cert, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			found = append(found, cert)
		}
	}
	if begun := bytes.Count([]byte(text), []byte("BEGIN CERTIFICATE-")); begun == 0 || begun != len(found) {
		return nil, fmt.Errorf("%s must hold whole PEM certificates, each line unindented from -----BEGIN CERTIFICATE----- on", path)
	}
	return found, nil
}

// Client returns the settings of a client. Without a CA it trusts the system's.
func Client(f Files) (*tls.Config, error) {
	m, err := f.read()
	if err != nil {
		return nil, err
	}
	own, trusted, err := f.parse(m)
	return &tls.Config{Certificates: own, RootCAs: trusted}, err
}

// Server serves the newest usable state of its files. With a CA, every client
// must show a certificate that it signed.
type Server struct {
	files   Files
	log     *slog.Logger
	expires prometheus.Gauge
	loaded  material
	current atomic.Pointer[tls.Config]
}

// NewServer reads the files for the first time.
func NewServer(f Files, log *slog.Logger, metrics prometheus.Registerer) (*Server, error) {
	if f.Cert == "" && f.Key == "" {
		return nil, errors.New("a TLS server needs a certificate and its key")
	}
	s := &Server{files: f, log: log, expires: metric.Gauge(metrics, "rollcall_tls_certificate_expiry_timestamp_seconds", "When the certificate being served expires.")}
	return s, s.load()
}

// Config returns the settings for a listener that speaks one protocol, named as in ALPN.
func (s *Server) Config(protocol string) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := s.current.Load().Clone()
		config.NextProtos = []string{protocol}
		return config, nil
	}}
}

// Run reloads the files until ctx ends. Open connections are not affected.
func (s *Server) Run(ctx context.Context) {
	var reported string
	clock.Every(ctx, reloadPeriod, func() {
		if err := s.load(); err == nil {
			reported = ""
		} else if err.Error() != reported {
			reported = err.Error()
			s.log.Warn("keeping the earlier TLS certificate", "error", err)
		}
	})
}

func (s *Server) load() error {
	m, err := s.files.read()
	if err != nil || m == s.loaded && s.current.Load() != nil {
		return err
	}
	own, trusted, err := s.files.parse(m)
	if err != nil {
		return err
	}
	config := &tls.Config{Certificates: own, ClientCAs: trusted}
	if trusted != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	s.loaded = m
	s.current.Store(config)
	s.expires.Set(float64(own[0].Leaf.NotAfter.Unix()))
	s.log.Info("loaded the TLS certificate", "file", s.files.Cert, "expires", own[0].Leaf.NotAfter)
	return nil
}
