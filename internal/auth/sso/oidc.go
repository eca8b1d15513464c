package sso

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// The console's pages at which a login begins and ends.
const (
	LoginPath    = "/login/oidc"
	CallbackPath = LoginPath + "/callback"
)

// An Attempt is the secret of one login, which only the browser or command that began it has.
// The state, the nonce and the PKCE verifier follow from it, so any node can finish the login.
type Attempt string

// NewAttempt returns an attempt that nobody can guess.
func NewAttempt() Attempt { return Attempt(rand.Text()) }

func (a Attempt) derive(purpose string) string {
	sum := sha256.Sum256([]byte(purpose + " " + string(a)))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// State is what the provider hands back with the code of a browser's attempt.
func (a Attempt) State() string { return a.derive("state") }

// CommandState is State for a command that waits on a port of the browser's machine, or with 0 for the code to be typed.
func (a Attempt) CommandState(port uint16) string { return fmt.Sprintf("%s.%d", a.State(), port) }

// CommandPort returns the port in a CommandState, and whether state is one.
func CommandPort(state string) (port uint16, ok bool) {
	_, text, _ := strings.Cut(state, ".")
	number, err := strconv.ParseUint(text, 10, 16)
	return uint16(number), err == nil
}

// OIDCOptions describe Rollcall as a client of an OpenID provider.
type OIDCOptions struct {
	Issuer, ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret           string
	RedirectURL            string
	Scopes                 []string
	NameClaim, GroupsClaim string
	Roots                  *x509.CertPool
}

// OIDC logs people in with the authorization code flow.
type OIDC struct {
	options OIDCOptions
	issuer  *Issuer
}

// NewOIDC does not call the provider, which may be down.
func NewOIDC(o OIDCOptions) (*OIDC, error) {
	back, err := url.Parse(o.RedirectURL)
	if err != nil || back.Scheme != "https" && back.Scheme != "http" || back.Host == "" || !strings.HasSuffix(o.RedirectURL, CallbackPath) {
		return nil, fmt.Errorf("the redirect URL must be the console's address and %s, such as https://rollcall.example.com/nacos%[1]s", CallbackPath)
	}
	if !slices.Contains(o.Scopes, oidc.ScopeOpenID) {
		o.Scopes = append([]string{oidc.ScopeOpenID}, o.Scopes...)
	}
	issuer, err := NewIssuer(o.Issuer, o.Roots)
	return &OIDC{o, issuer}, err
}

// Address is the issuer's URL.
func (o *OIDC) Address() string { return o.options.Issuer }

// Check reports whether the provider answers.
func (o *OIDC) Check(ctx context.Context) error { return o.issuer.Check(ctx) }

// LoginURL is the console's page that begins a login. It is on the callback's host, so that its cookie comes back.
func (o *OIDC) LoginURL() string {
	return strings.TrimSuffix(o.options.RedirectURL, CallbackPath) + LoginPath
}

// config names the way to present the secret. Left to guess, oauth2 would send
// a refused grant twice, and report only the second answer.
func (o *OIDC) config(p *published) *oauth2.Config {
	endpoint := p.provider.Endpoint()
	endpoint.AuthStyle = oauth2.AuthStyleInParams
	if o.options.ClientSecret != "" && (len(p.Methods) == 0 || slices.Contains(p.Methods, "client_secret_basic")) {
		endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	return &oauth2.Config{
		ClientID: o.options.ClientID, ClientSecret: o.options.ClientSecret, Endpoint: endpoint, RedirectURL: o.options.RedirectURL, Scopes: o.options.Scopes,
	}
}

// Begin returns the provider's page for an attempt. It fails if the provider is down, so that nobody is sent to a dead page.
func (o *OIDC) Begin(ctx context.Context, a Attempt, state string) (string, error) {
	p, err := o.issuer.current(ctx, fetchPause)
	if err != nil {
		return "", err
	}
	return o.config(p).AuthCodeURL(state, oidc.Nonce(a.derive("nonce")), oauth2.S256ChallengeOption(a.derive("verifier"))), nil
}

// Redeem returns the person for whom the provider gave an attempt its code.
func (o *OIDC) Redeem(ctx context.Context, a Attempt, code string) (Person, error) {
	return o.ask(ctx, a.derive("nonce"), func(ctx context.Context, c *oauth2.Config) (*oauth2.Token, error) {
		return c.Exchange(ctx, code, oauth2.VerifierOption(a.derive("verifier")))
	})
}

// Confirm returns what the provider now says of a person.
func (o *OIDC) Confirm(ctx context.Context, was Person) (Person, error) {
	if !strings.HasPrefix(was.Subject, o.subject("")) { // The token is not for this provider's eyes.
		return Person{}, fmt.Errorf("%w: the login is from another issuer", ErrRefused)
	}
	return o.ask(ctx, "", func(ctx context.Context, c *oauth2.Config) (*oauth2.Token, error) {
		return c.TokenSource(ctx, &oauth2.Token{RefreshToken: was.RefreshToken}).Token()
	})
}

// subject includes the issuer, since only the two together are unique.
func (o *OIDC) subject(sub string) string { return o.options.Issuer + " " + sub }

// ask gets tokens with grant, and reads the person from them. A refresh has no nonce.
func (o *OIDC) ask(ctx context.Context, nonce string, grant func(context.Context, *oauth2.Config) (*oauth2.Token, error)) (Person, error) {
	p, err := o.issuer.current(ctx, keysMaxAge)
	if p == nil {
		return Person{}, err
	}
	ctx = oidc.ClientContext(ctx, o.issuer.client)
	token, err := grant(ctx, o.config(p))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok && answer.ErrorCode == "invalid_grant" {
		return Person{}, fmt.Errorf("%w: %w", ErrRefused, err)
	} else if err != nil {
		return Person{}, err
	}
	var claims Claims
	if id, _ := token.Extra("id_token").(string); id != "" || nonce != "" { // A refresh need not bring an ID token.
		if claims, _, err = o.issuer.Verify(ctx, id, o.options.ClientID); err != nil {
			return Person{}, fmt.Errorf("the provider's ID token: %s", err.Error()) // That is no verdict on the person.
		}
	}
	if nonce != "" && claims["nonce"] != nonce {
		return Person{}, fmt.Errorf("%w: the ID token is that of another login", ErrRefused)
	}
	if claims, err = o.complete(ctx, p, token, claims); err != nil {
		return Person{}, err
	}
	sub, _ := claims["sub"].(string)
	names := claims.Values(o.options.NameClaim)
	switch {
	case sub == "" || len(names) != 1:
		return Person{}, fmt.Errorf("%w: the provider must send the claims sub and %s", ErrRefused, o.options.NameClaim)
	case o.options.NameClaim == "email" && slices.Contains(claims.Values("email_verified"), "false"):
		return Person{}, fmt.Errorf("%w: the provider has not verified the address %q", ErrRefused, names[0])
	}
	return Person{Subject: o.subject(sub), Name: names[0], Groups: claims.Values(o.options.GroupsClaim), RefreshToken: token.RefreshToken}, nil
}

// complete adds what an ID token lacks from the user info, where some providers keep names and groups.
func (o *OIDC) complete(ctx context.Context, p *published, token *oauth2.Token, claims Claims) (Claims, error) {
	named := claims.Values(o.options.NameClaim) != nil
	if named && (claims.Values(o.options.GroupsClaim) != nil || p.provider.UserInfoEndpoint() == "") {
		return claims, nil
	}
	info, err := p.provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if _, down := errors.AsType[*url.Error](err); err != nil && named && !down {
		return claims, nil // It is closed to this client, so the person has no groups.
	} else if err != nil {
		return nil, fmt.Errorf("read the user info: %w", err)
	}
	if claims != nil && claims["sub"] != info.Subject {
		return nil, errors.New("the user info is about someone other than the ID token")
	}
	all, err := claimsOf(info)
	if err == nil && all != nil {
		maps.Copy(all, claims)
	}
	return all, err
}
