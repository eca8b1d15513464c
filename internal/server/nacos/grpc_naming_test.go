package nacos_test

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func TestAConnectionHasOneSlotPerService(t *testing.T) {
	c, ctx := start(t).dial(nacostest.Options{}), t.Context()
	const service = "providers:com.example.Cart::"
	a, b := wire.NewInstance("127.0.0.1", 20880), wire.NewInstance("127.0.0.1", 20881)
	after := func(err error, want ...string) {
		t.Helper()
		require.NoError(t, err)
		list, err := c.Query(ctx, service)
		require.NoError(t, err)
		require.ElementsMatch(t, want, addresses(list))
	}
	after(c.Register(ctx, service, a), a.Addr())
	after(c.Register(ctx, service, b), b.Addr())
	after(c.RegisterBatch(ctx, service, a, b), a.Addr(), b.Addr())
	after(c.RegisterBatch(ctx, service, a), a.Addr())
	after(c.Deregister(ctx, service, b))
	after(c.Deregister(ctx, service, b))
	after(c.RegisterBatch(ctx, service, a, b), a.Addr(), b.Addr())
	after(c.RegisterBatch(ctx, service))
}

func TestListOnTheWire(t *testing.T) {
	c := start(t).dial(nacostest.Options{})
	kind, body := raw(t, c, wire.TypeBatchInstance, `{"type":"batchRegisterInstance","namespace":"","groupName":"G","serviceName":"cart",
		"module":"","headers":{"a":"b"},"instances":[
		{"ip":"127.0.0.1","port":0,"metadata":null,"later":1},
		{"ip":"127.0.0.2","port":2,"weight":0,"healthy":false,"clusterName":"b","metadata":{"n":7}},
		{"ip":"127.0.0.3","port":3,"enabled":false}]}`)
	require.Equal(t, "BatchInstanceResponse", kind)
	requireHas(t, `{"success":true,"type":"batchRegisterInstance"}`, body)

	kind, body = raw(t, c, wire.TypeServiceQuery, `{"namespace":"public","groupName":"G","serviceName":"cart","cluster":"b,DEFAULT"}`)
	require.Equal(t, "QueryServiceResponse", kind)
	requireHas(t, `{"resultCode":200,"errorCode":0,"success":true,"serviceInfo":{"name":"cart","groupName":"G","clusters":"b,DEFAULT","hosts":[
		{"instanceId":"127.0.0.1#0#DEFAULT#G@@cart","port":0,"weight":1,"healthy":true,"enabled":true,"ephemeral":true,"serviceName":"G@@cart","metadata":{}},
		{"ip":"127.0.0.2","weight":0,"healthy":false,"clusterName":"b","metadata":{"n":"7"}}]}}`, body)
	require.NotContains(t, body, "null")

	_, body = raw(t, c, wire.TypeServiceQuery, `{"groupName":"G","serviceName":"cart","healthyOnly":true}`)
	requireHas(t, `{"serviceInfo":{"hosts":[{"ip":"127.0.0.1"}]}}`, body)
	_, body = raw(t, c, wire.TypeServiceQuery, `{"serviceName":"unknown"}`)
	requireHas(t, `{"success":true,"serviceInfo":{"hosts":[]}}`, body)
}

func TestServiceNamesArePaged(t *testing.T) {
	c := start(t).dial(nacostest.Options{})
	for _, name := range []string{"c", "a", "b"} {
		require.NoError(t, c.Register(t.Context(), name, wire.NewInstance("127.0.0.1", 1)))
	}
	for number, want := range []string{`["a","b"]`, `["a","b"]`, `["c"]`, `[]`} {
		_, body := raw(t, c, wire.TypeServiceList, fmt.Sprintf(`{"namespace":"","groupName":"DEFAULT_GROUP","pageNo":%d,"pageSize":2}`, number))
		requireHas(t, `{"count":3,"serviceNames":`+want+`}`, body)
	}
	_, body := raw(t, c, wire.TypeServiceList, `{"groupName":"DEFAULT_GROUP","pageNo":9223372036854775807,"pageSize":2147483647}`)
	requireHas(t, `{"count":3,"serviceNames":[]}`, body)
}

