package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

func TestAnInstanceIsEditedAndDisabled(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	query, v := "?"+s.furnish().Encode(), s.stranger()
	instance := func() catalog.Listing {
		detail, err := ops.GetService.Do(t.Context(), s.Ops(), s.admin, orders)
		require.NoError(t, err)
		return detail.Instances[0]
	}
	assert.Contains(t, v.get("/instance/disable"+query).body, "1 other instance serves")
	v.do("/instance/disable"+query, nil)
	v.do("/instance"+query, form("weight", "0", "metadata", `{"zone": "b"}`))
	assert.Equal(t, []any{0.0, false, "b"}, []any{instance().Weight, instance().Enabled, instance().Metadata.Get("zone")})
	assert.Equal(t, http.StatusBadRequest, v.post("/instance"+query, form("weight", "heavy")).status)
	assert.Equal(t, http.StatusBadRequest, v.post("/instance"+query, form("metadata", `{"a": 1}`)).status)

	last := strings.Replace(query, "127.0.0.2", "127.0.0.3", 1)
	assert.Contains(t, v.get("/instance/drain"+last).body, "No other instance serves")
	assert.Equal(t, http.StatusConflict, v.post("/instance/drain"+last, nil).status)

	v.do("/instance/enable"+query, nil)
	v.do("/instance"+query, form("weight", "", "metadata", ""))
	assert.True(t, instance().Edit.IsZero())
}

func TestAServiceGetsAThresholdAndACheck(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v := s.stranger()
	v.do("/services/new", form("service", "db", "persistent", "on"))
	v.do("/service/settings?service=db", form("threshold", "0.6", "metadata", `{"team": "data"}`))
	assert.Equal(t, http.StatusBadRequest, v.post("/service/settings?service=db", form("threshold", "60")).status)
	v.do("/service/check?service=db&cluster=DEFAULT", form("type", "HTTP", "path", "/up", "port", "81"))
	detail, err := ops.GetService.Do(t.Context(), s.Ops(), s.admin, catalog.ServiceKey{Name: "db"})
	require.NoError(t, err)
	assert.Equal(t, []any{0.6, "data", false}, []any{detail.Settings.ProtectThreshold, detail.Settings.Metadata["team"], detail.Settings.Ephemeral})
	assert.Equal(t, catalog.Check{Type: catalog.CheckHTTP, Port: 81, Path: "/up", ExpectedStatus: 200}, detail.Settings.Cluster("DEFAULT").Check)

	v.do("/service/check?service=db&cluster=DEFAULT", form("type", "MYSQL", "user", "probe", "password", secret, "query", "select 1"))
	assert.NotContains(t, v.get("/service/settings?service=db").body, secret)
	v.do("/service/delete?service=db", nil)
	assert.Contains(t, v.get("/").body, "Connect your first application")
}

func TestUsersGetRightsAndTheReportEmpties(t *testing.T) {
	t.Parallel()
	s := start(t, "observe")
	v := s.login(auth.FirstAdmin)
	v.do("/users", form("user", "cart", "password", password, "again", password))
	cart := auth.Caller{Client: auth.Client{App: "cart-app"}, Credentials: auth.Credentials{Username: "cart", Password: password}}
	s.put(settings, "a: 1")
	read := func() error {
		_, err := ops.FetchConfig.Do(t.Context(), s.Ops(), cart, ops.ConfigFetch{Key: settings})
		return err
	}
	require.NoError(t, read())
	assert.Contains(t, v.get("/observed").body, "public:SHOP:config/orders.yaml")
	assert.Contains(t, v.get("/observed/enforce?ns=public").body, "cart-app")
	assert.Contains(t, v.get("/observed/enforce?ns=public").body, "read public:SHOP:config/orders.yaml · ")
	v.do("/observed/enforce?ns=public", nil)
	require.ErrorIs(t, read(), auth.ErrNoRight)

	v.do("/roles", form("role", "shop", "ns", "public", "group", "SHOP", "right", "r"))
	v.do("/user/bind?user=cart", form("role", "shop"))
	require.NoError(t, read())
	assert.Contains(t, v.get("/observed").body, "No call in that time would have been refused")
	assert.Contains(t, v.get("/role/delete?role=shop").body, "<b>cart</b>")
	v.do("/role/revoke?role=shop&resource=public:SHOP:*&right=r", nil)
	require.ErrorIs(t, read(), auth.ErrNoRight)
}

