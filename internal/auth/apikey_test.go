package auth

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// issue makes a key as the user cart.
func issue(t testing.TB, s *Service, name string, lifetime time.Duration, roles ...string) IssuedKey {
	key, err := s.CreateKey(t.Context(), identify(t, s, as("cart", "cart-secret")), name, roles, lifetime)
	require.NoError(t, err)
	return key
}

func (k IssuedKey) caller() Caller { return as(k.Username, k.Password) }

func TestTwoKeysOverlapAndEachEndsByItself(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, n *nodes, a, b *Service) {
		ctx := t.Context()
		old, next := issue(t, a, "ci", 0, "carters"), issue(t, a, "ci", 0)
		require.Equal(t, old.Username, next.Username)
		token := logIn(t, b, old.Username, old.Password)
		subscriber, successor := identify(t, b, token), identify(t, b, next.caller())
		require.True(t, subscriber.Can(Write, cartConfig))
		require.False(t, subscriber.Can(Read, paymentConfig))
		used, isKey := KeyOf(subscriber)
		require.Equal(t, []any{true, "ci", old.ID, "cart"}, []any{isKey, used.Name, used.ID, used.Creator})
		_, err := a.CreateKey(ctx, anyone{}, "ci", nil, 0)
		require.Equal(t, fault.Conflict, fault.KindOf(err), "a third")

		require.NoError(t, a.RevokeKey(ctx, "ci", old.ID))
		require.ErrorIs(t, refusal(t, b, token), ErrRevoked)
		require.ErrorIs(t, refusal(t, b, old.caller()), ErrWrongPassword)
		require.False(t, subscriber.Can(Read, cartConfig))
		require.True(t, successor.Can(Read, cartConfig))
		identify(t, n.restart(t, 1, func(*Options) {}), next.caller())

		require.NoError(t, a.RevokeKey(ctx, "ci", ""))
		issue(t, a, "ci", 0, "carters")
		require.ErrorIs(t, refusal(t, a, next.caller()), ErrWrongPassword, "a namesake brings no key back")
	})
}

func TestAnExpiredKeyStopsItsTokensAndPushes(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, b *Service) {
		key := issue(t, a, "ci", time.Hour, "carters")
		session, err := b.Login(t.Context(), key.caller())
		require.NoError(t, err)
		require.Equal(t, 3600, session.TTLSeconds)
		token := Caller{Credentials: Credentials{Token: session.Token}}
		subscriber := identify(t, b, token)
		time.Sleep(time.Hour - time.Second)
		require.True(t, subscriber.Can(Read, cartConfig))
		time.Sleep(time.Second)
		require.False(t, subscriber.Can(Read, cartConfig))
		require.Error(t, refusal(t, b, token))
		require.ErrorContains(t, refusal(t, b, key.caller()), "expired")
		require.True(t, b.Keys(t.Context())[0].Expired)

		issue(t, a, "ci", 0)
		require.Len(t, b.Keys(t.Context()), 1, "the expired one has made room")
	})
}

func TestLastUseReachesEveryNodeAndSeldomTheLog(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, n *nodes, a, b *Service) {
		key := issue(t, a, "ci", 0, "carters")
		lastUse := func() time.Time { return a.Keys(t.Context())[0].LastUsed }
		require.Error(t, refusal(t, b, as(key.Username, key.Password+"x")))
		n.run(t, 2*time.Second)
		require.Zero(t, lastUse())

		stored, last := map[time.Time]bool{}, time.Time{}
		for range 75 {
			last = time.Now()
			identify(t, b, key.caller())
			n.run(t, 2*time.Second)
			stored[lastUse()] = true
		}
		require.Len(t, stored, 3)
		n.run(t, usePrecision)
		require.WithinDuration(t, last, lastUse(), time.Second)
	})
}

func TestAKeyIsNoUserWithAPassword(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, _ *Service) {
		ctx := t.Context()
		require.NoError(t, a.Bind(ctx, AdminRole, "cart"))
		require.NoError(t, a.CreateUser(ctx, "key.taken", "taken-secret"))
		key := issue(t, a, "ci", time.Hour, AdminRole)
		require.Equal(t, fault.Conflict, fault.KindOf(a.Unbind(ctx, AdminRole, "cart")), "a key cannot be the last administrator")
		require.Equal(t, fault.Conflict, fault.KindOf(a.SetPassword(ctx, key.Username, "for-ever-and-ever")))
		require.Equal(t, fault.NotFound, fault.KindOf(a.RevokeKey(ctx, "taken", "")))
		require.Equal(t, fault.NotFound, fault.KindOf(a.RevokeKey(ctx, "ci", "other")))
		imported, err := a.PlanImport(ctx, key.Username, a.dir.user("cart").Hash)
		require.NoError(t, err)
		require.Nil(t, imported.Write)
		for _, c := range []struct {
			name  string
			roles []string
			want  fault.Kind
		}{
			{"taken", []string{"carters"}, fault.Exists}, {"ci", []string{"carters"}, fault.Exists}, {"new", nil, fault.Invalid},
			{"a:b", []string{"carters"}, fault.Invalid}, {"new", []string{"cartres"}, fault.NotFound},
		} {
			_, err := a.CreateKey(ctx, anyone{}, c.name, c.roles, 0)
			require.Equal(t, c.want, fault.KindOf(err), c)
		}
		require.NoError(t, a.RevokeKey(ctx, "ci", key.ID))
		require.Empty(t, a.Keys(ctx))
	})
}

// BenchmarkKeyCall identifies a caller by token and checks a right, with the note of a key's use. The baseline is a user.
func BenchmarkKeyCall(b *testing.B) {
	s := newNodes(b, Options{Mode: On}).all[0]
	addCartTeam(b, s)
	key := issue(b, s, "ci", time.Hour, "carters")
	for name, caller := range map[string]Caller{"key": logIn(b, s, key.Username, key.Password), "baseline": logIn(b, s, "cart", "cart-secret")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if who, err := s.Identify(b.Context(), caller); err != nil || who.Require(Read, cartConfig) != nil {
					b.Fatal("refused")
				}
			}
		})
	}
}
