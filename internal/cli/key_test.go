package cli_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

func TestAKeyIsCreatedRotatedAndRevoked(t *testing.T) {
	ownHome(t)
	n := nodetest.Start(t, withAuth("on"))
	typed(t, n, "admin-secret", "login")
	succeed(t, n, "role", "grant", "readers", "*", "r")
	old := decode[auth.IssuedKey](t, n, "key", "create", "ci", "--role", "readers", "--role", "auditors", "--expires-in", "90d")
	require.Equal(t, []any{"key.ci", []string{"auditors", "readers"}, 90 * 24 * time.Hour}, []any{old.Username, old.Roles, old.Expires.Sub(old.Created)})
	require.Regexp(t, `password: rck_\w{35}\n(?s:.*)expires:  never`, succeed(t, n, "key", "create", "ci"))

	t.Setenv("ROLLCALL_PASSWORD", old.Password)
	require.Contains(t, succeed(t, n, "auth", "status", "--username", old.Username), "key.ci")
	require.Regexp(t, `ci +`+old.ID+` +active +auditors,readers +nacos .*\d\n.*never +never\n$`, succeed(t, n, "key", "list"))
	succeed(t, n, "key", "revoke", "ci", old.ID)
	requireRefusal(t, against(t, n, "auth", "status", "--username", old.Username), "wrong user name or password")
	require.Len(t, decode[[]auth.Key](t, n, "key", "list"), 1)
	succeed(t, n, "key", "revoke", "ci")
	requireRefusal(t, against(t, n, "key", "revoke", "ci"), `there is no key "ci"`)
}
