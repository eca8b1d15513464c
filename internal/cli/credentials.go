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
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rollcall-registry/rollcall/internal/auth"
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

// secret returns the value of an environment variable, or the line in the file
// that the variable name_FILE points to. It is empty if neither is set.
func secret(name string) (string, error) {
	value, path := os.Getenv(name), os.Getenv(name+"_FILE")
	if path == "" {
		return value, nil
	}
	if value != "" {
		return "", fmt.Errorf("both %s and %[1]s_FILE are set: keep one", name)
	}
	value, err := readTrimmed(path)
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return value, nil
}

// readTrimmed returns a file without its BOM and the space around it. An empty one is an error.
func readTrimmed(path string) (string, error) {
	raw, err := os.ReadFile(path)
	if err == nil {
		raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	}
	text := strings.TrimSpace(string(raw))
	if err == nil && text == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return text, err
}

// An endpoint is a server and the way in, for a command with a client of its own.
type endpoint struct {
	url           *url.URL
	tls           *tls.Config
	authorization string
	login         auth.Credentials // The same as authorization.
}

// resolve reads an address, and picks its credentials, as all other commands do.
func (c *credentials) resolve(address string) (e endpoint, err error) {
	address = withScheme(address)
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
