package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// await returns a page once it has a text.
func (s *site) await(v *visitor, path, text string) (body string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		body = v.get(path).body
		assert.Contains(t, body, text)
	}, time.Minute, 50*time.Millisecond)
	return body
}

// sdk connects as the administrator.
func (s *site) sdk() *nacostest.Conn {
	session, err := ops.LoginApplication.Do(s.t.Context(), s.Ops(), s.admin, ops.None{})
	require.NoError(s.t, err)
	c, err := nacostest.Dial(s.t.Context(), s.GRPCAddress(), nacostest.Options{Headers: map[string]string{"accessToken": session.Token}})
	require.NoError(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

// provider is on a port that refuses connections.
func provider(ip string) wire.Instance {
	return wire.Instance{IP: ip, Port: 1, Weight: 1, Healthy: true, Enabled: true, Ephemeral: true}
}

func (s *site) persist(service, ip string) {
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.Register, s.admin, ops.ServiceInstance{ServiceKey: catalog.ServiceKey{Name: service}, Instance: catalog.Instance{
		Place: catalog.Place{Addr: catalog.Addr{IP: ip, Port: 1}}, Weight: 1, Healthy: true, Enabled: true,
	}}))
}

// comeAndGo registers an instance and deregisters it.
func (s *site) comeAndGo(key catalog.ServiceKey, ip string) {
	s.register(key, ip)
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.Deregister, s.admin, ops.ServiceAddress{ServiceKey: key, Addr: catalog.Addr{IP: ip, Port: 1}, Ephemeral: true}))
}

func TestDeregistrationsDoNotHideAnEviction(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, dying := s.stranger(), s.sdk()
	require.NoError(t, dying.Register(t.Context(), "cart", provider("127.0.0.3")))
	dying.Close()
	s.await(v, "/", "Lost its last instance")
	for range 1100 {
		s.comeAndGo(catalog.ServiceKey{Name: "jobs"}, "127.0.0.2")
	}
	assert.Regexp(t, `(?s)1 service in trouble.*id="troubled".*>cart<.*id="losses".*127\.0\.0\.3:1`, v.get("/").body)
	for _, path := range []string{"/timeline?kind=evicted", "/timeline?kind=trouble", "/services?troubled=on"} {
		assert.Contains(t, v.get(path).body, ">cart<", path)
		assert.NotContains(t, v.get(path).body, ">jobs<", path)
	}
}

func TestAServiceThatIsWantedAndEmptyIsInTroubleOnEveryNode(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 2, withAuth("on"))
	s, caller := siteOf(t, nodes[0]), siteOf(t, nodes[1]).sdk()
	s.addUser("outsider", "staging:*:*", auth.Read)
	v := s.login(auth.FirstAdmin)
	for _, name := range []string{"stock", "providers:a.Spelling::"} { // The registry has neither, as after it has forgotten one.
		_, err := caller.Subscribe(t.Context(), name)
		require.NoError(t, err)
	}
	assert.Regexp(t, `(?s)1 service in trouble.*>stock<.*1 subscriber waits`, v.get("/").body)
	assert.Contains(t, v.get("/services?q=sto&troubled=on").body, ">stock<")
	assert.Contains(t, v.get("/service?service=stock").body, "1 subscriber has nothing healthy to call")
	assert.NotContains(t, s.login("outsider").get("/").body, "stock")

	s.register(catalog.ServiceKey{Name: "stock"}, "127.0.0.2")
	assert.NotContains(t, v.get("/").body, "in trouble")
}

func TestAListThatIsCutSaysSoAndLeadsToTheRest(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v := s.stranger()
	v.do("/cluster/freeze", form("lasts", "1h"))
	for i := range 8 {
		c, ip := s.sdk(), fmt.Sprint("127.0.0.", 2+i)
		require.NoError(t, c.Register(t.Context(), fmt.Sprint("shop", i), provider(ip)))
		v.do(fmt.Sprintf("/instance/drain?service=shop%d&ip=%s&port=1", i, ip), form("force", "on"))
		c.Close()
	}
	page := s.await(v, "/", "8 instances held")
	for _, list := range []string{"holds", "troubled", "drains"} {
		assert.Contains(t, page, `href="/nacos/?more=`+list+`">and 2 more`)
	}
	assert.Contains(t, page, "Only the newest 6 events")
	assert.Equal(t, []int{6, 8}, []int{strings.Count(page, "Why?"), strings.Count(v.get("/?more=holds").body, "Why?")})

	for i := range 41 {
		s.comeAndGo(catalog.ServiceKey{Name: "jobs"}, fmt.Sprint("127.0.1.", 1+i))
	}
	assert.Regexp(t, `(?s)>and 1 more<.*and 35 earlier events.*Only the newest 30 events.*href="/nacos/timeline\?[^"]*service=jobs`, v.get("/explain?service=jobs").body)
}

func TestTheOverviewSpeaksOnlyOfWhatTheUserMayRead(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	for i, namespace := range []string{"dev", "prod", "prod", "prod"} {
		s.register(catalog.ServiceKey{Namespace: namespace, Name: fmt.Sprint("shop", i)}, "127.0.0.2")
	}
	s.addUser("dev", "dev:*:*", auth.Read)
	s.addUser("one", "prod:*:naming/shop1", auth.Read)
	require.NoError(t, nodetest.Change(t, s.Node, ops.CreateUser, s.admin, ops.Body(ops.NewUser{Name: "new", Password: password})))

	assert.Contains(t, s.login(auth.FirstAdmin).get("/").body, "Instances</span><b>4</b>")
	page := s.login("dev").get("/").body
	assert.Regexp(t, `(?s)only the services and configs that you may read.*Instances</span><b>1</b>.*peak 1`, page)
	assert.NotContains(t, page, "Connections")
	assert.NotContains(t, s.login("one").get("/").body, "<figure")
	page = s.login("new").get("/").body
	assert.Contains(t, page, "You have no rights yet")
	assert.NotRegexp(t, "All is well|first application", page)
}

func TestTheFirstCurlRegistersWhatStaysHealthy(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v := s.stranger()
	command := regexp.MustCompile(`curl \S+/nacos(\S+) -d '(.+?)'`).FindStringSubmatch(html.UnescapeString(v.get("/").body))
	require.Equal(t, "ok", v.send(http.MethodPost, command[1], "application/x-www-form-urlencoded", strings.NewReader(command[2])).body)
	instance, err := url.ParseQuery(command[2])
	require.NoError(t, err)
	instance.Set("service", instance.Get("serviceName"))
	s.await(v, "/instance?"+instance.Encode(), "the port accepts connections")
	assert.Contains(t, v.get("/").body, "All is well")
}

func TestANonVoterIsNotCatchingUp(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 2, withAuth("off"))
	nodetest.Start(t, withAuth("off"), func(s *node.Settings) {
		s.Peers, s.ClusterSecret, s.NonVoter = nodes[0].Settings.Peers, nodes[0].Settings.ClusterSecret, true
	})
	s := siteOf(t, nodes[0])
	assert.NotContains(t, s.await(s.stranger(), "/cluster", "Non-voter"), "Catching up")
}