func TestClientsAndNeighboursAreGatheredFromAllNodes(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 2, withAuth("off"))
	for i, name := range []string{"gateway", "orders", "stock"} {
		c, err := nacostest.Dial(t.Context(), nodes[i%2].GRPCAddress(), nacostest.Options{Agent: fmt.Sprint("Nacos-Java-Client:v2.", i%2)})
		require.NoError(t, err)
		t.Cleanup(c.Close)
		require.NoError(t, c.Register(t.Context(), name, wire.Instance{IP: "127.0.0.2", Port: 1 + i, Weight: 1, Healthy: true, Enabled: true, Ephemeral: true}))
		if callee := map[string]string{"gateway": "orders", "orders": "stock"}[name]; callee != "" {
			_, err = c.Subscribe(t.Context(), callee)
			require.NoError(t, err)
		}
	}
	v := siteOf(t, nodes[0]).stranger()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Regexp(t, `(?s)id="called-by".*>gateway</a>.*id="calls".*>stock</a>`, v.get("/service?service=orders").body)
	}, time.Minute, 20*time.Millisecond)
	assert.Regexp(t, `(?s)v2\.0</a>.*?<b>2</b>.*v2\.1</a>.*?<b>1</b>`, v.get("/clients").body)
	assert.Equal(t, 1, strings.Count(v.get("/clients?agent=Nacos-Java-Client:v2.1").body, "<tr data-key"))
	require.EventuallyWithT(t, func(t *assert.CollectT) { // At the turn of a sample, one node may be ahead.
		assert.Contains(t, v.get("/").body, "Connections</span><b>3</b>")
	}, time.Minute, 20*time.Millisecond)

	v.do("/cluster/freeze", form("lasts", "15m"))
	assert.Contains(t, v.get("/").body, "Eviction is frozen")
	v.do("/cluster/freeze?end=on", nil)
	assert.NotContains(t, v.get("/").body, "Eviction is frozen")
}

func TestAStaleFormUndoesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	query, v := "?"+s.furnish().Encode(), s.stranger()
	for _, f := range []struct {
		page, action string
		nth          int
		theirs, mine url.Values
	}{
		{"/instance", "/instance", 0, form("weight", "0"), form("metadata", `{"a": "b"}`)},
		{"/service/settings", "/service/settings", 0, form("threshold", "0.5"), form("metadata", `{"a": "b"}`)},
		{"/service/settings", "/service/check", 1, form("type", "NONE"), form("type", "TCP")},
	} {
		open := func() {
			f.mine.Set("seen", regexp.MustCompile(`name="seen" value="(\w+)"`).FindAllStringSubmatch(v.get(f.page+query).body, -1)[f.nth][1])
		}
		open()
		v.do(f.action+query, f.theirs)
		assert.Equal(t, http.StatusConflict, v.post(f.action+query, f.mine).status, f.action)
		open()
		v.do(f.action+query, f.mine)
	}
}

func TestTheOverviewCountsServicesThatNobodyServes(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v := s.stranger()
	s.register(catalog.ServiceKey{Name: "stock"}, "127.0.0.2")
	assert.NotContains(t, v.get("/").body, "in trouble")
	v.do("/instance/disable?service=stock&ip=127.0.0.2&port=1", nil)
	assert.Contains(t, v.get("/").body, "1 service in trouble")

	c, err := nacostest.Dial(t.Context(), s.GRPCAddress(), nacostest.Options{})
	require.NoError(t, err)
	require.NoError(t, c.Register(t.Context(), "cart", wire.Instance{IP: "127.0.0.3", Port: 1, Weight: 1, Healthy: true, Enabled: true, Ephemeral: true}))
	c.Close()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Contains(t, v.get("/").body, "Lost its last instance")
	}, time.Minute, 20*time.Millisecond)
}

func TestRepeatedWordsAreSearchedOnce(t *testing.T) {
	t.Parallel()
	assert.Equal(t, browse.Search{"a", "b"}, browse.NewSearch(strings.Repeat("b A*", 1000)))
}
