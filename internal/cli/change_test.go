package cli_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
)

// A production is a node with the protected namespace prod. ann may write there, and both she and bob may approve.
type production struct {
	*testing.T
	node *nodetest.Node
	// hook is what the webhook has been sent.
	hook *output
}

func newProduction(t *testing.T) production {
	ownHome(t)
	p := production{T: t, hook: new(output)}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(p.hook, r.Body) }))
	t.Cleanup(receiver.Close)
	p.node = nodetest.Start(t, withAuth("on"), func(s *node.Settings) { s.TimelineWebhook, s.PublicMetrics = receiver.URL, true })
	p.as("nacos", "admin-secret")
	for _, args := range [][]string{
		{"namespace", "create", "prod"},
		{"role", "grant", "writers", "prod:*:*", "rw"},
		{"role", "grant", "approvers", "prod:*:*", "r"}, {"role", "grant", "approvers", "prod:*:*", "approve"},
	} {
		succeed(t, p.node, args...)
	}
	for _, user := range []string{"ann", "bob"} {
		typed(t, p.node, "their-secret", "user", "create", user)
		succeed(t, p.node, "role", "give", "approvers", user)
	}
	succeed(t, p.node, "role", "give", "writers", "ann")
	require.Contains(t, succeed(t, p.node, "namespace", "protect", "prod", "--exempt", "dubbo=mapping"), "exempt: dubbo=mapping")
	return p
}

func (p production) as(user, password string) {
	p.Setenv("ROLLCALL_USERNAME", user)
	p.Setenv("ROLLCALL_PASSWORD", password)
}

func (p production) put(content string, args ...string) result {
	return rollcall(p.T, content, append([]string{"config", "put", "cart.yaml", "-n", "prod", "--server", p.node.URL()}, args...)...)
}

func (p production) refuses(words string, args ...string) {
	p.Helper()
	r := against(p.T, p.node, args...)
	require.Equal(p, 1, r.code, "%v: %s", args, r.out)
	require.Contains(p, r.err, words)
}

