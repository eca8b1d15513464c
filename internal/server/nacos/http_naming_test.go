package nacos_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// cart is the query that names an instance which the tests register.
const cart = "serviceName=cart&ip=127.0.0.1&port=1"

func TestRegisterListDeregister(t *testing.T) {
	s := start(t)
	s.has(`{"name":"G@@cart","clusters":"","hosts":[]}`, "GET /v1/ns/instance/list?serviceName=G@@cart")
	require.Equal(t, "ok", s.ok("POST /v1/ns/instance?serviceName=G@@cart&groupName=ignored&ip=127.0.0.1&port=1&namespaceId=",
		"cluster", "b", "weight", "0.5", "enable", "Y", "metadata", "a=1,b=2", "port", "2"))
	s.has(`{"name":"G@@cart","dom":"G@@cart","groupName":"G","clusters":"b,a","cacheMillis":10000,"hosts":[{
		"instanceId":"127.0.0.1#1#b#G@@cart","ip":"127.0.0.1","port":1,"weight":0.5,"healthy":true,"valid":true,"enabled":true,"ephemeral":true,
		"clusterName":"b","serviceName":"G@@cart","metadata":{"a":"1","b":"2"},"instanceHeartBeatInterval":5000}]}`,
		"GET /v1/ns/instance/list?serviceName=cart&groupName=G&namespaceId=public&clusters=b,a")
	s.has(`{"service":"G@@cart","weight":0.5}`, "GET /v1/ns/instance?"+cart+"&groupName=G&clusterName=b")
	s.fails(404, "no matched ip found!", "GET /v1/ns/instance?"+cart+"&groupName=G")
	s.fails(404, "no ips found for cluster DEFAULT", "GET /v1/ns/instance?"+cart)
	s.has(`{"ips":["127.0.0.1:1_true"]}`, "GET /v1/ns/instance/statuses?key=public%23%23G@@cart")
	s.has(`{"count":1,"doms":["cart"]}`, "GET /v1/ns/service/list?groupName=G&pageNo=1&pageSize=1")
	s.has(`{"count":1,"doms":[]}`, "GET /v1/ns/service/list?groupName=G&pageNo=2&pageSize=1")

	for range 2 {
		require.Equal(t, "ok", s.ok("DELETE /v1/ns/instance", "serviceName", "G@@cart", "ip", "127.0.0.1", "port", "1"), "a DELETE may have a form")
		s.has(`{"hosts":[]}`, "GET /v1/ns/instance/list?serviceName=G@@cart")
	}
}

func TestBeats(t *testing.T) {
	s := start(t)
	s.has(`{"code":20404,"clientBeatInterval":5000}`, "PUT /v1/ns/instance/beat?"+cart)

	// The Go SDK v1 does not escape its form, and Node may quote the port.
	a := s.send("PUT /v1/ns/instance/beat", `serviceName=DEFAULT_GROUP@@cart&beat={"ip":"127.0.0.1","port":"1","weight":2,"cluster":"",`+
		`"metadata":{"note":"100%; a=b","preserved.heart.beat.interval":"3000"},"scheduled":false}`)
	require.JSONEq(t, `{"code":10200,"clientBeatInterval":3000,"lightBeatEnabled":true}`, a.body)
	s.has(`{"hosts":[{"port":1,"weight":2,"clusterName":"DEFAULT","metadata":{"note":"100%; a=b"}}]}`, "GET /v1/ns/instance/list?serviceName=cart")
	s.has(`{"code":10200}`, "PUT /v1/ns/instance/beat?"+cart)
}

func TestOperatorEdits(t *testing.T) {
	s := start(t)
	s.fails(400, "service not found", "PUT /v1/ns/instance?"+cart)
	register := "POST /v1/ns/instance?" + cart + "&weight=3&metadata=own=1"
	s.ok(register)

	batch := "/v1/ns/instance/metadata/batch?serviceName=cart"
	s.has(`{"updated":["127.0.0.1:1:unknown:DEFAULT:ephemeral"]}`, "PUT "+batch, "metadata", `{"a":"1","b":"2"}`)
	s.has(`{"updated":[]}`, "PUT "+batch, "metadata", "c=3", "instances", `[{"ip":"127.0.0.2","port":1}]`)
	s.fails(400, "instances", "PUT "+batch, "metadata", "c=3", "instances", `[{"ip":`)
	s.ok("DELETE "+batch, "metadata", "a=x,own=x", "instances", `[{"ip":"127.0.0.1","port":"1"}]`)
	got := parse[wire.Instance](t, s.ok("GET /v1/ns/instance?"+cart))
	require.Equal(t, wire.StringMap{"own": "1", "b": "2"}, got.Metadata)
	require.InDelta(t, 3, got.Weight, 0, "a metadata edit leaves the weight alone")

	s.ok("PATCH /v1/ns/instance?" + cart + "&weight=7")
	s.has(`{"weight":7,"metadata":{"b":"2"}}`, "GET /v1/ns/instance?"+cart)
	s.fails(404, "no matched ip", "PATCH /v1/ns/instance?serviceName=cart&ip=127.0.0.2&port=1&weight=7")

	s.ok("PUT /v1/ns/instance?" + cart + "&enabled=false")
	s.ok(register)
	s.has(`{"hosts":[]}`, "GET /v1/ns/instance/list?serviceName=cart")
	s.has(`{"count":1,"list":[{"enabled":false}]}`, "GET /v1/ns/catalog/instances?serviceName=cart&clusterName=DEFAULT&pageNo=1&pageSize=5")
}

