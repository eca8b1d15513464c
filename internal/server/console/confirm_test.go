package console_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestEveryConfirmationSendsBackWhatItRestsOn(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	params, admin := s.furnish(), s.login(auth.FirstAdmin)
	asked := 0
	for _, route := range routes() {
		// The first two rest on nothing that is stored, and a key's ID names one that never changes.
		if route.Method != http.MethodGet || slices.Contains([]string{"/cluster/rebalance", "/cluster/freeze", "/key/revoke"}, route.Path) {
			continue
		}
		if page := admin.get(target(route, params)).body; strings.Contains(page, `class="card stack confirm"`) {
			asked++
			assert.Regexp(t, `type="hidden" name="(plan|version|basis)" value="\w+"`, page, route.Path)
		}
	}
	assert.GreaterOrEqual(t, asked, 20)
}

func TestAConfirmationWithoutAPlanAsksAgainIfItsBasisHasMoved(t *testing.T) {
	t.Parallel()
	s := start(t, "observe")
	v := s.login(auth.FirstAdmin)
	s.put(settings, "a: 1")
	s.put(settings, "a: 2")
	s.register(catalog.ServiceKey{Name: "cart"}, "127.0.0.2")
	s.register(catalog.ServiceKey{Name: "cart"}, "127.0.0.3")
	v.do("/services/new", form("service", "db"))
	s.addUser("shop", "dev:*:*", auth.Read)
	const instance = "?service=cart&ip=127.0.0.2&port=1"
	for _, step := range []struct {
		path, shows string
		meanwhile   func()
	}{
		{"/instance/disable" + instance, "No other instance serves", func() { v.do("/instance/disable?service=cart&ip=127.0.0.3&port=1", nil) }},
		{"/instance/undo" + instance, "weight=7", func() { v.do("/instance"+instance, form("weight", "7")) }},
		{"/service/delete?service=db", "db", func() { v.do("/service/settings?service=db", form("threshold", "0.5")) }},
		{"/user/unbind?user=shop&role=shop", "prod:*:*", func() { v.do("/role/grant?role=shop", form("ns", "prod", "right", "r")) }},
		{"/role/revoke?role=shop&resource=dev:*:*&right=r", "<code>shop</code>", func() { v.do("/user/bind?user=shop", form("role", "shop")) }},
		{"/observed/enforce?ns=public", "cart-app", func() { s.readWithoutRight(settings) }},
	} {
		opened := v.hidden(step.path, "basis")
		step.meanwhile()
		again := v.post(step.path, form("basis", opened))
		assert.Contains(t, again.body, `id="moved"`, step.path)
		assert.Contains(t, again.body, step.shows, step.path)
		v.do(step.path, form("basis", v.hidden(step.path, "basis")))
	}
}

// readWithoutRight reads a config as the user shop, whom only observe mode lets through.
func (s *site) readWithoutRight(key config.Key) {
	caller := auth.Caller{Client: auth.Client{App: "cart-app"}, Credentials: auth.Credentials{Username: "shop", Password: password}}
	_, err := ops.FetchConfig.Do(s.t.Context(), s.Ops(), caller, ops.ConfigFetch{Key: key})
	require.NoError(s.t, err)
}
