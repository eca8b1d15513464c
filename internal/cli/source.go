package cli

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/certs"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
)

const fromPassword = "ROLLCALL_FROM_PASSWORD"

// betweenServers has the flags of the commands that work between a Nacos and a Rollcall.
type betweenServers struct {
	From          string   `required:"" placeholder:"URL" help:"URL of Nacos, such as http://nacos:8848. Several nodes may be given, separated by commas."`
	FromUsername  string   `placeholder:"NAME" help:"Administrator of Nacos whose password is in ROLLCALL_FROM_PASSWORD."`
	FromCACert    string   `name:"from-ca-cert" placeholder:"FILE" help:"PEM file of the authority that signed the source's certificate."`
	AlsoNamespace []string `placeholder:"ID" help:"Namespace that is in use on Nacos but was never created there."`
	remote
}

func (s *betweenServers) sourceLogin() (password string, roots *tls.Config, err error) {
	if password, err = secret(fromPassword); err == nil && s.FromCACert != "" {
		roots, err = certs.Client(certs.Files{CA: s.FromCACert})
	}
	return password, roots, err
}

// nacos returns the client of --from.
func (s *betweenServers) nacos(timeout time.Duration) (*nacosclient.Client, error) {
	password, roots, err := s.sourceLogin()
	switch {
	case err != nil:
		return nil, err
	case (password == "") != (s.FromUsername == ""):
		return nil, errors.New("a login to Nacos takes both --from-username and " + fromPassword)
	}
	client, err := nacosclient.New(nacosclient.Options{URLs: s.From, Username: s.FromUsername, Password: password, TLS: roots, Timeout: timeout, AlsoNamespaces: s.AlsoNamespace})
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	return client, nil
}

// rollcall returns the client of --server.
func (s *betweenServers) rollcall(timeout time.Duration) (*nacosclient.Client, error) {
	first, _, _ := strings.Cut(s.Server, ",")
	to, err := s.resolve(first)
	if err != nil {
		return nil, err
	}
	client, err := nacosclient.New(nacosclient.Options{URLs: s.Server, Authorization: to.authorization, TLS: to.tls, Timeout: timeout})
	if err != nil {
		return nil, fmt.Errorf("--server: %w", err)
	}
	return client, nil
}

// hintAtLogin says how to log in to the server that refused.
func (s *betweenServers) hintAtLogin(err error) error {
	refusal, ok := errors.AsType[*nacosclient.RefusalError](err)
	switch {
	case !ok || !errors.Is(err, nacosclient.ErrDenied):
		return err
	case strings.Contains(s.From, refusal.Host):
		return fmt.Errorf("%w (give an administrator of Nacos in --from-username and %s)", err, fromPassword)
	}
	return fmt.Errorf("%w (give an administrator of Rollcall in --username and ROLLCALL_PASSWORD)", err)
}