func TestPersistentServiceLifeCycle(t *testing.T) {
	s := start(t)
	const service = "/v1/ns/service?serviceName=cart"
	s.fails(400, "service not found, namespace: public, serviceName: DEFAULT_GROUP@@cart", "GET "+service)
	s.ok("POST "+service, "metadata", "team=a", "selector", `{"type":"label","expression":"x"}`)
	s.fails(400, "specified service DEFAULT_GROUP@@cart already exists!", "POST "+service)
	s.fails(400, "errCode: 400, errMsg: Current service DEFAULT_GROUP@@cart is persistent service", "POST /v1/ns/instance?"+cart)
	s.ok("POST /v1/ns/instance?" + cart + "&ephemeral=false")
	s.has(`{"name":"cart","metadata":{"team":"a"},"selector":{"type":"label","expression":"x"},
		"clusters":[{"name":"DEFAULT","healthChecker":{"type":"TCP"}}]}`, "GET "+service)

	health, cluster := "PUT /v1/ns/health/instance?healthy=false&"+cart, "PUT /v1/ns/cluster?serviceName=cart&checkPort=80&useInstancePort4Check=true"
	s.fails(400, "health check is still working", health)
	s.ok(cluster, "clusterName", "DEFAULT", "healthChecker", `{"type":"NONE"}`)
	s.ok(health)
	s.has(`{"hosts":[]}`, "GET /v1/ns/instance/list?serviceName=cart&healthyOnly=true")
	s.ok("PUT "+service, "protectThreshold", "0.5")
	s.has(`{"reachProtectionThreshold":true,"hosts":[{"healthy":true}]}`, "GET /v1/ns/instance/list?serviceName=cart")
	s.has(`{"count":1,"serviceList":[{"name":"cart","ipCount":1,"healthyInstanceCount":0,"triggerFlag":"true"}]}`,
		"GET /v1/ns/catalog/services?pageNo=1&pageSize=5&serviceNameParam=*ar")

	s.ok(cluster, "clusterName", "db", "healthChecker", `{"type":"MYSQL","user":"u","pwd":"s3cret","cmd":"select 1"}`)
	for _, path := range []string{service, "/v2/ns/service?serviceName=cart", "/v1/ns/catalog/service?serviceName=cart", "/v1/ns/catalog/services?withInstances=true"} {
		body := s.ok("GET " + path)
		require.Contains(t, body, "select 1")
		require.NotContains(t, body, "s3cret")
	}

	s.ok("DELETE /v1/ns/instance?" + cart)
	s.fails(400, "is not empty", "DELETE "+service)
	s.ok("DELETE /v1/ns/instance?" + cart + "&ephemeral=false")
	s.ok("DELETE " + service)
	s.fails(404, "is not found", "GET /v1/ns/catalog/service?serviceName=cart")
}

func TestBadNamingParameters(t *testing.T) {
	s := start(t)
	for query, text := range map[string]string{
		"serviceName=cart&port=1":                         "Param 'ip' is required.",
		"serviceName=cart&ip=127.0.0.1&port=x":            "'port'",
		"serviceName=cart&ip=127.0.0.1&port=65536":        "port",
		cart + "&weight=NaN":                              "'weight'",
		cart + "&weight=10001":                            "The weights range from 0.0 to 10000.0",
		cart + "&metadata={broken":                        "metadata format incorrect",
		cart + "&groupName=%ff":                           "group",
		cart + "&groupName=" + strings.Repeat("g", 5000):  "group",
		cart + "&metadata=preserved.heart.beat.timeout=1": "beat",
	} {
		s.fails(400, text, "POST /v1/ns/instance?"+query)
	}
	s.fails(400, `"code":21002`, "POST /v2/ns/service?serviceName=cart&metadata=bad")
	s.fails(400, "'beat'", "PUT /v1/ns/instance/beat?serviceName=cart", "beat", "{")
	s.fails(400, "weight", "PUT /v1/ns/instance/beat?serviceName=cart", "beat", `{"ip":"127.0.0.1","port":1,"weight":"NaN"}`)
	s.fails(501, "no such api:GET:/nacos/v1/ns/nothing", "GET /v1/ns/nothing")
	s.has(`{"count":0}`, "GET /v1/ns/catalog/services")
}

