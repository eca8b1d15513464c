package node_test

import (
	"crypto/tls"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/certs"
	"github.com/rollcall-registry/rollcall/internal/base/certs/certstest"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
)

func TestAutoIsOpenOnlyToThisMachine(t *testing.T) {
	t.Parallel()
	const list = "GET /nacos/v1/ns/instance/list?serviceName=cart"
	n := nodetest.Start(t)
	v := visitor{t: t, node: n}
	status, _ := v.ask(list, "")
	require.Equal(t, http.StatusOK, status)
	for _, header := range [][]string{{"Origin", "https://site.example"}, {"X-Forwarded-For", "127.0.0.7"}} {
		status, answer := v.ask(list, "", header...)
		require.Equal(t, http.StatusForbidden, status)
		require.Contains(t, answer, "--auth on")
	}

	n.Settings.Auth = "off"
	n.Restart()
	http.DefaultClient.CloseIdleConnections()
	status, _ = v.ask(list, "", "X-Forwarded-For", "127.0.0.7")
	require.Equal(t, http.StatusOK, status)

	n.Settings.Auth, n.Settings.GRPCListen = "auto", ":0"
	n.Restart()
	status, answer := v.ask(list, "")
	require.Equal(t, http.StatusForbidden, status)
	require.Contains(t, answer, "user not found!")
}

func TestMetricsCanBeMadePublic(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"), func(s *node.Settings) { s.PublicMetrics = true })
	addPayments(t, n)
	status, answer := visitor{t: t, node: n}.ask("GET /metrics", "")
	require.Equal(t, http.StatusOK, status)
	require.NotContains(t, answer, "payment")
}

func TestNoSecretIsLoggedAndTheDataIsPrivate(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t)
	require.NoError(t, n.Stop())
	n.Settings.Auth, n.Settings.DataDir = "on", filepath.Join(t.TempDir(), "data")
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	n.Node, err = node.Start(n.Settings, slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	require.NoError(t, err)
	defer n.Stop() //nolint:errcheck // It is checked below.
	require.NoError(t, n.AwaitReady(t.Context()))

	passwordFile := filepath.Join(n.Settings.DataDir, auth.PasswordFile)
	logged := func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
	require.Eventually(t, func() bool { return strings.Contains(logged(), passwordFile) }, time.Minute, 10*time.Millisecond)
	text, err := os.ReadFile(passwordFile)
	require.NoError(t, err)
	generated := auth.Caller{Credentials: auth.Credentials{Username: auth.FirstAdmin, Password: strings.TrimSpace(string(text))}}
	require.NoError(t, nodetest.Change(t, n, ops.SetPassword, generated, ops.PasswordChange{User: auth.FirstAdmin, Body: ops.NewPassword{Password: adminPassword}}))
	addPayments(t, n)
	// The walk publishes, imports and restores, rightly and wrongly.
	writer := addUser(t, n, "writer", "*", auth.ReadWrite)
	for _, p := range allProbes(t, n) {
		p.line, p.body = strings.ReplaceAll(p.line, "overwritten", "hush"), strings.ReplaceAll(p.body, "overwritten", "{hush")
		p.send(writer)
	}
	writer.ask("POST /nacos/v1/auth/login?username=typed-hush&password=wrong-hush", "")
	require.NoError(t, n.Stop())

	require.NotRegexp(t, `hush|\$2a\$|`+generated.Password+"|"+writer.token, logged())
	require.NoError(t, filepath.Walk(n.Settings.DataDir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		require.Zero(t, info.Mode()&0o077, path)
		stored, _ := os.ReadFile(path)
		require.NotRegexp(t, "admin-hush|writer-hush|wrong-hush", string(stored), path)
		return nil
	}))
}

func TestGRPCFollowsARenewedCertificateAndDemandsTheClients(t *testing.T) {
	t.Parallel()
	ca := certstest.NewAuthority(t)
	var own, renewed certs.Files
	n := nodetest.Start(t, func(s *node.Settings) {
		ip, _, _ := strings.Cut(s.Listen, ":")
		own, renewed = ca.Issue("first", ip), ca.Issue("second", ip)
		s.TLSCert, s.TLSKey, s.TLSClientCA = own.Cert, own.Key, ca.File
	})
	config, err := certs.Client(ca.Issue("cart", "127.0.0.1"))
	require.NoError(t, err)
	early := visitor{t: t, node: n}.dial(nacostest.Options{TLS: config})
	for _, refused := range []*tls.Config{nil, {RootCAs: config.RootCAs}} {
		_, err := nacostest.Dial(t.Context(), n.GRPCAddress(), nacostest.Options{TLS: refused})
		require.Error(t, err)
	}

	require.NoError(t, os.Rename(renewed.Cert, own.Cert))
	require.NoError(t, os.Rename(renewed.Key, own.Key))
	for address, protocol := range map[string]string{n.GRPCAddress(): "h2", n.HTTPAddress(): "http/1.1"} {
		config := config.Clone()
		config.NextProtos = []string{protocol}
		require.Eventually(t, func() bool {
			conn, err := tls.Dial("tcp", address, config)
			if err != nil {
				return false
			}
			defer conn.Close()
			return conn.ConnectionState().PeerCertificates[0].Subject.CommonName == "second"
		}, time.Minute, 100*time.Millisecond)
	}
	require.NoError(t, early.Publish(t.Context(), "cart.yaml", "still connected"))
}
