package auth

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// storeUnchecked stores a user as an import without a check did.
func storeUnchecked(t *testing.T, s *Service, name, password string) {
	hash, err := hashPassword(password, bcrypt.MinCost)
	require.NoError(t, err)
	require.NoError(t, s.createUser(t.Context(), newAccount(name, hash)))
}

func TestPlaceholdersThatAreStoredOpenNothing(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, b *Service) {
		ctx := t.Context()
		storeUnchecked(t, a, "LDAP_ann", "nacos")
		require.NoError(t, a.createUser(ctx, newAccount("seeded", nacosHash)))
		for _, user := range []string{"LDAP_ann", "seeded"} {
			require.ErrorIs(t, refusal(t, b, as(user, "nacos")), ErrWrongPassword, user)
		}
		err := a.SetPassword(ctx, "LDAP_ann", "nacos")
		require.Equal(t, fault.Invalid, fault.KindOf(err))
		require.Equal(t, fault.Invalid, fault.KindOf(a.ImportUser(ctx, "another", nacosHash)))

		// What a person chooses works.
		for user, password := range map[string]string{"LDAP_ann": "one of her own", "seeded": "not-the-seed"} {
			err := a.SetPassword(ctx, user, password)
			require.NoError(t, err)
			require.NoError(t, refusal(t, b, as(user, password)), user)
		}
	})
}

type storedEvents []timeline.Event

func (s storedEvents) Read(context.Context, timeline.Filter, int, func(timeline.Event) bool) timeline.Page {
	return timeline.Page{Events: s}
}

func TestOnlyImportedUsersLoseAWellKnownPassword(t *testing.T) {
	withCartTeam(t, Options{Mode: On}, func(t *testing.T, _ *nodes, a, b *Service) {
		lose := map[string]string{"shop": "123456", "LDAP_ann": "a placeholder of their own", "LDAP_forgotten": "nacos"}
		keep := map[string]string{"nacos": "nacos", "pay": "a good one", "changed": "123456", "later": "123456", "reset": "admin", "checked": "root", "LDAP_bob": "his own"}
		for _, users := range []map[string]string{lose, keep} {
			for user, password := range users {
				storeUnchecked(t, a, user, password)
			}
		}
		require.NoError(t, a.Bind(t.Context(), "carters", "LDAP_ann"))
		session := logIn(t, b, "shop", "123456")
		b.RemovePlaceholders(t.Context(), storedEvents{
			{Cause: "user-created", Detail: message.Detail{Text: `user "checked" was imported`}},
			{Cause: causeChecked},
			{Cause: "user-created", Detail: message.Detail{Text: `user "nacos"`}},
			{Cause: "user-created", Detail: message.Detail{Text: `user "shop" was imported`}},
			{Cause: "user-created", Detail: message.Detail{Text: `user "pay" was imported`}},
			{Cause: "user-created", Detail: message.Detail{Text: `user "LDAP_ann" was imported`}},
			{Cause: "user-created", Detail: message.Detail{Text: `user "changed" was imported`}},
			{Cause: "user-created", Detail: message.Detail{Text: `user "reset" was imported`}},
			{Cause: "user-created", Detail: message.Detail{Text: `user "later" was imported`}},
			{Cause: "password-changed", Detail: message.NewDetail("access.user", "later")},
			{Cause: "password-changed", Detail: message.Detail{Text: `user "changed"`}},
			{Cause: "password-reset", Detail: message.Detail{Text: `the password of user "reset" was reset from a data directory`}},
		})
		for user, password := range lose {
			require.ErrorIs(t, refusal(t, a, as(user, password)), ErrWrongPassword, user)
			require.True(t, a.dir.user(user).public().NoPassword, user)
		}
		for user, password := range keep {
			require.NoError(t, refusal(t, a, as(user, password)), user)
		}
		require.Error(t, refusal(t, a, session))
		require.Equal(t, []string{"carters"}, a.dir.user("LDAP_ann").Roles)
	})
}

func TestAClusterWhoseAdministratorsHaveNoPasswordGetsOneWhoHas(t *testing.T) {
	for _, imported := range []string{FirstAdmin, "LDAP_ann"} {
		synctest.Test(t, func(t *testing.T) {
			// The leader sees no need, like one of an older version.
			n := newNodes(t, Options{Mode: Off}, Options{Mode: On})
			a, b := n.all[0], n.all[1]
			require.NoError(t, a.createUser(t.Context(), newAccount(imported, noPassword)))
			require.NoError(t, a.Bind(t.Context(), AdminRole, imported))
			n.run(t, 5*time.Second)
			require.True(t, b.Ready())
			password, err := os.ReadFile(filepath.Join(b.options.DataDir, PasswordFile))
			require.NoError(t, err)
			require.NoError(t, identify(t, b, as(FirstAdmin, strings.TrimSpace(string(password)))).RequireAdmin())
		})
	}
}
