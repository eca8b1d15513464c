package console_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/parallel"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestPutBackSaysWhetherTheInstanceTakesTraffic(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	query, v := "?"+s.furnish().Encode(), s.stranger()
	putBack := func() string {
		v.do("/instance/drain"+query, nil)
		v.do("/instance/undrain"+query, nil)
		return v.get("/instance" + query).body
	}
	assert.Contains(t, putBack(), "takes traffic again")
	assert.Contains(t, v.get("/explain"+query).body, "drained it for a time")
	assert.NotContains(t, v.get("/explain"+query).body, "left in order")
	v.do("/instance"+query, form("weight", "0"))
	assert.Contains(t, putBack(), "has the weight 0 and takes no traffic")
	v.do("/instance/disable"+query, nil)
	assert.Contains(t, putBack(), "is disabled and takes no traffic")
}

func TestAnInstanceOfWeightZeroServesOnNoPage(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	query, v := "?"+s.furnish().Encode(), s.stranger()
	v.do("/instance"+query, form("weight", "0"))
	for path, want := range map[string]string{
		"/": "serving: 1 of 2", "/services": "1 / 2", "/service" + query: "<b>1<small> / 2", "/instance" + query: ">Weight 0<",
	} {
		assert.Contains(t, v.get(path).body, want, path)
	}
	counted, err := ops.CountServices.Do(t.Context(), s.Ops(), s.admin, ops.ServiceFilter{})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2}, []int{counted[0].Serving, counted[0].Given.AsHealthy})

	v.do("/instance"+strings.Replace(query, "127.0.0.2", "127.0.0.3", 1), form("weight", "0"))
	assert.Contains(t, v.get("/").body, "1 service in trouble")
}

func TestAMistakenCheckIsNotSaved(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v := s.stranger()
	v.do("/services/new", form("service", "db", "persistent", "on"))
	const check = "/service/check?service=db&cluster=DEFAULT"
	for field, values := range map[string][]string{
		"status": {"999", "-1", "0", "101"}, "headers": {"nonsense", "A:1|b", "a b:1", ":1"}, "path": {"http://x/y", "//x/y", "/a b", "/%zz", "/a#b"},
	} {
		for _, value := range values {
			got := v.post(check, form("type", "HTTP", field, value))
			assert.Equal(t, http.StatusBadRequest, got.status, value)
			assert.Regexp(t, "not between 200 and 599|is not a header|is not a path", got.body, value)
		}
	}
	assert.Contains(t, v.get("/service/settings?service=db").body, `value="TCP" selected`)
	v.do(check, form("type", "HTTP", "status", "204", "headers", "Host: a:80 | Accept:*/*|", "path", "health?next=http://x/y"))
	assert.NotContains(t, v.post("/service/settings?service=db", form("metadata", `{"a": 1}`)).body, "map[string]")
}

func TestOfFormsOpenedTogetherOnlyOneIsSaved(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 2, withAuth("off"))
	s := siteOf(t, nodes[0])
	s.stranger().do("/services/new", form("service", "db", "persistent", "on"))
	page := s.await(siteOf(t, nodes[1]).stranger(), "/service/settings?service=db", `name="seen"`)
	seen := regexp.MustCompile(`name="seen" value="(\w+)"`).FindAllStringSubmatch(page, -1)
	for i, action := range []string{"/service/settings?service=db", "/service/check?service=db&cluster=DEFAULT"} {
		statuses := parallel.Map([]string{"1", "2", "3", "4"}, func(n string) int {
			return siteOf(t, nodes[n[0]%2]).stranger().post(action, form("seen", seen[i][1], "threshold", "0."+n, "type", "TCP", "port", n)).status
		})
		assert.ElementsMatch(t, []int{http.StatusSeeOther, http.StatusConflict, http.StatusConflict, http.StatusConflict}, statuses, action)
	}
}

func TestAPartOfAnAddressIsFound(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	for name, ip := range map[string]string{"a": "127.1.4.2", "b": "127.1.4.20", "c": "127.1.40.2"} {
		s.register(catalog.ServiceKey{Name: name}, ip)
	}
	for path, want := range map[string]int{
		"/services?q=127.1.4.": 2, "/services?q=127.1.4.2": 1, "/services?q=.40.2:1": 1, "/services?q=127.1.*": 3, "/services?q=127.2.": 0, "/timeline?address=127.1.4.": 2,
	} {
		assert.Equal(t, want, strings.Count(s.stranger().get(path).body, "<tr data-key"), path)
	}
}

func TestTheTimelineOffersNamespacesOfWhichOnlyEventsAreLeft(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	key := catalog.ServiceKey{Namespace: "fleeting", Name: "jobs"}
	s.comeAndGo(key, "127.0.0.2")
	require.NoError(t, nodetest.Change(t, s.Node, ops.DeleteService, s.admin, key))
	s.addUser("outsider", "public:*:*", auth.Read)
	assert.Contains(t, s.login(auth.FirstAdmin).get("/timeline?kind=held").body, `<option value="fleeting"`)
	assert.NotContains(t, s.login("outsider").get("/timeline").body, "fleeting")
}

func TestAnUnhealthyInstanceShowsItsCheckOnEveryNode(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 2, withAuth("off"))
	siteOf(t, nodes[0]).persist("db", "127.0.0.2")
	for _, n := range nodes {
		s := siteOf(t, n)
		s.await(s.stranger(), "/instance?service=db&ip=127.0.0.2&port=1", "ago: the port refuses connections")
	}
}
