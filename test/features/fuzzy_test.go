package features_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

func TestFuzzyWatchFollowsChangesOnOtherNodesAndCatchesUp(t *testing.T) {
	t.Parallel()
	java, nodes := startJVM(t), harness.StartCluster(t, 3)
	home, other := nodes[0], nodes[1]
	service := func(method, name string) {
		change(t, other, method, "/ns/service", url.Values{"serviceName": {name}})
	}
	removeConfig := func(dataID string) {
		change(t, other, http.MethodDelete, "/cs/configs", url.Values{"dataId": {dataID}, "group": {harness.Group}})
	}
	for _, name := range []string{"cart-a", "cart-b", "payment"} {
		change(t, home, http.MethodPost, "/ns/service", url.Values{"serviceName": {name}})
		publish(t, other, name+".yaml", "a: 1")
	}

	java.do("set", "services", "serverAddr="+home.Addr())
	java.do("set", "configs", "serverAddr="+home.Addr())
	require.ElementsMatch(t, []string{"public@@DEFAULT_GROUP@@cart-a", "public@@DEFAULT_GROUP@@cart-b"}, java.do("watch-services", "services", "cart*"))
	require.ElementsMatch(t, []string{"cart-a.yaml+DEFAULT_GROUP+public", "cart-b.yaml+DEFAULT_GROUP+public"}, java.do("watch-configs", "configs", "*art-*"))

	gosdk.Register(t, gosdk.Naming(t, []string{nodes[2].Addr()}), "cart-live", harness.NewProvider(t))
	service(http.MethodDelete, "cart-a")
	java.sees("services", "cart-b", "cart-live")
	publish(t, other, "cart-c.yaml", "a: 1")
	removeConfig("cart-a.yaml")
	java.sees("configs", "cart-b.yaml", "cart-c.yaml")

	home.Kill()
	service(http.MethodPost, "cart-d")
	service(http.MethodDelete, "cart-b")
	publish(t, other, "cart-d.yaml", "a: 1")
	removeConfig("cart-b.yaml")
	home.Start()
	java.sees("services", "cart-d", "cart-live")
	java.sees("configs", "cart-c.yaml", "cart-d.yaml")
}
