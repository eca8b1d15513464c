package sso

import (
	"crypto/x509"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth/sso/ssotest"
)

// provider gives the answers that a real one cannot be made to give.
type provider struct {
	*httptest.Server
	signer *ssotest.Signer
	client *OIDC

	mu      sync.Mutex
	answers map[string]any
	fetches int
}

func newProvider(t *testing.T) *provider {
	p := &provider{signer: ssotest.NewSigner(t)}
	p.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if r.URL.Path == "/keys" {
			p.fetches++
		}
		w.Header().Set("Content-Type", "application/json")
		if answer := p.answers[r.URL.Path]; answer == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			_ = json.NewEncoder(w).Encode(answer)
		}
	}))
	t.Cleanup(p.Close)
	p.answers = map[string]any{
		"/.well-known/openid-configuration": map[string]string{
			"issuer": p.URL, "jwks_uri": p.URL + "/keys", "token_endpoint": p.URL + "/token", "userinfo_endpoint": p.URL + "/info",
		},
		"/keys": json.RawMessage(p.signer.JWKS()),
	}
	roots := x509.NewCertPool()
	roots.AddCert(p.Certificate())
	var err error
	p.client, err = NewOIDC(OIDCOptions{
		Issuer: p.URL, ClientID: "rollcall", RedirectURL: p.URL + CallbackPath, NameClaim: "email", GroupsClaim: "groups", Roots: roots,
	})
	require.NoError(t, err)
	return p
}

func (p *provider) answer(path string, answer any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answers[path] = answer
}

const attempt Attempt = "the secret"

func (p *provider) claims(changes Claims) Claims {
	claims := Claims{
		"iss": p.URL, "aud": "rollcall", "sub": "1", "exp": time.Now().Add(time.Hour).Unix(), "nonce": attempt.derive("nonce"),
		"email": "ann@example.org", "groups": []string{"cart"},
	}
	maps.Copy(claims, changes)
	return claims
}

func (p *provider) redeem(t *testing.T, idToken string) (Person, error) {
	p.answer("/token", map[string]string{"access_token": "access", "refresh_token": "refresh", "id_token": idToken})
	return p.client.Redeem(t.Context(), attempt, "code")
}

func TestOnlyTheIDTokenOfThisLoginCounts(t *testing.T) {
	p := newProvider(t)
	ann, err := p.redeem(t, p.signer.Sign(p.claims(nil)))
	require.NoError(t, err)
	require.Equal(t, Person{Subject: p.URL + " 1", Name: "ann@example.org", Groups: []string{"cart"}, RefreshToken: "refresh"}, ann)

	unsigned, err := jwt.NewWithClaims(jwt.SigningMethodNone, jwt.MapClaims(p.claims(nil))).SignedString(jwt.UnsafeAllowNoneSignatureType)
	require.NoError(t, err)
	for want, token := range map[string]string{
		"another login": p.signer.Sign(p.claims(Claims{"nonce": NewAttempt().derive("nonce")})),
		"ID token is":   p.signer.Sign(p.claims(Claims{"nonce": nil})),
		"audience":      p.signer.Sign(p.claims(Claims{"aud": "wiki"})),
		"not verified":  p.signer.Sign(p.claims(Claims{"email_verified": false})),
		"claims sub":    p.signer.Sign(p.claims(Claims{"sub": ""})),
		"signature":     ssotest.NewSigner(t).Sign(p.claims(nil)),
		"algorithm":     unsigned,
		"malformed":     "",
	} {
		_, err := p.redeem(t, token)
		require.ErrorContains(t, err, want)
	}
}

func TestUserInfoFillsInForTheSamePerson(t *testing.T) {
	p := newProvider(t)
	claims := p.claims(nil)
	delete(claims, "groups")
	ann, err := p.redeem(t, p.signer.Sign(claims))
	require.NoError(t, err)
	require.Empty(t, ann.Groups)

	p.answer("/info", Claims{"sub": "2", "groups": "admins"})
	_, err = p.redeem(t, p.signer.Sign(claims))
	require.ErrorContains(t, err, "someone other")

	p.answer("/info", Claims{"sub": "1", "email": "ann@example.org", "groups": "pay"})
	p.answer("/token", map[string]string{"access_token": "a refresh without an ID token"})
	now, err := p.client.Confirm(t.Context(), ann)
	require.NoError(t, err)
	ann.Groups = []string{"pay"}
	require.Equal(t, ann, now)
}

func TestOnlyARefusedGrantIsAVerdict(t *testing.T) {
	p := newProvider(t)
	ann := Person{Subject: p.URL + " 1", RefreshToken: "refresh"}
	for _, answer := range []any{nil, Claims{"error": "invalid_client"}, Claims{"access_token": "access", "id_token": "damaged"}} {
		p.answer("/token", answer)
		_, err := p.client.Confirm(t.Context(), ann)
		require.Error(t, err)
		require.NotErrorIs(t, err, ErrRefused)
	}
	p.answer("/token", Claims{"error": "invalid_grant"})
	_, err := p.client.Confirm(t.Context(), ann)
	require.ErrorIs(t, err, ErrRefused)
}

func TestKeysAreRenewedButNotAtAStrangersPace(t *testing.T) {
	p := newProvider(t)
	issuer, next := p.client.issuer, ssotest.NewSigner(t)
	// verify pretends that the latest fetch was that long ago.
	verify := func(signer *ssotest.Signer, age time.Duration) error {
		issuer.tried = time.Now().Add(-age)
		_, _, err := issuer.Verify(t.Context(), signer.Sign(p.claims(nil)), "rollcall")
		return err
	}
	require.NoError(t, verify(p.signer, fetchPause))
	p.answer("/keys", json.RawMessage(next.JWKS()))
	require.ErrorIs(t, verify(next, -time.Hour), ErrRefused)
	require.Equal(t, 1, p.fetches)
	require.NoError(t, verify(next, fetchPause))

	p.answer("/keys", nil)
	require.NoError(t, verify(next, keysMaxAge), "known keys serve while the issuer is down")
	require.ErrorContains(t, issuer.Check(t.Context()), "503")
	p.answer("/keys", json.RawMessage(p.signer.JWKS()))
	require.ErrorIs(t, verify(next, keysMaxAge), ErrRefused, "a withdrawn key is forgotten")
}

func TestAnIssuerNeedsTLSThatCanBeVerified(t *testing.T) {
	p := newProvider(t)
	issuer, err := NewIssuer(p.URL, nil)
	require.NoError(t, err)
	require.ErrorContains(t, issuer.Check(t.Context()), "certificate")
	_, err = NewIssuer("http://login.invalid", nil)
	require.ErrorContains(t, err, "https://")
	_, err = NewIssuer(p.URL+"/other?", nil)
	require.ErrorContains(t, err, "no query")
}

func TestClaimsAreFoundByPath(t *testing.T) {
	claims, err := claimsOf(rawClaims(`{"id": 12345678901234567890, "protected": true, "https://example.org/groups": ["a", "b"],
		"realm_access": {"roles": ["c"]}, "kubernetes.io": {"pod": {"name": "d"}}}`))
	require.NoError(t, err)
	for path, want := range map[string][]string{
		"id": {"12345678901234567890"}, "protected": {"true"}, "https://example.org/groups": {"a", "b"}, "realm_access.roles": {"c"},
		"kubernetes.io.pod.name": {"d"}, "kubernetes.io.pod": nil, "id.x": nil, "": nil,
	} {
		require.Equal(t, want, claims.Values(path), path)
	}
}

type rawClaims string

func (r rawClaims) Claims(v any) error { return json.Unmarshal([]byte(r), v) }
