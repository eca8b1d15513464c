package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/certs/certstest"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// ownHome keeps a test's logins apart from those of the person who runs it.
func ownHome(t *testing.T) (loginsFile string) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, home)
	}
	dir, err := os.UserConfigDir()
	require.NoError(t, err)
	return filepath.Join(dir, "rollcall", "logins.json")
}

func withAuth(mode string) func(*node.Settings) {
	return func(s *node.Settings) { s.Auth, s.AdminPassword = mode, "admin-secret" }
}

// typed runs a command that reads a password.
func typed(t *testing.T, n *nodetest.Node, password string, args ...string) {
	t.Helper()
	r := rollcall(t, password+"\r\n", append(args, "--server", n.URL())...)
	require.Zero(t, r.code, "%v: %s", args, r.err)
}

func TestLoginIsKeptPrivatelyForOneServer(t *testing.T) {
	file := ownHome(t)
	n, other := nodetest.Start(t, withAuth("on")), nodetest.Start(t, withAuth("on"))
	require.Contains(t, against(t, n, "user", "list").err, "rollcall login")
	require.Contains(t, rollcall(t, "guess\n", "login", "--server", n.URL()).err, "wrong user name or password")

	typed(t, n, "admin-secret", "login")
	require.True(t, decode[ops.Identity](t, n, "auth", "status").Admin)
	require.Contains(t, against(t, other, "auth", "status").err, "needs a login")
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())

	succeed(t, n, "auth", "rotate-key")
	succeed(t, n, "auth", "rotate-key", "--overlap", "0s")
	require.Contains(t, against(t, n, "auth", "status").err, "log in again")
	typed(t, n, "admin-secret", "login")
	succeed(t, n, "logout")
	require.Contains(t, against(t, n, "auth", "status").err, "needs a login")
}

func TestUsersRolesAndNamespacesAreManagedAndRecorded(t *testing.T) {
	ownHome(t)
	n := nodetest.Start(t, withAuth("on"))
	typed(t, n, "admin-secret", "login")
	succeed(t, n, "namespace", "create", "shop", "--description", "The shop")
	succeed(t, n, "namespace", "create", "bank")
	succeed(t, n, "namespace", "update", "shop", "--name", "Shop")
	typed(t, n, "cart-secret", "user", "create", "cart")
	succeed(t, n, "role", "give", "carters", "cart")
	succeed(t, n, "role", "grant", "carters", "shop:*:*", "rw")
	require.Regexp(t, `carters +shop:\*:\* +rw +cart\n`, succeed(t, n, "role", "list"))
	require.Regexp(t, `cart +carters +password\n`, succeed(t, n, "user", "list"))

	t.Setenv("ROLLCALL_PASSWORD", "cart-secret")
	listed := decode[[]config.NamespaceInfo](t, n, "namespace", "list", "--username", "cart")
	require.Equal(t, []config.NamespaceInfo{{Namespace: config.Namespace{ID: "shop", Name: "Shop", Description: "The shop"}, Version: listed[0].Version}}, listed)
	require.Contains(t, rollcall(t, "mine", "user", "password", "nacos", "--username", "cart", "--server", n.URL()).err, "not an administrator")
	typed(t, n, "newer-secret", "user", "password", "cart", "--username", "cart")

	succeed(t, n, "role", "revoke", "carters", "shop:*", "rw")
	succeed(t, n, "role", "take", "carters", "cart")
	succeed(t, n, "user", "delete", "cart")
	succeed(t, n, "namespace", "delete", "bank")
	for _, gone := range [][]string{{"role", "delete", "carters"}, {"user", "delete", "cart"}, {"namespace", "delete", "bank"}} {
		require.Equal(t, 1, against(t, n, gone...).code, gone)
	}
	events := succeed(t, n, "timeline", "--kind", "access-changed")
	require.Contains(t, events, `[granted] rw on shop:*:* to role "carters" by=nacos`)
	require.Contains(t, events, `[password-changed] user "cart" by=cart`)
	require.NotContains(t, events, "secret")
}

func TestReportAndEnforce(t *testing.T) {
	ownHome(t)
	n := nodetest.Start(t, withAuth("observe"))
	read := func() error {
		key := config.Key{Namespace: "shop", Group: "CART", DataID: "cart.yaml"}
		_, err := ops.FetchConfig.Do(t.Context(), n.Ops(), auth.Caller{Client: auth.Client{App: "legacy"}}, ops.ConfigFetch{Key: key})
		return err
	}
	require.ErrorIs(t, read(), config.ErrNotFound)
	require.Equal(t, 1, against(t, n, "auth", "report").code)
	typed(t, n, "admin-secret", "login")
	require.Regexp(t, `legacy +- +no-credentials +r +shop:CART:config/cart.yaml +1 `, succeed(t, n, "auth", "report", "--since", "1h"))
	succeed(t, n, "auth", "enforce", "shop")
	require.ErrorIs(t, read(), auth.ErrNoCredentials)
	succeed(t, n, "auth", "observe", "shop")
	require.ErrorIs(t, read(), config.ErrNotFound)
}

func TestLostPasswordIsResetOffline(t *testing.T) {
	ownHome(t)
	n := nodetest.Start(t, withAuth("on"))
	require.NoError(t, n.Stop())
	require.Contains(t, rollcall(t, "", "reset-password", "--data-dir", t.TempDir()).err, "holds no node's data")
	reset := rollcall(t, "", "reset-password", "--data-dir", n.Settings.DataDir)
	require.Zero(t, reset.code, reset.err)
	n.Restart()
	eventually(t, func() bool { return rollcall(t, reset.out, "login", "--server", n.URL()).code == 0 })
	require.Equal(t, 1, rollcall(t, "admin-secret", "login", "--server", n.URL()).code)
}

func TestCommandsSpeakMutualTLS(t *testing.T) {
	ca := certstest.NewAuthority(t)
	n := nodetest.Start(t, func(s *node.Settings) {
		ip, _, _ := strings.Cut(s.Listen, ":")
		own := ca.Issue("node", ip)
		s.TLSCert, s.TLSKey, s.TLSClientCA = own.Cert, own.Key, ca.File
	})
	status := func(args ...string) result {
		return rollcall(t, "", append([]string{"auth", "status", "--server", "https://" + n.HTTPAddress()}, args...)...)
	}
	known, foreign := ca.Issue("operator", "127.0.0.1"), certstest.NewAuthority(t).Issue("stranger", "127.0.0.1")
	require.Zero(t, status("--ca-cert", ca.File, "--client-cert", known.Cert, "--client-key", known.Key).code)
	require.Equal(t, 1, status("--ca-cert", ca.File, "--client-cert", foreign.Cert, "--client-key", foreign.Key).code)
	require.Equal(t, 1, status("--ca-cert", ca.File).code)
	require.Contains(t, status().err, "certificate")
	require.Equal(t, 1, against(t, n, "auth", "status").code, "plain HTTP is not served")
}
