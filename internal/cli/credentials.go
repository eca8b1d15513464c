package cli

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/rollcall-registry/rollcall/internal/base/certs"
)

// credentials has the flags that say who is calling. Secrets are never flags,
// since any user of the machine can read a command line.
type credentials struct {
	Username   string `group:"Login" placeholder:"NAME" help:"User whose password is in ROLLCALL_PASSWORD. ROLLCALL_TOKEN can stand for both. Default: what \"rollcall login\" stored."`
	CACert     string `group:"Login" name:"ca-cert" placeholder:"FILE" help:"PEM file of the authority that signed an https server's certificate."`
	ClientCert string `group:"Login" placeholder:"FILE" help:"PEM certificate for a server that asks for one."`
	ClientKey  string `group:"Login" placeholder:"FILE" help:"PEM key of --client-cert."`
}

// tlsConfig returns nil for a server without TLS.
func (c *credentials) tlsConfig(server string) (*tls.Config, error) {
	if strings.HasPrefix(strings.ToLower(server), "https://") {
		return certs.Client(certs.Files{Cert: c.ClientCert, Key: c.ClientKey, CA: c.CACert})
	}
	if c.CACert != "" || c.ClientCert != "" {
		return nil, errors.New("certificates are given, but --server does not start with https://")
	}
	return nil, nil
}

// authenticate adds the caller's credentials to a request about to be sent.
func (c *credentials) authenticate(r *http.Request) error {
	token, err := secret("ROLLCALL_TOKEN")
	switch {
	case err != nil || token != "":
	case c.Username != "":
		password, err := secret("ROLLCALL_PASSWORD")
		r.SetBasicAuth(c.Username, password)
		return err
	default:
		var stored logins
		stored, err = readLogins()
		token = stored.Tokens[origin(r.URL)]
	}
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	return err
}

const loginsVersion = 1

// logins is the file that the login command keeps.
type logins struct {
	Version int `json:"version"`
	// Tokens are by origin, so that none goes to another server or loses its TLS.
	Tokens map[string]string `json:"tokens"`
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

func loginsPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "rollcall", "logins.json"), err
}

func readLogins() (logins, error) {
	stored := logins{Version: loginsVersion, Tokens: map[string]string{}}
	path, errNoHome := loginsPath()
	text, err := os.ReadFile(path)
	switch {
	case errNoHome != nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission):
		return stored, nil //nolint:nilerr // Whoever has no directory of their own has no login.
	case err != nil:
		return stored, err
	}
	if err := json.Unmarshal(text, &stored); err != nil || stored.Version != loginsVersion || stored.Tokens == nil {
		return stored, fmt.Errorf("%s is damaged or from a newer Rollcall: remove it and log in again", path)
	}
	return stored, nil
}

func (l logins) write() error {
	path, err := loginsPath()
	if err != nil {
		return err
	}
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(path, text, 0o600)
}
