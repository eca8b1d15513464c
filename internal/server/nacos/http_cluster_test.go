package nacos_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
)

func TestMembersAndConnections(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3)
	s := server{Node: nodes[0], t: t}
	eventually(t, func() bool { return strings.Count(s.ok("GET /v2/core/cluster/node/list"), `"state":"UP"`) == 3 })
	require.ElementsMatch(t, []string{nodes[0].HTTPAddress(), nodes[1].HTTPAddress(), nodes[2].HTTPAddress()},
		strings.Split(s.ok("GET /serverlist"), "\r\n"))
	s.has(`{"code":200,"data":{"address":"`+s.HTTPAddress()+`"}}`, "GET /v1/core/cluster/self")
	s.has(`{"data":[]}`, "GET /v3/admin/core/cluster/node/list?address=nobody")
	s.has(`{"startup_mode":"cluster","auth_enabled":"false"}`, "GET /v1/console/server/state")

	c := s.dial(nacostest.Options{Labels: map[string]string{"AppName": "shop", "app_zone": "a"}})
	s.has(`{"data":{"`+c.ID+`":{"metaInfo":{"appName":"shop","labels":{"app_zone":"a"}}}}}`, "GET /v3/admin/core/loader/current")
	s.has(`{"data":{"memberCount":3,"total":1,"max":1}}`, "GET /v3/admin/core/loader/cluster")
}

func TestServerListIsPublicOnlyIfTheOperatorSaysSo(t *testing.T) {
	s := start(t, func(settings *node.Settings) { settings.Auth = "on" })
	s.fails(403, "--public-server-list", "GET /serverlist")
	s.Settings.PublicServerList = true
	s.Restart()
	require.Equal(t, s.HTTPAddress(), s.ok("GET /serverlist"))
}

func TestConnectionsAreShedOnRequest(t *testing.T) {
	s := start(t)
	var conns []*nacostest.Conn
	for range 5 {
		conns = append(conns, s.dial(nacostest.Options{}))
	}
	left := func() int { return len(parse[map[string]any](t, s.ok("GET /v2/core/loader/current"))) }
	const v3 = "POST /v3/admin/core/loader/"
	s.fails(501, "redirectAddress", v3+"reloadCurrent?count=0&redirectAddress=127.0.0.2:8848")
	s.fails(400, "negative", v3+"reloadCurrent?count=-1")
	s.ok(v3 + "reloadClient?connectionId=gone")
	s.ok(v3 + "reloadCurrent?count=9")
	require.Equal(t, 5, left())

	s.has(`{"code":0,"data":null}`, v3+"reloadClient?connectionId="+conns[0].ID)
	require.Equal(t, "success", s.ok("GET /v2/core/loader/reloadClient?connectionId="+conns[1].ID))
	receive(t, conns[0].Done())
	receive(t, conns[1].Done())
	require.Equal(t, 3, left())
	s.ok(v3 + "reloadCurrent?count=1")
	require.Equal(t, 1, left())
}

func TestMetricsAreWhereScrapeConfigsForNacosLook(t *testing.T) {
	s := start(t, authOn)
	const scrape = "GET /actuator/prometheus"
	s.fails(401, "--public-metrics", scrape)
	token := s.token("POST /v1/auth/login", adminLogin)
	require.Contains(t, s.send(scrape, "", "Authorization", "Bearer "+token).body, "rollcall_ready 1")
	s.Settings.PublicMetrics = true
	s.Restart()
	require.Contains(t, s.ok(scrape), "rollcall_ready 1")
}
