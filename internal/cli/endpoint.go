package cli

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
)

// An endpoint is a server and the way in, for a command with a client of its own.
type endpoint struct {
	url           *url.URL
	tls           *tls.Config
	authorization string
	login         auth.Credentials // The same as authorization.
}

// resolve reads an address, and picks its credentials, as all other commands do.
func (c *credentials) resolve(address string) (e endpoint, err error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if e.url, err = url.Parse(address); err != nil {
		return e, fmt.Errorf("--server: %w", err)
	}
	if e.tls, err = c.tlsConfig(address); err != nil {
		return e, err
	}
	sample := &http.Request{URL: e.url, Header: http.Header{}}
	err = c.authenticate(sample)
	e.authorization = sample.Header.Get("Authorization")
	e.login.Username, e.login.Password, _ = sample.BasicAuth()
	if e.login.Username == "" {
		e.login.Token = strings.TrimPrefix(e.authorization, "Bearer ")
	}
	return e, err
}
