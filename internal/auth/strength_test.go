package auth

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/seal"
)

func TestNewPasswordsAreLongEnoughAndNotWellKnown(t *testing.T) {
	for _, weak := range []string{
		"", "x", "nacos", "k9#vT2q", "七个汉字的密码", strings.Repeat("long-", 14) + "est", "password", "Password1!", "P@ssw0rd", "12345678", "19900101", "13800138000",
		"Nacos@123456", "nacos123", "Rollcall2026", "admin123", "adminadmin", "iloveyou", "qwertyuiop", "1qaz@WSX", "Aa123456", "aaaaaaaaaaaaaaaa",
		"zyxwvutsr", "123456789012345678", "        ", "passwordpassword", "li.wei2026", "2026Li.Wei!", "password1234", "woaini1314",
	} {
		assert.Equal(t, fault.Invalid, fault.KindOf(CheckNewPassword("Li.Wei", weak)), weak)
	}
	for _, good := range []string{"k9#vT2qx", "correct horse battery", "八个汉字组成密码", "li.wei-eats-rice", "738204619573028461", rand.Text()} {
		assert.NoError(t, CheckNewPassword("Li.Wei", good), good)
	}
}

func TestAStoredWeakPasswordWorksAndCannotBeChosenAnew(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, b *Service) {
		ctx := t.Context()
		storeUnchecked(t, a, "old", "x")
		session := logIn(t, b, "old", "x")
		require.NoError(t, a.SetPassword(ctx, "old", "x"), "a provisioning script runs again")
		require.Equal(t, fault.Exists, fault.KindOf(a.CreateUser(ctx, "old", "x")))
		for _, err := range []error{
			a.CreateUser(ctx, "new", "x"), a.SetPassword(ctx, "old", "password1"),
			b.SetOwnPassword(ctx, identify(t, b, session), "y"), RequestReset(t.TempDir(), seal.Keys{}, "old", "nacos123"),
		} {
			require.Equal(t, fault.Invalid, fault.KindOf(err))
		}
		identify(t, b, session)
	})
}

func TestAWeakPasswordInTheEnvironmentIsNeverStoredAndStopsNoCluster(t *testing.T) {
	weak := Options{Mode: On, AdminPassword: "nacos"}
	synctest.Test(t, func(t *testing.T) {
		n := newNodes(t, weak, weak)
		storeUnchecked(t, n.all[0], FirstAdmin, "nacos")
		require.NoError(t, n.all[0].Bind(t.Context(), AdminRole, FirstAdmin))
		n.run(t, 3*time.Second)
		require.True(t, n.all[1].Ready())
		require.NoError(t, identify(t, n.all[1], as(FirstAdmin, "nacos")).RequireAdmin())
	})
	synctest.Test(t, func(t *testing.T) {
		n := newNodes(t, weak, weak)
		n.run(t, 3*time.Second)
		require.ErrorIs(t, refusal(t, n.all[1], as(FirstAdmin, "nacos")), ErrWrongPassword)
		generated, err := os.ReadFile(passwordFile(n.all[0]))
		require.NoError(t, err)
		require.NoError(t, identify(t, n.all[1], as(FirstAdmin, strings.TrimSpace(string(generated)))).RequireAdmin())
	})
}