func TestPersistentInstancesOutliveTheConnectionAndFixTheKind(t *testing.T) {
	s := start(t)
	c, persistent := s.dial(nacostest.Options{}), wire.NewInstance("127.0.0.1", 1)
	persistent.Ephemeral = false
	require.NoError(t, c.Register(t.Context(), "db", persistent))
	s.Restart()

	c = s.dial(nacostest.Options{})
	list, err := c.Query(t.Context(), "db")
	require.NoError(t, err)
	require.Equal(t, []string{"127.0.0.1:1"}, addresses(list))
	require.False(t, list.Hosts[0].Ephemeral)

	refusal, _ := errors.AsType[*wire.RefusalError](c.Register(t.Context(), "db", wire.NewInstance("127.0.0.1", 2)))
	require.Equal(t, &wire.RefusalError{Type: wire.TypeErrorResponse, Response: wire.Response{
		ResultCode: 400, ErrorCode: 400,
		Message: "errCode: 400, errMsg: Current service DEFAULT_GROUP@@db is persistent service, can't register ephemeral instance. ",
	}}, refusal)

	require.NoError(t, c.Deregister(t.Context(), "db", persistent))
	list, err = c.Query(t.Context(), "db")
	require.NoError(t, err)
	require.Empty(t, list.Hosts)
}

func TestSubscriberEndsWithTheLastOfQuickChanges(t *testing.T) {
	s := start(t)
	subscriber, provider := s.subscribe("cart"), s.dial(nacostest.Options{})
	for round := range 50 {
		instance := wire.NewInstance("127.0.0.1", 1)
		for change := range 2 {
			instance.Weight = float64(2*round + change)
			require.NoError(t, provider.Register(t.Context(), "cart", instance))
		}
		eventually(t, func() bool {
			hosts := subscriber.get().Hosts
			return len(hosts) == 1 && hosts[0].Weight == instance.Weight
		})
	}
}

func TestEachClusterFilterOfASubscriberIsPushed(t *testing.T) {
	s := start(t)
	caches := map[string]*cache{"": {}, "b,a": {}}
	c := s.dial(nacostest.Options{OnService: func(list wire.ServiceInfo) { caches[list.Clusters].put(list) }})
	for clusters := range caches {
		require.NoError(t, c.Call(t.Context(), wire.TypeSubscribeService,
			wire.SubscribeServiceRequest{Service: c.Service("cart"), Subscribe: true, Clusters: clusters}, nil))
	}
	inA, elsewhere := wire.NewInstance("127.0.0.1", 1), wire.NewInstance("127.0.0.1", 2)
	inA.ClusterName = "a"
	require.NoError(t, c.RegisterBatch(t.Context(), "cart", inA, elsewhere))
	eventually(t, func() bool {
		return len(caches[""].get().Hosts) == 2 && slices.Equal(addresses(caches["b,a"].get()), []string{inA.Addr()})
	})
}

func TestUnsubscribeEndsThePushes(t *testing.T) {
	s := start(t)
	var pushedToGone atomic.Bool
	kept := new(cache)
	c := s.dial(nacostest.Options{OnService: func(list wire.ServiceInfo) {
		if list.Name == "kept" {
			kept.put(list)
		} else if len(list.Hosts) > 0 {
			pushedToGone.Store(true)
		}
	}})
	for _, name := range []string{"gone", "kept"} {
		_, err := c.Subscribe(t.Context(), name)
		require.NoError(t, err)
	}
	require.NoError(t, c.Unsubscribe(t.Context(), "gone"))
	for _, name := range []string{"gone", "kept"} {
		require.NoError(t, c.Register(t.Context(), name, wire.NewInstance("127.0.0.1", 1)))
	}
	eventually(t, func() bool { return len(kept.get().Hosts) == 1 })
	require.False(t, pushedToGone.Load())
}