func TestUDPPushGoesToTheAddressThatAsked(t *testing.T) {
	s := start(t)
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer socket.Close()
	port := socket.LocalAddr().(*net.UDPAddr).Port
	subscribe := fmt.Sprintf("GET /v1/ns/instance/list?serviceName=cart&clusters=DEFAULT&clientIP=127.0.0.9&udpPort=%d", port)
	s.ok(subscribe)
	s.has(fmt.Sprintf(`{"count":1,"subscribers":[{"ip":"127.0.0.9","port":%d}]}`, port), "GET /v1/ns/service/subscribers?serviceName=cart")

	// next returns the list in the next datagram, and acknowledges it in the given form.
	next := func(ack string) (list wire.ServiceInfo, zipped bool) {
		require.NoError(t, socket.SetReadDeadline(time.Now().Add(patience)))
		packet := make([]byte, 4024) // All that the Go SDK v1 reads.
		n, from, err := socket.ReadFromUDP(packet)
		require.NoError(t, err)
		if unzipped, err := gzip.NewReader(bytes.NewReader(packet[:n])); err == nil {
			packet, err = io.ReadAll(unzipped)
			require.NoError(t, err)
			n, zipped = len(packet), true
		}
		push := parse[struct {
			Type, Data  string
			LastRefTime int64
		}](t, string(packet[:n]))
		require.Equal(t, "dom", push.Type)
		require.Less(t, push.LastRefTime, int64(1)<<53)
		_, err = socket.WriteToUDP(fmt.Appendf(nil, ack, push.LastRefTime), from)
		require.NoError(t, err)
		return parse[wire.ServiceInfo](t, push.Data), zipped
	}

	s.ok("POST /v1/ns/instance?" + cart)
	list, zipped := next(`{"type":"push-ack","lastRefTime":"1%d"}`)
	require.False(t, zipped)
	require.Equal(t, []any{"DEFAULT_GROUP@@cart", "DEFAULT", []string{"127.0.0.1:1"}}, []any{list.Name, list.Clusters, addresses(list)})
	next(`{"type":"push-ack","lastRefTime":"%d"}`) // It came again, because the first ack had another id.
	eventually(t, func() bool { return len(s.behind("cart")) == 0 })

	s.ok("POST /v1/ns/instance?"+cart, "metadata", "long="+strings.Repeat("x", 5000))
	for zipped = false; !zipped; {
		list, zipped = next(`{"type":"push-ack","lastRefTime":%d}`)
	}
	require.Len(t, list.Hosts[0].Metadata["long"], 5000)
	eventually(t, func() bool { return len(s.behind("cart")) == 0 })
}

func TestAV3BeatInAnySpellingLeavesTheInstanceAlone(t *testing.T) {
	s := start(t)
	s.ok("POST /v3/client/ns/instance?heartBeat=False&weight=3&metadata=zone=a&" + cart)
	for _, yes := range []string{"true", "True", "1"} {
		s.ok("POST /v3/client/ns/instance?" + cart + "&heartBeat=" + yes)
		s.has(`{"data":{"weight":3,"metadata":{"zone":"a"}}}`, "GET /v2/ns/instance?"+cart)
	}
}

func TestV2AndV3Naming(t *testing.T) {
	s := start(t)
	const success = `{"code":0,"message":"success","data":"ok"}`
	s.has(`{"code":21003}`, "POST /v3/client/ns/instance?heartBeat=true&"+cart)
	s.has(success, "POST /v3/client/ns/instance?"+cart)
	s.has(success, "POST /v3/client/ns/instance?heartBeat=true&"+cart)
	s.has(success, "POST /v2/ns/instance?serviceName=cart&ip=127.0.0.2&port=2&clusterName=b")
	s.has(`{"data":{"hosts":[{"port":2}]}}`, "GET /v2/ns/instance/list?serviceName=cart&clusterName=b")
	s.has(`{"data":[{"port":1}]}`, "GET /v3/client/ns/instance/list?serviceName=cart")
	s.has(`{"data":{"serviceName":"DEFAULT_GROUP@@cart","port":1}}`, "GET /v2/ns/instance?"+cart)

	s.has(success, "PUT /v3/admin/ns/instance/partial?enabled=false&"+cart)
	s.has(`{"data":[]}`, "GET /v3/client/ns/instance/list?serviceName=cart")
	s.has(`{"data":[{"port":1,"enabled":false}]}`, "GET /v3/admin/ns/instance/list?serviceName=cart")
	s.has(`{"data":{"count":1,"services":["cart"]}}`, "GET /v2/ns/service/list")
	s.has(`{"data":{"namespace":"public","ephemeral":true,"clusterMap":{"b":{"clusterName":"b"}}}}`, "GET /v2/ns/service?serviceName=cart")
	s.has(`{"data":{"totalCount":1,"pageItems":[{"namespaceId":"public","clusterMap":{"b":{"hosts":[{"port":2}]}}}]}}`,
		"GET /v3/admin/ns/service/list?withInstances=true")

	s.fails(400, `{"code":10000,"message":"parameter missing"`, "POST /v2/ns/instance?serviceName=cart")
	s.fails(400, `{"code":21001,"message":"weight error"`, "POST /v3/admin/ns/instance?weight=-1&"+cart)
	s.fails(400, `{"code":21008,`, "DELETE /v2/ns/service?serviceName=nothing")
}

