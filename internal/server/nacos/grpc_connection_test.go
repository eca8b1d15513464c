package nacos_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func TestHandshake(t *testing.T) {
	c := start(t).dial(nacostest.Options{})
	require.Regexp(t, `^\d{13}_127\.[\d.]+_\d+$`, c.ID)
	require.True(t, c.Abilities["supportPersistentInstanceByGrpc"], "an empty ability table must be answered")
	require.False(t, c.Abilities["mcp"])

	kind, body := raw(t, c, wire.TypeHealthCheck, `{"module":"internal","headers":{}}`)
	require.Equal(t, "HealthCheckResponse", kind)
	require.JSONEq(t, `{"resultCode":200,"errorCode":0,"success":true}`, body)
}

func TestStoppingEndsStreamsWithAnError(t *testing.T) {
	s := start(t)
	c := s.dial(nacostest.Options{})
	require.NoError(t, s.Stop())
	receive(t, c.Done())
	require.Equal(t, codes.Unavailable, status.Code(c.Err()), "the Python SDK does not reconnect after a clean end")
}

func TestBadCallsGetErrorsThatSDKsUnderstand(t *testing.T) {
	s := start(t)
	c := s.dial(nacostest.Options{})
	register := func(service, instance string) string {
		return `{"type":"registerInstance","serviceName":"` + service + `","instance":` + instance + `}`
	}
	const good, long = `{"ip":"127.0.0.1","port":1}`, 100_000
	for _, bad := range []struct {
		name, request, body, response string
		code                          int
	}{
		{"unknown type", "NoSuchRequest", `{}`, wire.TypeErrorResponse, 302},
		{"AI registry", "QueryMcpServerRequest", `{}`, wire.TypeErrorResponse, 302},
		{"malformed JSON", wire.TypeInstance, `{"type":`, wire.TypeErrorResponse, 502},
		{"deep nesting", wire.TypeInstance, `{"x":` + strings.Repeat("[", long), wire.TypeErrorResponse, 502},
		{"NaN weight", wire.TypeInstance, register("a", `{"ip":"127.0.0.1","weight":NaN}`), wire.TypeErrorResponse, 502},
		{"quoted NaN weight", wire.TypeInstance, register("a", `{"ip":"127.0.0.1","weight":"NaN"}`), wire.TypeErrorResponse, 502},
		{"infinite weight", wire.TypeInstance, register("a", `{"ip":"127.0.0.1","weight":1e999}`), wire.TypeErrorResponse, 502},
		{"content that is not UTF-8", wire.TypeConfigPublish, "{\"dataId\":\"a\",\"group\":\"g\",\"content\":\"\xff\"}", wire.TypeErrorResponse, 502},
		{"overlong name", wire.TypeInstance, register(strings.Repeat("n", long), good), "InstanceResponse", 400},
		{"no name", wire.TypeInstance, register("", good), "InstanceResponse", 400},
		{"no instance", wire.TypeInstance, register("a", "null"), wire.TypeErrorResponse, 400},
		{"bad port", wire.TypePersistentInstance, register("a", `{"ip":"127.0.0.1","port":70000}`), "InstanceResponse", 400},
		{"unknown verb", wire.TypeInstance, `{"type":"x","serviceName":"a","instance":` + good + `}`, wire.TypeErrorResponse, 400},
		{"overlong data id", wire.TypeConfigPublish, `{"dataId":"` + strings.Repeat("d", long) + `","group":"g","content":"x"}`, "ConfigPublishResponse", 400},
		{"no content", wire.TypeConfigPublish, `{"dataId":"a","group":"g"}`, "ConfigPublishResponse", 400},
	} {
		kind, body := raw(t, c, bad.request, bad.body)
		require.Equal(t, bad.response, kind, bad.name)
		failure := parse[wire.Response](t, body)
		require.Equal(t, bad.code, failure.ErrorCode, bad.name)
		require.False(t, failure.Success || failure.ResultCode == wire.CodeOK, bad.name)
		require.NotEmpty(t, failure.Message, bad.name)
		require.Less(t, len(body), 2000, "%s: the input is echoed", bad.name)
	}
	require.NoError(t, c.HealthCheck(t.Context()))
	s.has(`{"count":0}`, "GET /v1/ns/service/list?pageNo=1&pageSize=10")
	s.has(`{"totalCount":0}`, "GET /v1/cs/configs?search=blur&dataId=&group=&pageNo=1&pageSize=10")
}

func TestNoRequestTypePanicsOnAnEmptyBody(t *testing.T) {
	c := start(t).dial(nacostest.Options{})
	for _, route := range grpcapi.Routes() {
		require.NotEmpty(t, route.Access, route.Type)
		for _, body := range []string{`{}`, `null`, `[]`, ``} {
			_, answer := raw(t, c, route.Type, body)
			require.NotContains(t, answer, "internal error", "%s with %q", route.Type, body)
		}
	}
}

func TestOldConnectionDoesNotTakeTheNewOnesInstance(t *testing.T) {
	s := start(t)
	old, fresh := s.dial(nacostest.Options{}), s.dial(nacostest.Options{})
	for _, c := range []*nacostest.Conn{old, fresh} {
		require.NoError(t, c.Register(t.Context(), "cart", wire.NewInstance("127.0.0.1", 1)))
	}
	require.NoError(t, old.Register(t.Context(), "witness", wire.NewInstance("127.0.0.1", 1)))
	cart, witness := s.subscribe("cart"), s.subscribe("witness")
	old.Close()
	eventually(t, func() bool { return len(witness.get().Hosts) == 0 }, "a closed connection takes its instances along")
	require.Never(t, func() bool { return len(cart.get().Hosts) != 1 }, 100*time.Millisecond, 10*time.Millisecond)
}
