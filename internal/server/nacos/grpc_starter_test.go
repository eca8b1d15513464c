package nacos_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func TestHeadersNameAConnection(t *testing.T) {
	s := start(t)
	for labels, want := range map[string]map[string]string{
		"zone=a&team=x+%26+y&bad=%zz":     {"zone": "sdk", "team": "x & y"},
		"a=" + strings.Repeat("b", 9<<10): {"zone": "sdk"},
	} {
		c := s.dial(nacostest.Options{
			Labels:  map[string]string{"AppName": "unknown", "app_zone": "sdk"},
			Headers: map[string]string{"rollcall-app": "%E8%AE%A2%E5%8D%95", "rollcall-labels": labels},
		})
		raw(t, c, wire.TypeSubscribeService, `{"serviceName":"orders","subscribe":true}`)

		client, err := ops.GetClient.Do(t.Context(), s.Ops(), auth.Caller{}, c.ID)
		require.NoError(t, err)
		require.Equal(t, "订单", client.Subscriptions[0].Client.App)
		require.Equal(t, want, client.Subscriptions[0].Client.Labels)
	}
}

func TestAConfirmationIsBounded(t *testing.T) {
	c := start(t).dial(nacostest.Options{})
	for calls, taken := range map[int]bool{0: true, 1001: false, 20_000: false} {
		request, err := json.Marshal(map[string]any{"serviceName": "orders", "calling": make([]struct{}, calls)})
		require.NoError(t, err)
		_, body := raw(t, c, "RollcallConfirmRequest", string(request))
		require.Equal(t, taken, strings.Contains(body, `"success":true`), "%d calls: %s", calls, body)
	}
}