func TestClientQueries(t *testing.T) {
	s := start(t)
	c := s.dial(nacostest.Options{Labels: map[string]string{"AppName": "shop"}, ClientIP: "127.0.0.5"})
	require.NoError(t, c.Register(t.Context(), "cart", wire.NewInstance("127.0.0.5", 5)))
	_, err := c.Subscribe(t.Context(), "pay")
	require.NoError(t, err)
	s.ok("POST /v1/ns/instance?" + cart)
	s.ok("POST /v1/ns/instance?serviceName=db&ip=127.0.0.1&port=2&ephemeral=false")

	require.ElementsMatch(t, []string{c.ID, "127.0.0.1:1#true", "127.0.0.1:2#false"}, parse[struct{ Data []string }](t, s.ok("GET /v2/ns/client/list")).Data)
	s.has(`{"data":{"clientType":"connection","appName":"shop","clientIp":"127.0.0.5"}}`, "GET /v2/ns/client?clientId="+c.ID)
	s.has(`{"data":{"clientType":"ipPort","ephemeral":false,"clientPort":2}}`, "GET /v3/admin/ns/client?clientId=127.0.0.1:2%23false")
	s.has(`{"data":[{"serviceName":"cart","registeredInstance":{"port":5}}]}`, "GET /v2/ns/client/publish/list?clientId="+c.ID)
	s.has(`{"data":[{"serviceName":"pay","subscriberInfo":{"appName":"shop"}}]}`, "GET /v3/admin/ns/client/subscribe/list?clientId="+c.ID)
	s.has(`{"data":[{"clientId":"`+c.ID+`"}]}`, "GET /v3/admin/ns/client/service/publisher/list?serviceName=cart&ip=127.0.0.5&port=null")
	s.has(`{"data":[{"clientId":"`+c.ID+`"}]}`, "GET /v2/ns/client/service/subscriber/list?serviceName=pay")
	s.has(`{"data":{"pageItems":[{"ip":"127.0.0.5","appName":"shop"}]}}`, "GET /v3/admin/ns/service/subscribers?serviceName=pay")
	s.has(`{"status":"UP","serviceCount":2,"instanceCount":3,"subscribeCount":1,"clientCount":3,"connectionBasedClientCount":1}`,
		"GET /v1/ns/operator/metrics?onlyStatus=false")
	s.fails(404, "not exist", "GET /v2/ns/client?clientId=nobody")
}

func TestPrometheusDiscovery(t *testing.T) {
	s := start(t)
	s.ok("POST /v1/ns/instance?"+cart+"&enabled=false", "metadata", `{"app.zone-a":"1","9/x":"2","":"3"}`)
	s.ok("POST /v1/ns/instance?serviceName=G@@pay&namespaceId=dev&ip=127.0.0.2&port=2")
	require.JSONEq(t, `[{"targets":["127.0.0.1:1"],"labels":{"__meta_clusterName":"DEFAULT","app_zone_a":"1","_9_x":"2"}}]`,
		s.ok("GET /prometheus/namespaceId/public"))
	s.has(`[{"targets":["127.0.0.2:2"]},{"targets":["127.0.0.1:1"]}]`, "GET /prometheus")
	s.has(`[{"targets":["127.0.0.2:2"]}]`, "GET /prometheus/namespaceId/dev/service/pay")
	s.has(`[]`, "GET /prometheus/namespaceId/dev/service/cart")
}

func TestContextPathIsSettable(t *testing.T) {
	s := start(t, func(settings *node.Settings) { settings.ContextPath = "/" })
	response, err := http.Get(s.URL() + "/v1/console/health/readiness")
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)
	require.Equal(t, http.StatusNotFound, s.send("GET /v1/console/health/readiness", "").status)
}
