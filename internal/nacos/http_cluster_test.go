package nacos_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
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
