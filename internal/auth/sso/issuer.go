package sso

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
)

const (
	// keysMaxAge is how long a key that its issuer has withdrawn is still believed.
	keysMaxAge = 15 * time.Minute
	// fetchPause keeps forged tokens from making us flood the issuer.
	fetchPause = 5 * time.Second
	maxAnswer  = 1 << 20
)

// algorithms has none with a shared secret, for which a public key could be passed off.
var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA}

// An Issuer checks the tokens of one signer. It reads the signer's keys when they are first
// needed, and keeps them while the signer is down. oidc.RemoteKeySet does not serve, since
// it asks at every bad signature, and only then forgets a key.
type Issuer struct {
	url string
	// client is nil if the keys were given.
	client  *http.Client
	fetches singleflight.Group

	mu    sync.Mutex
	known *published
	// tried is when the latest fetch ended, with the error failure.
	tried   time.Time
	failure error
}

// published is what an issuer says of itself.
type published struct {
	provider *oidc.Provider
	keys     oidc.StaticKeySet
	Keys     string   `json:"jwks_uri"`
	Methods  []string `json:"token_endpoint_auth_methods_supported"`
}

// NewIssuer returns an issuer that publishes its keys. Without roots it trusts the system's authorities.
func NewIssuer(address string, roots *x509.CertPool) (*Issuer, error) {
	parsed, err := url.Parse(address)
	if err == nil {
		err = checkURL(parsed)
	}
	if err == nil && strings.ContainsAny(address, "?#") { // Either would cut off the well-known path, and have any other fetched.
		err = fmt.Errorf("%q must have no query and no fragment", address)
	}
	return &Issuer{url: address, client: &http.Client{
		Transport:     guarded{&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Minute}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}}, err
}

// NewFixedIssuer returns an issuer whose keys are those of a JWKS document. It is never called.
func NewFixedIssuer(name string, jwks []byte) (*Issuer, error) {
	keys, err := parseKeys(jwks)
	return &Issuer{url: name, known: &published{keys: keys}}, err
}

func checkURL(u *url.URL) error {
	addr, _ := netip.ParseAddr(u.Hostname())
	if local := addr.IsLoopback() || u.Hostname() == "localhost"; u.Host != "" && u.User == nil && (u.Scheme == "https" || u.Scheme == "http" && local) {
		return nil
	}
	return fmt.Errorf("%q must be an https:// URL, or an http:// one on loopback", u.Redacted())
}

// guarded also holds the addresses that an issuer names to checkURL, and bounds the answers.
type guarded struct{ http.RoundTripper }

func (g guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := checkURL(r.URL); err != nil {
		return nil, err
	}
	response, err := g.RoundTripper.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}

// Verify returns the claims and the end of a token that the issuer signed for the audience.
func (i *Issuer) Verify(ctx context.Context, token, audience string) (Claims, time.Time, error) {
	p, err := i.current(ctx, keysMaxAge)
	if p == nil {
		return nil, time.Time{}, err
	}
	verify := func() (*oidc.IDToken, error) {
		return oidc.NewVerifier(i.url, &p.keys, &oidc.Config{ClientID: audience, SupportedSigningAlgs: algorithms}).Verify(ctx, token)
	}
	verified, err := verify()
	if err != nil { // The key may be new.
		if newer, _ := i.current(ctx, fetchPause); newer != p {
			p = newer
			verified, err = verify()
		}
	}
	if err != nil {
		return nil, time.Time{}, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	claims, err := claimsOf(verified)
	return claims, verified.Expiry, err
}

// Check reports whether the issuer's keys can be read now.
func (i *Issuer) Check(ctx context.Context) error {
	_, err := i.current(ctx, 0)
	return err
}

// current returns what is known, and why the latest fetch failed. It first fetches if that one is older than maxAge.
func (i *Issuer) current(ctx context.Context, maxAge time.Duration) (*published, error) {
	i.mu.Lock()
	if i.known == nil {
		maxAge = min(maxAge, fetchPause)
	}
	stale := i.client != nil && time.Since(i.tried) >= maxAge
	i.mu.Unlock()
	if stale {
		_, _, _ = i.fetches.Do("", func() (any, error) {
			fetched, err := i.fetch(context.WithoutCancel(ctx)) // Others may wait for it.
			i.mu.Lock()
			defer i.mu.Unlock()
			if i.tried, i.failure = time.Now(), err; err == nil {
				i.known = fetched
			}
			return nil, nil
		})
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.known, i.failure
}

func (i *Issuer) fetch(ctx context.Context) (*published, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, i.client), i.url)
	if err != nil {
		return nil, err
	}
	p := &published{provider: provider}
	if err := provider.Claims(p); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.Keys, nil)
	if err != nil {
		return nil, err
	}
	response, err := i.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	jwks, err := io.ReadAll(response.Body)
	if err == nil {
		p.keys, err = parseKeys(jwks)
	}
	if err != nil {
		return nil, fmt.Errorf("%s answered %s: %w", p.Keys, response.Status, err)
	}
	return p, nil
}

// parseKeys skips keys of kinds that it does not know, as RFC 7517 asks.
func parseKeys(jwks []byte) (set oidc.StaticKeySet, err error) {
	var document struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(jwks, &document); err != nil {
		return set, fmt.Errorf("the keys are no JWKS document: %w", err)
	}
	for _, text := range document.Keys {
		var key jose.JSONWebKey
		switch err := key.UnmarshalJSON(text); {
		case err != nil || key.Use == "enc":
		case !key.IsPublic():
			return set, errors.New("the keys include one that is not public")
		default:
			set.PublicKeys = append(set.PublicKeys, key.Key)
		}
	}
	if len(set.PublicKeys) == 0 {
		return set, errors.New("the keys include none for signatures")
	}
	return set, nil
}
