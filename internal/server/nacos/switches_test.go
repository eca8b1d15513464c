package nacos_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const switches = " /v1/ns/operator/switches"

func (s server) events(kind timeline.Kind) []timeline.Event {
	s.t.Helper()
	page, err := ops.ReadTimeline.Do(s.t.Context(), s.Ops(), auth.Caller{}, ops.TimelineQuery{Kinds: []timeline.Kind{kind}, Limit: 100})
	require.NoError(s.t, err)
	return page.Events
}

func TestSwitchesHoldOnEveryNodeAndAfterARestart(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3)
	s, other := server{Node: nodes[0], t: t}, server{Node: nodes[2], t: t}
	for range 2 { // The second time changes nothing, and is not on the timeline.
		require.Equal(t, "ok", s.ok("PUT"+switches+"?entry=lightBeatEnabled&value=False"))
	}
	s.has(`{"data":"ok"}`, "PUT /v2/ns/operator/switches?entry=clientBeatInterval&value=2000")
	s.has(`{"data":"ok"}`, "PUT /v3/admin/ns/ops/switches?entry=pushCacheMillis&value=20000")
	s.ok("PUT" + switches + "?entry=healthCheckTimes&value=5")
	s.ok("PUT" + switches + "?entry=check&value=false")
	eventually(t, func() bool { return len(s.events(timeline.SwitchChanged)) == 5 })

	other.Restart()
	eventually(t, func() bool {
		return strings.Contains(other.send("GET"+switches, "").body, `"healthCheckEnabled":false`)
	})
	other.has(`{"lightBeatEnabled":false,"clientBeatInterval":2000,"defaultPushCacheMillis":20000,"checkTimes":5,"pushEnabled":true}`, "GET"+switches)
	other.has(`{"cacheMillis":20000}`, "GET /v1/ns/instance/list?serviceName=cart")
}

func TestADebugSwitchHoldsOnOneNodeUntilTheNextChange(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 3)
	s, other := server{Node: nodes[0], t: t}, server{Node: nodes[2], t: t}
	s.ok("PUT" + switches + "?entry=checkTimes&value=7&debug=true")
	s.has(`{"checkTimes":7}`, "GET"+switches)
	other.has(`{"checkTimes":3}`, "GET"+switches)
	s.ok("PUT" + switches + "?entry=checkTimes&value=3")
	s.has(`{"checkTimes":3}`, "GET"+switches)
}

func TestSwitchesShapeBeatsAndRegistrations(t *testing.T) {
	s := start(t)
	s.ok("PUT" + switches + "?entry=lightBeatEnabled&value=false")
	s.ok("PUT" + switches + "?entry=clientBeatInterval&value=9000")
	for metadata, interval := range map[string]string{
		"a=b": "9000", "preserved.heart.beat.interval=5000": "5000", "preserved.heart.beat.timeout=8000": "5000",
	} {
		s.ok("POST /v1/ns/instance?"+cart, "metadata", metadata)
		s.has(`{"code":10200,"lightBeatEnabled":false,"clientBeatInterval":`+interval+`}`, "PUT /v1/ns/instance/beat?"+cart)
	}

	const database = " /v1/ns/instance?serviceName=database&ip=127.0.0.1&port=1"
	s.ok("PUT" + switches + "?entry=defaultInstanceEphemeral&value=false")
	s.ok("POST" + database)
	s.has(`{"hosts":[{"ephemeral":false}]}`, "GET /v1/ns/instance/list?serviceName=database")
	s.ok("DELETE" + database)
	s.has(`{"hosts":[]}`, "GET /v1/ns/instance/list?serviceName=database")
}

func TestSubscribersCatchUpWhenPushesAreOnAgain(t *testing.T) {
	s := start(t)
	subscriber := s.subscribe("cart")
	s.ok("PUT" + switches + "?entry=pushEnabled&value=false")
	s.ok("POST /v1/ns/instance?serviceName=cart&ip=127.0.0.1&port=1&metadata=preserved.ip.delete.timeout=600000")
	require.Never(t, func() bool { return len(subscriber.get().Hosts) > 0 }, 200*time.Millisecond, 10*time.Millisecond)
	s.ok("PUT" + switches + "?entry=pushEnabled&value=true")
	eventually(t, func() bool { return len(subscriber.get().Hosts) == 1 })
}

func TestBadSwitchesAreRefusedAndChangeNothing(t *testing.T) {
	s := start(t)
	before := s.ok("GET" + switches)
	s.fails(http.StatusBadRequest, "true or false", "PUT"+switches+"?entry=pushEnabled&value=maybe")
	s.fails(http.StatusBadRequest, "from 10000 to", "PUT"+switches+"?entry=pushCacheMillis&value=9999")
	s.fails(http.StatusBadRequest, "to 14000", "PUT"+switches+"?entry=clientBeatInterval&value=15000")
	s.fails(http.StatusBadRequest, "from 1 to", "PUT"+switches+"?entry=checkTimes&value=0")
	s.fails(http.StatusNotImplemented, `no switch "distroThreshold"`, "PUT"+switches+"?entry=distroThreshold&value=0.5")
	s.fails(http.StatusBadRequest, "500 <= min", "PUT"+switches+`?entry=tcpHealthParams&value={"min":9000}`)
	s.fails(http.StatusBadRequest, "between nodes", "PUT"+switches+"?entry=pushCacheMillis&value=20000&debug=true")
	s.ok("PUT" + switches + "?entry=overriddenServerStatus&value=UP")
	require.JSONEq(t, before, s.ok("GET"+switches))
}