func (p production) metrics() string {
	response, err := http.Get(p.node.URL() + "/metrics")
	require.NoError(p, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(p, err)
	return string(text)
}

func TestARequestIsShownApprovedAndAnnounced(t *testing.T) {
	p := newProduction(t)
	n := p.node
	require.Contains(t, succeed(t, n, "namespace", "list"), "(protected; exempt: dubbo=mapping)")
	p.as("ann", "their-secret")
	const content = "limit: zebra\npassword: hunter2\n"
	require.Contains(t, p.put(content, "--dry-run").out, "another user's approval")
	require.Contains(t, p.put(content).err, "give a message")
	r := p.put(content, "-m", "a higher limit")
	require.Equal(t, result{3, "requested change 1\n", r.err}, r)
	require.Contains(t, r.err, "nothing has changed yet")
	require.JSONEq(t, `{"change":1,"state":"pending"}`, p.put(content, "-m", "a higher limit", "--json").out)
	p.refuses("another user must approve", "change", "approve", "1")
	p.refuses("is pending", "change", "show", "1", "--wait", "1ms")
	require.Contains(t, p.metrics(), "rollcall_changes_pending 1\n")

	n.Restart()
	p.as("bob", "their-secret")
	require.Regexp(t, `1 +pending .* ann +write +prod/DEFAULT_GROUP/cart.yaml +a higher limit`, succeed(t, n, "change", "list"))
	shown := succeed(t, n, "change", "show", "1")
	require.Contains(t, shown, "+limit: zebra\n+password: ******")
	require.Contains(t, shown, "rollcall change approve 1")
	require.Contains(t, succeed(t, n, "change", "approve", "1", "-m", "agreed"), "change 1: approved")
	require.Equal(t, content, succeed(t, n, "config", "get", "cart.yaml", "-n", "prod"))
	require.Contains(t, succeed(t, n, "change", "show", "1", "--wait", "1h"), "by bob")
	require.Empty(t, succeed(t, n, "change", "list"))

	p.as("ann", "their-secret")
	require.Equal(t, 3, p.put("limit: okapi\n", "-m", "urgent").code)
	require.Contains(t, p.metrics(), "rollcall_glass_last_broken_timestamp_seconds 0\n")
	require.Contains(t, succeed(t, n, "change", "approve", "2", "--break-glass", "the shop is down"), "change 2: forced")
	require.NotContains(t, p.metrics(), "rollcall_glass_last_broken_timestamp_seconds 0\n")
	p.hook.await(t, `"kind":"glass-broken","cause":"forced","detail":"change 2 by ann: the shop is down"`)
	require.Contains(t, p.hook.String(), `"kind":"change-request","cause":"requested"`)
	require.NotRegexp(t, "zebra|okapi|hunter2", p.hook.String())

	p.as("nacos", "admin-secret")
	eventually(t, func() bool {
		return regexp.MustCompile(`ann.*glass-broken|glass-broken.*ann`).MatchString(succeed(t, n, "audit"))
	})
}

func TestAKeyIsExemptOnlyInItsGroupsAndNeverApproves(t *testing.T) {
	p := newProduction(t)
	n := p.node
	var key struct{ Username, Password string }
	require.NoError(t, json.Unmarshal([]byte(succeed(t, n, "key", "create", "dubbo", "--role", "writers,approvers", "--json")), &key))
	p.as("ann", "their-secret")
	require.Equal(t, 3, p.put("a: 1", "-m", "by a person").code)

	p.as(key.Username, key.Password)
	for group, status := range map[string]int{"mapping": http.StatusOK, "SHOP": http.StatusForbidden} {
		response, err := http.PostForm(n.URL()+"/nacos/v1/cs/configs", url.Values{
			"tenant": {"prod"}, "group": {group}, "dataId": {"x"}, "content": {"x"}, "username": {key.Username}, "password": {key.Password},
		})
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, status, response.StatusCode, group)
	}
	require.Zero(t, p.put("a: 1", "-g", "mapping").code)
	require.Equal(t, 3, p.put("a: 2", "-m", "by a key").code)
	p.refuses(key.Username, "change", "approve", "1")
	p.refuses(key.Username, "change", "approve", "2", "--break-glass", "why not")

	p.as("nacos", "admin-secret")
	p.refuses("an API key that you created", "change", "approve", "2")
	p.as("bob", "their-secret")
	succeed(t, n, "change", "approve", "2")
	p.refuses("is void", "change", "approve", "1")
}

func TestARequestShowsASecretOnlyToThoseWhoMayReadIt(t *testing.T) {
	p := newProduction(t)
	n := p.node
	require.Equal(t, 3, p.put("word: zebra", "--secret", "-m", "a new secret").code)
	p.as("bob", "their-secret")
	require.NotContains(t, succeed(t, n, "change", "show", "1", "--show-secrets", "--json"), "zebra")
	p.refuses("nobody approves what they cannot see", "change", "approve", "1")
	p.as("nacos", "admin-secret")
	succeed(t, n, "role", "grant", "approvers", "prod:*:*", "secret")
	p.as("bob", "their-secret")
	require.Contains(t, succeed(t, n, "change", "show", "1", "--show-secrets"), "zebra")
	succeed(t, n, "change", "approve", "1")

	p.as("nacos", "admin-secret")
	require.Equal(t, 3, p.put("word: okapi", "-m", "it stays secret").code)
	succeed(t, n, "role", "revoke", "approvers", "prod:*:*", "secret")
	p.as("bob", "their-secret")
	require.Empty(t, succeed(t, n, "change", "list", "--all"))
	p.refuses("no change request 2", "change", "show", "2")
}

func TestWithoutLoginsAProtectionHoldsAndOnlyTheGlassGivesWay(t *testing.T) {
	p := newProduction(t)
	n := p.node
	n.Settings.Auth = "off"
	n.Restart()
	p.refuses("logins are off", "namespace", "protect", "public")
	require.Equal(t, 3, p.put("a: 1", "-m", "by nobody").code)
	p.refuses("without a login", "change", "approve", "1")
	succeed(t, n, "change", "approve", "1", "--break-glass", "there are no logins")
	p.refuses("cannot be deleted", "namespace", "delete", "prod", "--contents", "delete")
	succeed(t, n, "namespace", "unprotect", "prod", "--reason", "this is a laptop")
	require.Zero(t, p.put("a: 2").code)
}
