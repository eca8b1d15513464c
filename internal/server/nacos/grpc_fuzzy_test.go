package nacos_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/push/fuzzy"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

var administrator = auth.Caller{Credentials: auth.Credentials{Username: "nacos", Password: "admin-secret"}}

func loginAs(user, password string) map[string]string {
	return map[string]string{"username": user, "password": password}
}

// watcher connects a client, and returns a function that requires its next push.
func (s server) watcher(headers map[string]string) (*nacostest.Conn, func(pushType, holding string)) {
	pushes := make(chan [2]string, 100)
	c := s.dial(nacostest.Options{Headers: headers, OnPush: func(p *wire.Payload) bool {
		if p.Type != wire.TypeClientDetection {
			pushes <- [2]string{p.Type, string(p.Body)}
		}
		return true
	}})
	return c, func(pushType, holding string) {
		s.t.Helper()
		push := receive(s.t, pushes)
		require.Equal(s.t, pushType, push[0], push[1])
		requireHas(s.t, holding, push[1])
	}
}

func startWatch(pattern string, known ...string) wire.FuzzyWatchRequest {
	return wire.FuzzyWatchRequest{GroupKeyPattern: pattern, WatchType: "WATCH", ReceivedGroupKeys: known, Initializing: known == nil}
}

func TestFuzzyWatchOfServicesOnTheWire(t *testing.T) {
	s := start(t)
	c, next := s.watcher(nil)
	require.True(t, c.Abilities["fuzzyWatch"])
	s.ok("POST /v1/ns/service?serviceName=cart-a")
	s.ok("POST /v1/ns/service?serviceName=cart-b")
	s.ok("POST /v1/ns/service?serviceName=cart-c&namespaceId=other")

	watch := startWatch("public>>*>>cart*", "public@@DEFAULT_GROUP@@cart-a", "public@@G@@cart-old")
	require.NoError(t, c.Call(t.Context(), wire.TypeNamingFuzzyWatch, watch, nil))
	next(wire.TypeNamingFuzzySync, `{"groupKeyPattern":"public>>*>>cart*","syncType":"FUZZY_WATCH_DIFF_SYNC_NOTIFY","currentBatch":1,"totalBatch":1,
		"contexts":[{"serviceKey":"public@@DEFAULT_GROUP@@cart-b","changedType":"ADD_SERVICE"}]}`)
	next(wire.TypeNamingFuzzyChange, `{"serviceKey":"public@@G@@cart-old","changedType":"DELETE_SERVICE","syncType":"FUZZY_WATCH_RESOURCE_CHANGED"}`)
	s.ok("POST /v1/ns/service?serviceName=cart-d")
	next(wire.TypeNamingFuzzyChange, `{"serviceKey":"public@@DEFAULT_GROUP@@cart-d","changedType":"ADD_SERVICE"}`)

	for _, bad := range []wire.FuzzyWatchRequest{startWatch("cart*"), startWatch("public>>>>a"), {GroupKeyPattern: "a>>b>>c"}} {
		require.Equal(t, wire.CodeBadParameter, wire.ErrorCode(c.Call(t.Context(), wire.TypeNamingFuzzyWatch, bad, nil)))
	}
	for i := 1; i < fuzzy.MaxPatterns; i++ {
		require.NoError(t, c.Call(t.Context(), wire.TypeNamingFuzzyWatch, startWatch(fmt.Sprint("public>>G>>", i)), nil))
	}
	oneMore := startWatch("public>>G>>more")
	require.Equal(t, wire.CodeTooManyPatterns, wire.ErrorCode(c.Call(t.Context(), wire.TypeNamingFuzzyWatch, oneMore, nil)))
	watch.WatchType = "CANCEL_WATCH"
	require.NoError(t, c.Call(t.Context(), wire.TypeNamingFuzzyWatch, watch, nil))
	require.NoError(t, c.Call(t.Context(), wire.TypeNamingFuzzyWatch, oneMore, nil))
}

