package node_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const (
	adminPassword = "admin-hush"
	// The payment team's config and instance, which nobody else may see.
	paymentContent = "card-key: content-hush"
	paymentIP      = "127.44.44.44"
)

var admin = auth.Caller{Credentials: auth.Credentials{Username: auth.FirstAdmin, Password: adminPassword}}

func withAuth(mode string) func(*node.Settings) {
	return func(s *node.Settings) { s.Auth, s.AdminPassword = mode, adminPassword }
}

// A visitor calls one node with a token, or without.
type visitor struct {
	t     testing.TB
	node  *nodetest.Node
	token string
}

func logIn(t testing.TB, n *nodetest.Node, caller auth.Caller) visitor {
	t.Helper()
	session, err := ops.Login.Do(t.Context(), n.Ops(), auth.Caller{}, ops.Body(ops.LoginRequest{Username: caller.Username, Password: caller.Password}))
	require.NoError(t, err)
	return visitor{t, n, session.Token}
}

// write repeats a write that an election cut short, which may have been applied.
func write(t testing.TB, do func() error) {
	t.Helper()
	err := do()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if fault.KindOf(err) != fault.Unavailable && wire.ErrorCode(err) != wire.CodeFailed {
			break
		}
		if err = do(); fault.KindOf(err) == fault.Exists || fault.KindOf(err) == fault.NotFound {
			return
		}
	}
	require.NoError(t, err)
}

// addUser makes a user with a role of the same name, and logs in.
func addUser(t testing.TB, n *nodetest.Node, name, resource string, action auth.Action) visitor {
	t.Helper()
	password := name + "-hush"
	write(t, func() error {
		return nodetest.Change(t, n, ops.CreateUser, admin, ops.Body(ops.NewUser{Name: name, Password: password}))
	})
	write(t, func() error {
		return nodetest.Change(t, n, ops.GiveRole, admin, ops.RoleMember{Role: name, User: name})
	})
	write(t, func() error {
		return nodetest.Change(t, n, ops.Grant, admin, ops.RolePermission{Role: name, Resource: resource, Action: action})
	})
	return logIn(t, n, auth.Caller{Credentials: auth.Credentials{Username: name, Password: password}})
}

// addPayments publishes, listens to, registers and subscribes to "payment" in
// group PAY, and returns the connection that does.
func addPayments(t testing.TB, n *nodetest.Node) *nacostest.Conn {
	t.Helper()
	c := logIn(t, n, admin).dial(nacostest.Options{Group: "PAY"})
	write(t, func() error { return c.Publish(t.Context(), "payment", "old-"+paymentContent) })
	write(t, func() error { return c.Publish(t.Context(), "payment", paymentContent) })
	_, err := c.Listen(t.Context(), "payment", "")
	require.NoError(t, err)
	require.NoError(t, c.Register(t.Context(), "payment", wire.NewInstance(paymentIP, 8080)))
	_, err = c.Subscribe(t.Context(), "payment")
	require.NoError(t, err)
	return c
}

func (v visitor) dial(opts nacostest.Options) *nacostest.Conn {
	v.t.Helper()
	if v.token != "" {
		opts.Headers = map[string]string{"accessToken": v.token}
	}
	c, err := nacostest.Dial(v.t.Context(), v.node.GRPCAddress(), opts)
	require.NoError(v.t, err)
	v.t.Cleanup(c.Close)
	return c
}

// ask makes a request such as "GET /metrics", with headers as names and values.
// Of a stream it returns the beginning.
func (v visitor) ask(line, body string, headers ...string) (status int, answer string) {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.t.Context(), time.Minute)
	defer cancel()
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, v.node.URL()+target, strings.NewReader(body))
	require.NoError(v.t, err)
	if v.token != "" {
		request.Header.Set("Authorization", "Bearer "+v.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(v.t, err, line)
	defer response.Body.Close()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		time.AfterFunc(100*time.Millisecond, cancel)
	}
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}
