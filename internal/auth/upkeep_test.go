package auth

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

func passwordFile(s *Service) string { return filepath.Join(s.options.DataDir, PasswordFile) }

func TestFirstAdministratorIsGeneratedOncePerCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNodes(t, Options{Mode: On}, Options{Mode: On})
		require.False(t, n.all[0].Ready())
		n.run(t, 3*time.Second)
		require.True(t, n.all[1].Ready())
		require.NoFileExists(t, passwordFile(n.all[1]))
		info, err := os.Stat(passwordFile(n.all[0]))
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode())
		text, err := os.ReadFile(passwordFile(n.all[0]))
		require.NoError(t, err)
		admin := logIn(t, n.all[1], FirstAdmin, strings.TrimSpace(string(text)))

		s := n.restart(t, 0, func(*Options) {})
		n.run(t, 3*time.Second)
		require.NoError(t, identify(t, s, admin).RequireAdmin())
		require.FileExists(t, passwordFile(s))

		err = s.SetPassword(t.Context(), FirstAdmin, "chosen-secret")
		require.NoError(t, err)
		n.run(t, 3*time.Second)
		require.NoFileExists(t, passwordFile(s))
	})
}

func TestOperatorsPasswordReplacesOnlyAGeneratedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNodes(t, Options{Mode: On}, Options{Mode: On})
		n.run(t, 3*time.Second)
		for _, password := range []string{"first-secret", "second-secret"} {
			s := n.restart(t, 1, func(o *Options) { o.AdminPassword = password })
			n.run(t, 3*time.Second)
			require.NoError(t, identify(t, s, as(FirstAdmin, "first-secret")).RequireAdmin())
		}
		require.NoFileExists(t, passwordFile(n.all[0]))
	})
}

func TestOpenServerNeedsNoAdministrator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNodes(t, Options{Mode: Off})
		n.run(t, time.Second)
		s := n.all[0]
		require.True(t, s.Ready())
		require.Empty(t, s.Users())
		require.NoError(t, identify(t, s, Caller{}).RequireAdmin())
		guest, err := s.LoginOrGuest(t.Context(), as("nacos", "nacos"))
		require.NoError(t, err)

		s = n.restart(t, 0, func(o *Options) { o.Mode = On })
		require.ErrorIs(t, refusal(t, s, Caller{Credentials: Credentials{Token: guest.Token}}), ErrWrongPassword)
		_, err = s.LoginOrGuest(t.Context(), as("nacos", "nacos"))
		require.ErrorIs(t, err, ErrWrongPassword)
	})
}

func TestResetWaitsForAQuorumAndReachesEveryNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNodes(t, Options{Mode: On, AdminPassword: "lost-secret"}, Options{Mode: On})
		n.run(t, 3*time.Second)
		dir := n.all[1].options.DataDir
		require.NoError(t, RequestReset(dir, seal.Keys{}, FirstAdmin, "found-secret"))
		n.logs[1].CutOff.Store(true)
		n.run(t, 3*time.Second)
		require.FileExists(t, filepath.Join(dir, resetFile))
		n.logs[1].CutOff.Store(false)
		n.run(t, 3*time.Second)
		require.NoFileExists(t, filepath.Join(dir, resetFile))
		require.NoError(t, identify(t, n.all[0], as(FirstAdmin, "found-secret")).RequireAdmin())
		require.ErrorIs(t, refusal(t, n.all[0], as(FirstAdmin, "lost-secret")), ErrWrongPassword)
	})
}

func TestAnOldKeyIsReplacedWithoutEndingTokens(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, n *nodes, a, b *Service) {
		time.Sleep(keyLifetime)
		cart := logIn(t, a, "cart", "cart-secret")
		n.run(t, 3*time.Second)
		require.Len(t, b.dir.current().Keys, 2)
		time.Sleep(DefaultTokenTTL - time.Minute)
		identify(t, b, cart)
	})
}

func TestTheLastAdministratorStays(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, n *nodes, a, _ *Service) {
		n.run(t, time.Second)
		ctx := t.Context()
		require.Equal(t, fault.Conflict, fault.KindOf(a.DeleteUser(ctx, FirstAdmin)))
		require.Equal(t, fault.Conflict, fault.KindOf(a.Unbind(ctx, AdminRole, FirstAdmin)))
		_, refused := a.DeleteRole(ctx, AdminRole, plan.Review{})
		require.Equal(t, fault.Invalid, fault.KindOf(refused))
		require.NoError(t, a.Bind(ctx, AdminRole, "cart"))
		require.NoError(t, a.Unbind(ctx, AdminRole, FirstAdmin))
		require.NoError(t, a.DeleteUser(ctx, FirstAdmin))
		n.run(t, 3*time.Second)
		require.Equal(t, []User{{Name: "cart", Roles: []string{AdminRole, "carters"}, Admin: true, Version: a.dir.user("cart").version()}}, a.Users())
	})
}
