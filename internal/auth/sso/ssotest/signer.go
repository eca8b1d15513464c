// Package ssotest signs JWTs for tests.
package ssotest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"
)

// A Signer has one key of an issuer.
type Signer struct {
	t   testing.TB
	key *ecdsa.PrivateKey
}

// NewSigner returns a signer with a new key.
func NewSigner(t testing.TB) *Signer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return &Signer{t, key}
}

// JWKS returns the public key as an issuer publishes it.
func (s *Signer) JWKS() string {
	text, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: s.key.Public(), Use: "sig"}}})
	require.NoError(s.t, err)
	return string(text)
}

// Sign returns a JWT with the claims.
func (s *Signer) Sign(claims map[string]any) string {
	token, err := jwt.NewWithClaims(jwt.SigningMethodES256, jwt.MapClaims(claims)).SignedString(s.key)
	require.NoError(s.t, err)
	return token
}
