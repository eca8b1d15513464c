package auth

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth/sso/ssotest"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

func podTrust(signer *ssotest.Signer) NamedTrust {
	return NamedTrust{Name: "cart", Roles: []string{"carters"}, Trust: Trust{
		Issuer: "kubernetes", Audience: "rollcall", Keys: signer.JWKS(),
		Claims: map[string]string{"sub": "system:serviceaccount:shop:*", "kubernetes.io.serviceaccount.name": "cart"},
	}}
}

func podJWT(signer *ssotest.Signer, changes map[string]any) string {
	claims := map[string]any{
		"iss": "kubernetes", "aud": []string{"rollcall"}, "sub": "system:serviceaccount:shop:cart", "exp": time.Now().Add(time.Hour).Unix(),
		"kubernetes.io": map[string]any{"serviceaccount": map[string]any{"name": "cart"}},
	}
	maps.Copy(claims, changes)
	return signer.Sign(claims)
}

func withTrust(t *testing.T, test func(t *testing.T, signer *ssotest.Signer, a, b *Service)) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, b *Service) {
		signer := ssotest.NewSigner(t)
		_, err := a.PutTrust(t.Context(), anyone{}, podTrust(signer))
		require.NoError(t, err)
		test(t, signer, a, b)
	})
}

func TestOnlyTheTrustedJWTsLogIn(t *testing.T) {
	withTrust(t, func(t *testing.T, signer *ssotest.Signer, _, s *Service) {
		pod := identify(t, s, as("jwt.cart", podJWT(signer, nil)+"\n"))
		require.True(t, pod.Can(Write, cartConfig))
		require.False(t, pod.Can(Read, paymentConfig))
		require.ErrorIs(t, RequirePerson(pod), ErrNoRight)
		for name, jwt := range map[string]string{
			"another key":      podJWT(ssotest.NewSigner(t), nil),
			"another issuer":   podJWT(signer, map[string]any{"iss": "kubernetes2"}),
			"another audience": podJWT(signer, map[string]any{"aud": "vault"}),
			"another subject":  podJWT(signer, map[string]any{"sub": "system:serviceaccount:shop2:cart"}),
			"a missing claim":  podJWT(signer, map[string]any{"kubernetes.io": nil}),
			"expired":          podJWT(signer, map[string]any{"exp": time.Now().Unix() - 1}),
			"endless":          podJWT(signer, map[string]any{"exp": nil}),
			"early":            podJWT(signer, map[string]any{"nbf": time.Now().Add(time.Hour).Unix()}),
			"Rollcall's own":   logIn(t, s, "cart", "cart-secret").Token,
			"empty":            "",
		} {
			require.ErrorIs(t, refusal(t, s, as("jwt.cart", jwt)), ErrWrongPassword, name)
		}
		require.ErrorIs(t, refusal(t, s, as("cart", podJWT(signer, nil))), ErrWrongPassword)
	})
}

func TestATokenEndsWithItsJWTOrItsTrust(t *testing.T) {
	withTrust(t, func(t *testing.T, signer *ssotest.Signer, a, b *Service) {
		first := logIn(t, b, "jwt.cart", podJWT(signer, nil))
		time.Sleep(time.Hour)
		require.ErrorIs(t, refusal(t, b, first), ErrTokenExpired)

		pod := identify(t, b, logIn(t, b, "jwt.cart", podJWT(signer, nil)))
		renewed := ssotest.NewSigner(t)
		trust := podTrust(renewed)
		_, err := a.PutTrust(t.Context(), anyone{}, trust)
		require.NoError(t, err)
		require.True(t, pod.Can(Read, cartConfig), "new keys end no login")
		require.ErrorIs(t, refusal(t, b, as("jwt.cart", podJWT(signer, nil))), ErrWrongPassword)
		logIn(t, b, "jwt.cart", podJWT(renewed, nil))

		trust.Claims["sub"] = "system:serviceaccount:shop:other"
		_, err = a.PutTrust(t.Context(), anyone{}, trust)
		require.NoError(t, err)
		require.False(t, pod.Can(Read, cartConfig))
	})
}

func TestUnsafeTrustsAreRefused(t *testing.T) {
	withTrust(t, func(t *testing.T, signer *ssotest.Signer, s, _ *Service) {
		require.NoError(t, s.CreateUser(t.Context(), "jwt.local", "a local secret"))
		for want, spoil := range map[string]func(*NamedTrust){
			"more than *":     func(n *NamedTrust) { n.Claims = map[string]string{"sub": "*", "aud": "rollcall"} },
			"needs a subject": func(n *NamedTrust) { n.Claims = nil },
			"the audience":    func(n *NamedTrust) { n.Audience = "" },
			"https://":        func(n *NamedTrust) { n.Keys = "" },
			"no JWKS":         func(n *NamedTrust) { n.Keys = "-----BEGIN PUBLIC KEY-----" },
			"not public":      func(n *NamedTrust) { n.Keys = `{"keys":[{"kty":"oct","k":"c2VjcmV0"}]}` },
			"PEM":             func(n *NamedTrust) { n.CA = "ca.pem" },
			"roles":           func(n *NamedTrust) { n.Roles = nil },
			"carters":         func(n *NamedTrust) { n.Roles = []string{"cartres"} },
			"letters":         func(n *NamedTrust) { n.Name = "a:b" },
			"jwt.local":       func(n *NamedTrust) { n.Name = "local" },
			"jwt.cart":        func(n *NamedTrust) { n.OnlyNew = true },
		} {
			trust := podTrust(signer)
			spoil(&trust)
			_, err := s.PutTrust(t.Context(), anyone{}, trust)
			require.ErrorContains(t, err, want)
			require.NotEqual(t, fault.Internal, fault.KindOf(err))
		}
	})
}
