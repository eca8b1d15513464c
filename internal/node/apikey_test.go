package node_test

import (
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestAnAdministratorsKeyMakesNoCredentials(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	key, err := ops.CreateKey.Do(t.Context(), n.Ops(), admin, ops.NewKey{Name: "ci", Roles: []string{auth.AdminRole}, ExpiresIn: ops.Duration{Duration: time.Hour}})
	require.NoError(t, err)
	v := logIn(t, n, auth.Caller{Credentials: auth.Credentials{Username: key.Username, Password: key.Password}})
	const password, hash = "for-ever-and-ever", "$2a$04$abcdefghijklmnopqrstuuabcdefghijklmnopqrstuvwxyzABCDE"
	for line, body := range map[string]string{
		"POST /api/v1/keys?name=ci":                                      "",
		"POST /api/v1/keys?name=heir&role=ROLE_ADMIN":                    "",
		"POST /api/v1/users":                                             `{"name":"heir","password":"` + password + `"}`,
		"POST /api/v1/users?":                                            `{"name":"heir","passwordHash":"` + hash + `"}`,
		"POST /api/v1/migration/users":                                   `{"name":"heir","passwordHash":"` + hash + `"}`,
		"PUT /api/v1/users/password?user=nacos":                          `{"password":"` + password + `"}`,
		"PUT /api/v1/users/password?user=key.ci":                         `{"password":"` + password + `"}`,
		"POST /nacos/v1/auth/users?username=heir&password=" + password:   "",
		"PUT /nacos/v3/auth/user?username=nacos&newPassword=" + password: "",
	} {
		status, answer := v.ask(line, body, "Content-Type", "application/json")
		assert.Equal(t, http.StatusForbidden, status, "%s: %s", line, answer)
	}
	status, answer := v.ask("GET /api/v1/keys", "")
	require.Equal(t, http.StatusOK, status)
	require.Contains(t, answer, `"lastUsed"`)
	require.NotContains(t, answer, key.Password)
}

func TestEveryDoorRefusesAWeakPassword(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	v := logIn(t, n, admin)
	for line, body := range map[string]string{
		"POST /api/v1/users":                                            `{"name":"new","password":"Nacos@123"}`,
		"PUT /api/v1/users/password?user=nacos":                         `{"password":"Nacos@123"}`,
		"POST /nacos/v1/auth/users?username=new&password=password1":     "",
		"POST /nacos/v3/auth/user?username=new&password=password1":      "",
		"PUT /nacos/v1/auth/users?username=nacos&newPassword=password1": "",
		"PUT /nacos/v3/auth/user?username=nacos&newPassword=password1":  "",
	} {
		status, answer := v.ask(line, body, "Content-Type", "application/json")
		assert.Equal(t, http.StatusBadRequest, status, line)
		assert.Contains(t, answer, "too easy to guess", line)
	}

	n.Settings.AdminPassword = "nacos"
	n.Restart()
	logIn(t, n, admin)
	founder := n.Settings
	founder.Listen, founder.DataDir = nodetest.Address(), t.TempDir()
	for range 2 { // The first try leaves no data that would let the second pass.
		_, err := node.Start(founder, slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, "ROLLCALL_ADMIN_PASSWORD: a password must have at least 8 characters")
	}
}
