package console_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/push"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
)

var cart = catalog.ServiceKey{Namespace: "public", Group: "DEFAULT_GROUP", Name: "cart"}

const cartInstance = "?service=cart&ip=127.0.0.2&port=1"

// registerCart registers two persistent instances of cart, whose ports refuse.
func (s *site) registerCart(healthy bool) {
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.SetSwitch, s.admin, naming.SwitchChange{Switch: naming.SwitchChecks, Value: "false"}))
	for _, ip := range []string{"127.0.0.2", "127.0.0.3"} {
		instance := catalog.Instance{Place: catalog.Place{Addr: catalog.Addr{IP: ip, Port: 1}}, Weight: 1, Healthy: healthy, Enabled: true}
		require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.Register, s.admin, ops.ServiceInstance{ServiceKey: cart, Instance: instance}))
	}
}

func TestADrainIsNotGreenWhileAFrameworkMayKeepTheInstance(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	s.registerCart(true)
	conn, err := nacostest.Dial(t.Context(), s.GRPCAddress(), nacostest.Options{Agent: "Nacos-Java-Client:v3.0.3"})
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	_, err = conn.Subscribe(t.Context(), "cart")
	require.NoError(t, err)
	v := s.stranger()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Contains(t, v.get("/service?service=cart").body, `<span class="badge good">Up to date`)
	}, time.Minute, 10*time.Millisecond)

	v.do("/instance/drain"+cartInstance, form("lasts", "0s"))
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		page := v.get("/instance" + cartInstance).body
		assert.Contains(t, page, "Do not stop it yet")
		assert.Contains(t, page, "Spring Cloud may keep the old one for 35s")
		assert.Contains(t, v.with("Accept-Language", "zh").get("/instance"+cartInstance).body, "将旧列表缓存 35 秒")
	}, 30*time.Second, 10*time.Millisecond)
}

func TestADrainIsNotGreenOnceAFrozenSubscriberIsDropped(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	s.registerCart(true)
	caller := auth.Caller{Client: auth.Client{ConnID: "frozen", IP: "127.0.0.8", Agent: "Rollcall-Go-Client:v1"}}
	session := s.Ops().OpenSession(caller.Client, push.Waiting(t.Context(), func(ctx context.Context, _ naming.List) error {
		<-ctx.Done()
		return ctx.Err()
	}))
	_, err := ops.Subscribe.Do(t.Context(), s.Ops(), caller, ops.SessionQuery{ServiceKey: cart, Session: session})
	require.NoError(t, err)
	v := s.stranger()
	v.do("/instance/drain"+cartInstance, form("lasts", "0s"))
	session.Close(eviction.Mute)
	page := v.get("/instance" + cartInstance).body
	assert.NotContains(t, page, "It can be stopped")
	assert.Contains(t, page, "so what it calls is unknown")

	// The node then knows neither whom it had nor, but for its timeline, whom it had lost.
	s.Restart()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		page := s.stranger().get("/instance" + cartInstance).body
		assert.Contains(t, page, "so what it calls is unknown")
		assert.Contains(t, page, "some may not be back yet")
	}, 30*time.Second, 10*time.Millisecond)
}

func TestEveryPageOfAServiceSaysWhatItsProtectThresholdDoes(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	s.registerCart(false)
	v := s.stranger()
	assert.Contains(t, v.get("/service?service=cart").body, "Callers are given 0 as healthy")

	require.NoError(t, nodetest.Change(t, s.Node, ops.UpdateService, s.admin, ops.ServiceSettings{ServiceKey: cart, Values: naming.ServiceValues{ProtectThreshold: 0.5}}))
	for _, page := range []string{"/service?service=cart", "/explain?service=cart", "/instance" + cartInstance} {
		assert.Contains(t, v.get(page).body, "given all 2 instances as healthy, although 2 of them are not", page)
		assert.Contains(t, v.with("Accept-Language", "zh").get(page).body, "保护阈值 0.5", page)
	}
	for _, page := range []string{"/", "/services"} {
		assert.Contains(t, v.get(page).body, "Protected: all given as healthy", page)
	}
}

func TestExplainShowsAFindingWithItsSubjects(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	s.register(cart, "127.0.0.2")
	v := s.stranger()
	v.do("/instance/disable?service=cart&ip=127.0.0.2&port=1", nil)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Regexp(t, `(?s)<article class="note info" data-key="operator">.*<p class="pairs"><code>[^<]*127\.0\.0\.2`, v.get("/explain?service=cart").body)
	}, 10*time.Second, 10*time.Millisecond)
}
