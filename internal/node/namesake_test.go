package node_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestALoginFromAnotherSourceIsNoSecondPerson(t *testing.T) {
	t.Parallel()
	n, ctx := nodetest.Start(t, withAuth("on")), t.Context()
	user := func(name string) auth.Caller { // Only the name counts, so no provider is needed.
		const password = "seven quiet harbours"
		require.NoError(t, nodetest.Change(t, n, ops.CreateUser, admin, ops.Body(ops.NewUser{Name: name, Password: password})))
		require.NoError(t, nodetest.Change(t, n, ops.GiveRole, admin, ops.RoleMember{Role: auth.AdminRole, User: name}))
		return auth.Caller{Credentials: auth.Credentials{Username: name, Password: password}}
	}
	_, err := ops.ProtectNamespace.Do(ctx, n.Ops(), admin, ops.NamespaceProtection{ID: "public"})
	require.NoError(t, err)
	put := editor.Put{Content: "x", Options: editor.Options{Message: "a reason"}}
	_, err = ops.PutConfig.Do(ctx, n.Ops(), user("oidc.ann@example.org"), ops.ForConfig(config.Key{Namespace: "public", Group: "G", DataID: "cart"}, put))
	awaiting, filed := errors.AsType[config.AwaitingError](err)
	require.True(t, filed, err)
	approve := func(name string) error {
		_, err := ops.ApproveChange.Do(ctx, n.Ops(), user(name), ops.ChangeApproval{ChangeDecision: ops.ChangeDecision{ChangeID: ops.ChangeID{ID: awaiting.ID}}})
		return err
	}
	require.ErrorIs(t, approve("LDAP_Ann"), config.ErrOwnChange)
	require.ErrorIs(t, approve("ann"), config.ErrOwnChange)
	require.NoError(t, approve("oidc.ann@example.com"), "one provider tells its people apart")
}