func TestFuzzyWatchShowsOnlyWhatTheUserMayRead(t *testing.T) {
	s, ctx := start(t, authOn), t.Context()
	require.NoError(t, nodetest.Change(t, s.Node, ops.CreateUser, administrator, ops.Body(ops.NewUser{Name: "cart", Password: "cart-secret"})))
	require.NoError(t, nodetest.Change(t, s.Node, ops.GiveRole, administrator, ops.RoleMember{Role: "carters", User: "cart"}))
	require.NoError(t, nodetest.Change(t, s.Node, ops.Grant, administrator, ops.RolePermission{Role: "carters", Resource: "public:*:config/cart*", Action: "r"}))
	admin := s.dial(nacostest.Options{Headers: loginAs("nacos", "admin-secret")})
	require.NoError(t, admin.Publish(ctx, "cart.yaml", "a"))
	require.NoError(t, admin.Publish(ctx, "payment.yaml", "a"))

	everything := startWatch("public>>*>>*")
	require.Equal(t, wire.CodeForbidden, wire.ErrorCode(s.dial(nacostest.Options{}).Call(ctx, wire.TypeConfigFuzzyWatch, everything, nil)))
	c, next := s.watcher(loginAs("cart", "cart-secret"))
	require.NoError(t, c.Call(ctx, wire.TypeConfigFuzzyWatch, everything, nil))
	next(wire.TypeConfigFuzzySync, `{"syncType":"FUZZY_WATCH_INIT_NOTIFY","contexts":[{"groupKey":"cart.yaml+DEFAULT_GROUP+public","changedType":"ADD_CONFIG"}]}`)
	next(wire.TypeConfigFuzzySync, `{"syncType":"FINISH_FUZZY_WATCH_INIT_NOTIFY","groupKeyPattern":"public>>*>>*"}`)

	require.NoError(t, admin.Publish(ctx, "payment-keys.yaml", "a"))
	require.NoError(t, admin.Remove(ctx, "payment.yaml"))
	require.NoError(t, admin.Remove(ctx, "cart.yaml"))
	next(wire.TypeConfigFuzzyChange, `{"groupKey":"cart.yaml+DEFAULT_GROUP+public","changeType":"DELETE_CONFIG"}`)
}

func lockRequest(operation string) wire.LockOperationRequest {
	forever := int64(1) << 62
	return wire.LockOperationRequest{Operation: operation, Lock: wire.LockInstance{Key: "job", LockType: "NACOS_LOCK", ExpiredTime: &forever}}
}

func TestLockNeedsALoginAndOutlivesARestart(t *testing.T) {
	s := start(t, authOn)
	operate := func(operation string) bool {
		var response wire.LockOperationResponse
		c := s.dial(nacostest.Options{Headers: loginAs("nacos", "admin-secret")})
		require.True(t, c.Abilities["lock"])
		require.NoError(t, c.Call(t.Context(), wire.TypeLockOperation, lockRequest(operation), &response))
		return response.Result
	}
	require.True(t, operate("ACQUIRE"))
	err := s.dial(nacostest.Options{}).Call(t.Context(), wire.TypeLockOperation, lockRequest("RELEASE"), nil)
	require.Equal(t, wire.CodeForbidden, wire.ErrorCode(err))
	s.Restart()
	require.False(t, operate("ACQUIRE"))
	require.True(t, operate("RELEASE"))
	require.False(t, operate("RELEASE"))
}

func TestObserveModeReportsLocksAndWatchesWithoutALogin(t *testing.T) {
	s := start(t, authOn, func(s *node.Settings) { s.Auth = "observe" })
	c := s.dial(nacostest.Options{})
	require.NoError(t, c.Call(t.Context(), wire.TypeLockOperation, lockRequest("ACQUIRE"), nil))
	require.NoError(t, c.Call(t.Context(), wire.TypeConfigFuzzyWatch, startWatch("public>>*>>cart*"), nil))
	report, err := ops.ReportAccess.Do(t.Context(), s.Ops(), administrator, ops.ReportQuery{})
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"job", "cart*"}, nacos.Each(report.Observations, func(o auth.Observation) string { return o.Name }))
}
