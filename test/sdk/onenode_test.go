package sdk_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// The Go SDK drops a list whose stamp, in milliseconds, is not above the last.
// Calls on loopback take less than that, so some of these pairs share one.
func TestGoSDKEndsWithTheSecondOfTwoQuickChanges(t *testing.T) {
	t.Parallel()
	servers := []string{harness.StartNode(t).Addr()}
	provider := gosdk.Naming(t, servers)
	watch := gosdk.Subscribe(t, gosdk.Naming(t, servers), service)
	for range 100 {
		first, second := harness.NewProvider(t), harness.NewProvider(t)
		gosdk.Register(t, provider, service, first)
		gosdk.Register(t, provider, service, second) // Takes the first one's slot.
		watch.Wait(second.Addr)
	}
}

func TestAConnectionHasOneSlotForEachService(t *testing.T) {
	t.Parallel()
	const dubbo = "providers:com.example.Cart::"
	node := harness.StartNode(t)
	provider := gosdk.Naming(t, []string{node.Addr()})
	watch := gosdk.Subscribe(t, gosdk.Naming(t, []string{node.Addr()}), dubbo)
	ip := harness.IP()
	a := &harness.Provider{IP: ip, Port: 20880, Addr: ip + ":20880"}
	b := &harness.Provider{IP: ip, Port: 20881, Addr: ip + ":20881"}
	batch := func(providers ...*harness.Provider) {
		request := vo.BatchRegisterInstanceParam{ServiceName: dubbo, GroupName: harness.Group}
		for _, p := range providers {
			request.Instances = append(request.Instances, gosdk.Instance(dubbo, p))
		}
		done, err := provider.BatchRegisterInstance(request)
		require.NoError(t, err)
		require.True(t, done)
	}
	listed := func(want ...string) {
		got, err := node.Healthy(dubbo)
		require.NoError(t, err)
		require.ElementsMatch(t, want, got)
		watch.Wait(want...)
	}

	gosdk.Register(t, provider, dubbo, a)
	listed(a.Addr)
	gosdk.Register(t, provider, dubbo, b)
	listed(b.Addr)
	batch(a, b)
	listed(a.Addr, b.Addr)
	batch(a)
	listed(a.Addr)
}

// Go and Python cannot decode an answer that names the config's tag.
func TestPresentAbsentAndTaggedConfigs(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	require.NoError(t, node.Publish("present", "plain"))
	require.NoError(t, node.Publish("tagged", "for-everyone"))
	status, body, err := node.Do(http.MethodPost, "/nacos/v1/cs/configs",
		url.Values{"dataId": {"tagged"}, "group": {harness.Group}, "content": {"for-blue"}, "tag": {"blue"}})
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, status, body)

	forEach(t, []sdk{python, go2, java2, java3}, func(t *testing.T, s sdk) {
		plain := s.start(t, settings{servers: []string{node.Addr()}})
		blue := s.start(t, settings{servers: []string{node.Addr()}, tag: "blue"})
		require.Equal(t, "plain", plain.do("get", "present"))
		require.Empty(t, plain.do("get", "absent"))
		require.Equal(t, "for-everyone", plain.do("get", "tagged"))
		require.Equal(t, "for-blue", blue.do("get", "tagged"))
		require.Equal(t, "plain", blue.do("get", "present"))
	})
}
