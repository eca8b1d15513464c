package auth

import (
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/plan"
)

func TestTokenWorksOnEveryNodeAndAfterARestart(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, n *nodes, a, b *Service) {
		cart := logIn(t, a, "cart", "cart-secret")
		n.logs[0].CutOff.Store(true)
		for _, s := range []*Service{b, n.restart(t, 0, func(*Options) {})} {
			p := identify(t, s, cart)
			require.Equal(t, "cart", p.Name())
			require.NoError(t, p.Require(Write, cartConfig))
			require.ErrorIs(t, p.Require(Read, paymentConfig), ErrNoRight)
			require.ErrorIs(t, p.RequireAdmin(), ErrNoRight)
			require.ErrorIs(t, refusal(t, s, Caller{}), ErrNoCredentials)
		}
	})
}

func TestExpiryEndsTheTokenButNotTheSubscription(t *testing.T) {
	withCartTeam(t, Options{Mode: On, TokenTTL: 20 * time.Second}, func(t *testing.T, _ *nodes, a, b *Service) {
		time.Sleep(900 * time.Millisecond)
		cart := logIn(t, a, "cart", "cart-secret")
		time.Sleep(20*time.Second - time.Millisecond)
		subscriber := identify(t, a, cart)
		time.Sleep(time.Second)
		require.ErrorIs(t, refusal(t, a, cart), ErrTokenExpired)
		require.ErrorIs(t, refusal(t, b, cart), ErrTokenExpired)
		require.NoError(t, a.RotateKey(t.Context(), 0))
		require.True(t, subscriber.Can(Read, cartConfig))
	})
}

func TestATokenIsKnownOnceItHasPassed(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, b *Service) {
		cart := logIn(t, a, "cart", "cart-secret")
		require.False(t, b.KnowsToken(cart.Token))
		identify(t, b, cart)
		require.True(t, b.KnowsToken(cart.Token))
	})
}

func TestRotationOverlaps(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, b *Service) {
		old := logIn(t, a, "cart", "cart-secret")
		require.NoError(t, a.RotateKey(t.Context(), time.Minute))
		fresh := logIn(t, a, "cart", "cart-secret")
		identify(t, b, old)
		time.Sleep(time.Minute)
		require.ErrorIs(t, refusal(t, b, old), ErrTokenInvalid)
		identify(t, b, fresh)

		require.NoError(t, a.RotateKey(t.Context(), time.Hour))
		require.NoError(t, a.RotateKey(t.Context(), 0))
		require.ErrorIs(t, refusal(t, b, fresh), ErrTokenInvalid, "no overlap also ends keys replaced earlier")
		require.Len(t, a.dir.current().Keys, 1)
	})
}

func TestRevocationReachesTokensPasswordsAndSubscriptions(t *testing.T) {
	for name, revoke := range map[string]func(*testing.T, *Service) error{
		"permission": func(t *testing.T, s *Service) error { return s.Revoke(t.Context(), "carters", cartRight) },
		"binding":    func(t *testing.T, s *Service) error { return s.Unbind(t.Context(), "carters", "cart") },
		"role": func(t *testing.T, s *Service) error {
			_, err := s.DeleteRole(t.Context(), "carters", plan.Review{})
			return err
		},
		"user": func(t *testing.T, s *Service) error { return s.DeleteUser(t.Context(), "cart") },
		"password": func(t *testing.T, s *Service) error {
			err := s.SetPassword(t.Context(), "cart", "another-secret")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, b *Service) {
				callers := []Caller{logIn(t, a, "cart", "cart-secret"), as("cart", "cart-secret")}
				held := []Principal{identify(t, b, callers[0]), identify(t, b, callers[1])}
				require.NoError(t, revoke(t, a))
				for i, caller := range callers {
					require.False(t, held[i].Can(Read, cartConfig))
					p, err := b.Identify(t.Context(), caller)
					if err == nil {
						require.Error(t, p.Require(Read, cartConfig))
					}
				}
			})
		})
	}
}

func TestTokenDoesNotPassToALaterUserOfThatName(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, _ *Service) {
		cart := logIn(t, a, "cart", "cart-secret")
		require.NoError(t, a.DeleteUser(t.Context(), "cart"))
		require.NoError(t, a.CreateUser(t.Context(), "cart", "cart-secret"))
		require.ErrorIs(t, refusal(t, a, cart), ErrRevoked)
	})
}

func TestSettingTheSamePasswordEndsNoLogin(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, _ *Service) {
		cart := logIn(t, a, "cart", "cart-secret")
		before := a.dir.user("cart").Stamp
		err := a.SetPassword(t.Context(), "cart", "cart-secret")
		require.NoError(t, err)
		require.Equal(t, before, a.dir.user("cart").Stamp)
		identify(t, a, cart)
	})
}

func TestAChangeUnderWayCannotUndoTheReplacementOfALeakedPassword(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, b *Service) {
		admitted := identify(t, b, as("cart", "cart-secret"))
		err := a.SetPassword(t.Context(), "cart", "replaced-secret")
		require.NoError(t, err)
		for _, password := range []string{"cart-secret", "replaced-secret"} {
			err = b.SetOwnPassword(t.Context(), admitted, password)
			require.ErrorIs(t, err, ErrRevoked)
		}

		before := b.dir.user("cart").Stamp
		err = b.SetOwnPassword(t.Context(), identify(t, b, as("cart", "replaced-secret")), "chosen-secret")
		require.NoError(t, err)
		require.NotEqual(t, before, b.dir.user("cart").Stamp)
		require.True(t, identify(t, a, as("cart", "chosen-secret")).Can(Read, cartConfig))
	})
}

func TestTokensOfOthersAreRefused(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, _ *Service) {
		c := claims{Stamp: a.dir.user("cart").Stamp}
		c.Subject, c.ExpiresAt = "cart", jwt.NewNumericDate(time.Now().Add(time.Hour))
		for method, key := range map[jwt.SigningMethod]any{
			jwt.SigningMethodNone:  jwt.UnsafeAllowNoneSignatureType,
			jwt.SigningMethodHS256: make([]byte, 32),
		} {
			token := jwt.NewWithClaims(method, c)
			token.Header["kid"] = a.dir.current().Keys[0].ID
			signed, err := token.SignedString(key)
			require.NoError(t, err)
			require.ErrorIs(t, refusal(t, a, Caller{Credentials: Credentials{Token: signed}}), ErrTokenInvalid)
		}
	})
}

func TestNodeWithoutDataDoesNotCallALoginWrong(t *testing.T) {
	s := newNodes(t, Options{Mode: On}).all[0]
	require.ErrorIs(t, refusal(t, s, as("cart", "cart-secret")), ErrNotReady)
	require.ErrorIs(t, refusal(t, s, Caller{Credentials: Credentials{Token: "a.b.c"}}), ErrNotReady)
}

func FuzzToken(f *testing.F) {
	s := newNodes(f, Options{Mode: On}).all[0]
	addCartTeam(f, s)
	good := logIn(f, s, "cart", "cart-secret").Token
	f.Add(good)
	f.Add(good[:len(good)-1])
	f.Fuzz(func(t *testing.T, token string) {
		if p, err := s.Identify(t.Context(), Caller{Credentials: Credentials{Token: token}}); err == nil {
			require.Equal(t, "cart", p.Name())
			require.GreaterOrEqual(t, len(token), len(good))
		}
	})
}
