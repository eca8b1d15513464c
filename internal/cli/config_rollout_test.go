package cli_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
)

// cartListener listens to the config "cart", and fetches only when told to.
type cartListener struct {
	t    *testing.T
	node *nodetest.Node
	conn *nacostest.Conn
	ip   string
	md5  string
}

func listenToCart(t *testing.T, n *nodetest.Node, ip, zone string) *cartListener {
	t.Helper()
	conn, err := nacostest.Dial(t.Context(), n.GRPCAddress(), nacostest.Options{
		ClientIP: ip, Labels: map[string]string{"AppName": "shop", "taskId": "0", "app_zone": zone},
	})
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	l := &cartListener{t: t, node: n, conn: conn, ip: ip}
	l.fetch()
	return l
}

func (l *cartListener) fetch() string {
	l.t.Helper()
	answer, err := l.conn.Get(l.t.Context(), "cart")
	require.NoError(l.t, err)
	l.md5 = config.MD5([]byte(answer.Content))
	_, err = l.conn.Listen(l.t.Context(), "cart", l.md5)
	require.NoError(l.t, err)
	return answer.Content
}

func (l *cartListener) report(outcome, why string) {
	l.t.Helper()
	body, err := json.Marshal(map[string]any{
		"ip": l.ip, "app": "shop", "labels": map[string]string{"zone": "a"}, "md5": l.md5, "outcome": outcome, "error": why,
	})
	require.NoError(l.t, err)
	response, err := http.Post(l.node.URL()+"/api/v1/config/report?dataId=cart", "application/json", bytes.NewReader(body))
	require.NoError(l.t, err)
	defer response.Body.Close()
	require.Equal(l.t, http.StatusNoContent, response.StatusCode)
}

func TestConfigStatusFollowsValidInvalidValid(t *testing.T) {
	n := nodetest.Start(t)
	mustPutConfig(t, n, "cart", "limit=10")
	requireRefusal(t, against(t, n, "config", "status", "cart", "--wait", "0s"), "nobody listens")

	app := listenToCart(t, n, "127.0.0.7", "a")
	require.Regexp(t, `127.0.0.7 shop zone=a +HOLDS\(1\)`, succeed(t, n, "config", "status", "cart"))
	requireRefusal(t, against(t, n, "config", "status", "cart", "--wait", "1ms", "--applied"), "1 of 1 listener")
	app.report("applied", "")
	require.Contains(t, succeed(t, n, "config", "status", "cart"), "APPLIED(1)")

	mustPutConfig(t, n, "cart", "limit=bad")
	behind := against(t, n, "config", "status", "cart", "--wait", "1ms")
	requireRefusal(t, behind, "1 of 1 listener")
	require.Regexp(t, `127.0.0.7 .*last held 1`, behind.out)
	app.fetch()
	app.report("rejected", "not a number\x1b[2J")
	rejected := against(t, n, "config", "status", "cart", "--wait", "1h")
	require.Equal(t, 1, rejected.code)
	require.Regexp(t, `REJECTED\(2\) still 1 .*not a number\\x1b`, rejected.out)

	mustPutConfig(t, n, "cart", "limit=20")
	app.fetch()
	app.report("applied", "")
	require.Contains(t, succeed(t, n, "config", "status", "cart"), "APPLIED(3)")
	require.Equal(t, "cart is at version 3: 1 listener, 1 applied\n", succeed(t, n, "config", "status", "cart", "--wait", "1m", "--applied"))
}

func TestConfigIsStagedWidenedAndPromoted(t *testing.T) {
	n := nodetest.Start(t)
	mustPutConfig(t, n, "cart", "old")
	a, b := listenToCart(t, n, "127.0.0.7", "a"), listenToCart(t, n, "127.0.0.8", "b")
	served := func() string { return a.fetch() + " " + b.fetch() }

	for _, flags := range [][]string{{"--percent", "0"}, {"--to-ip", ""}, {"--to-ip", "pod-7"}, {"--to-label", ""}, {"--steps", ""}, {"--percent", ""}, {"--soak", "1s"}, {"--steps", "50,5"}} {
		require.NotZero(t, putConfig(t, n, "cart", "new", flags...).code, "%v", flags)
	}
	require.Contains(t, mustPutConfig(t, n, "cart", "new", "--to-label", "zone=b", "--dry-run"), "1 of 2 listeners match\n  127.0.0.8 shop zone=b\n")
	require.Equal(t, "old old", served())

	mustPutConfig(t, n, "cart", "new", "--to-label", "zone=b")
	require.Equal(t, "old new", served())
	requireRefusal(t, putConfig(t, n, "cart", "other"), "promote or abort")
	require.Contains(t, succeed(t, n, "config", "rollout", "show", "cart"), "waiting    127.0.0.8 shop zone=b")
	succeed(t, n, "config", "rollout", "widen", "cart", "--to-ip", "127.0.0.0/24")
	require.Equal(t, "new new", served())
	succeed(t, n, "config", "rollout", "abort", "cart")
	require.Equal(t, "old old", served())
	requireRefusal(t, against(t, n, "config", "rollout", "promote", "cart"), "was aborted already")
	requireRefusal(t, against(t, n, "config", "rollout", "show", "cart", "--wait", "1m"), "not promoted")

	succeed(t, n, "config", "restore", "cart", "2", "--to-ip", "127.0.0.7")
	require.Equal(t, "new old", served())
	succeed(t, n, "config", "rollout", "promote", "cart")
	require.Equal(t, "new new", served())
	succeed(t, n, "config", "rollout", "show", "cart", "--wait", "1m")
}
