package node_test

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/api"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/httpapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

var allRules = []ops.Access{ops.Public, ops.Filtered, ops.Read, ops.Write, ops.Admin}

func errorCode(t *testing.T, c *nacostest.Conn, requestType string) (code int, answer string) {
	payload, err := c.Raw(t.Context(), requestType, everyField(requestType))
	require.NoError(t, err)
	var response wire.Response
	require.NoError(t, wire.Unmarshal(payload.Body, &response))
	return response.ErrorCode, string(payload.Body)
}

func TestEveryRouteHasARuleAndRefusesStrangers(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	addPayments(t, n)
	// What has made a caller a server in some version of Nacos.
	posing := []string{"User-Agent", "Nacos-Server", "serverIdentity", "security", "X-Forwarded-For", "127.0.0.1"}
	for _, stranger := range []visitor{{t, n, ""}, {t, n, "AUTH_DISABLED"}, {t, n, "a.b.c"}} {
		for _, p := range allProbes(t, n) {
			assert.Contains(t, allRules, p.rule, "%s declares no rule", p.route)
			status, answer := p.send(stranger, posing...)
			if p.rule == ops.Public {
				assert.NotRegexp(t, "payment|hush|"+paymentIP, answer, p.route)
			} else if status != http.StatusTooManyRequests || !strings.Contains(p.line, "password=") { // That is a failed login.
				assert.Equal(t, p.refusal, status, "%s: %s", p.route, answer)
			}
		}
		c := stranger.dial(nacostest.Options{Agent: "Nacos-Server", Labels: map[string]string{"source": "cluster"}})
		for _, route := range grpcapi.Routes() {
			assert.Contains(t, allRules, route.Access, "%s declares no rule", route.Type)
			if code, answer := errorCode(t, c, route.Type); route.Access != ops.Public {
				assert.Equal(t, wire.CodeForbidden, code, "%s: %s", route.Type, answer)
			}
		}
	}
}

// A protocol without a table of routes must at least keep its entrance shut.
func TestNothingElseIsMountedForStrangers(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	walked := append(nacos.Each(httpapi.Roots(), func(root string) string { return "/nacos" + root }), api.Prefix+"/")
	for _, mount := range n.Mounts() {
		if slices.Contains(walked, mount) {
			continue
		}
		method, path, _ := strings.Cut(mount, "/")
		status, answer := visitor{t: t, node: n}.ask(cmp.Or(method, "GET ")+fillPath("/"+strings.TrimSuffix(path, "{$}")), "")
		if !strings.Contains(answer, `type="password"`) { // A login page is what a stranger should get.
			assert.Contains(t, []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, status, mount)
		}
	}
}

func TestEveryRouteKeepsItsRule(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	payments := addPayments(t, n)
	for _, c := range []struct {
		who     visitor
		refused []ops.Access
	}{
		{addUser(t, n, "cart", "public:CART:*", auth.ReadWrite), []ops.Access{ops.Read, ops.Write, ops.Admin}},
		{addUser(t, n, "reader", "*", auth.Read), []ops.Access{ops.Write, ops.Admin}},
		{addUser(t, n, "writer", "*", auth.ReadWrite), []ops.Access{ops.Admin}},
	} {
		probes := slices.DeleteFunc(allProbes(t, n), func(p probe) bool { return !slices.Contains(c.refused, p.rule) })
		for _, p := range probes {
			status, answer := p.send(c.who)
			assert.Equal(t, http.StatusForbidden, status, "%s: %s", p.route, answer)
		}
		conn := c.who.dial(nacostest.Options{})
		for _, route := range grpcapi.Routes() {
			if slices.Contains(c.refused, route.Access) {
				code, answer := errorCode(t, conn, route.Type)
				assert.Equal(t, wire.CodeForbidden, code, "%s: %s", route.Type, answer)
			}
		}
	}
	config, err := payments.Get(t.Context(), "payment")
	require.NoError(t, err)
	require.Equal(t, paymentContent, config.Content)
}

func TestObserveModeOpensNoAdministration(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("observe"))
	addPayments(t, n)
	for _, p := range allProbes(t, n) {
		if p.rule != ops.Public && (p.rule == ops.Admin || !p.forApplications) {
			status, answer := p.send(visitor{t, n, "AUTH_DISABLED"})
			assert.Equal(t, p.refusal, status, "%s: %s", p.route, answer)
		}
	}
}

func TestALockTakesTheRightToItsKey(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	for _, c := range []struct {
		user, resource string
		action         auth.Action
		code           int
	}{
		{"shop", "shop:*:*", auth.ReadWrite, wire.CodeForbidden},
		{"reader", "*", auth.Read, wire.CodeForbidden},
		{"cart", "public:*:lock/cart-*", auth.Write, wire.CodeForbidden},
		{"payer", "public:*:lock/pay*", auth.Write, 0},
		{"public", "public:*:*", auth.Write, 0},
	} {
		conn := addUser(t, n, c.user, c.resource, c.action).dial(nacostest.Options{})
		code, answer := errorCode(t, conn, "LockOperationRequest")
		assert.Equal(t, c.code, code, "%s: %s", c.user, answer)
	}
	err := nodetest.Change(t, n, ops.Grant, admin, ops.RolePermission{Role: "shop", Resource: "!prod:*:*", Action: auth.Read})
	require.ErrorContains(t, err, "a permission only allows")
}

func TestOddSpellingsOfAPathOpenNothing(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, withAuth("on"))
	addPayments(t, n)
	for _, path := range []string{"/nacos/v1/cs/configs", "/nacos/v1/auth/users", "/nacos/v3/admin/cs/config", "/api/v1/users", "/metrics"} {
		at := strings.LastIndex(path, "/")
		for _, odd := range []string{
			path + "/", path + ";x.css", path + "/x.css", path + "%2F", strings.ToUpper(path),
			path[:at] + "/" + path[at:], path[:at] + "/." + path[at:], "/nacos/v1/auth/login/../../../.." + path,
		} {
			status, answer := visitor{t: t, node: n}.ask("GET "+odd+"?dataId=payment&group=PAY&groupName=PAY", "")
			assert.Contains(t, []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, status, "%s: %.200s", odd, answer)
		}
	}
}
