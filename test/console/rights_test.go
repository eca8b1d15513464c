package console

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// furnishStages adds dev and prod with a config each, and li.wei, who may write dev and read prod.
func furnishStages(t *testing.T, n *harness.Node) {
	for _, ns := range [][2]string{{"dev", "Development"}, {"prod", "Production"}} {
		n.Run("namespace", "create", ns[0], "--name", ns[1])
		call(t, n, http.MethodPost, "/v1/cs/configs", url.Values{"tenant": {ns[0]}, "dataId": {"orders.yaml"}, "group": {harness.Group}, "content": {"stage: " + ns[0]}})
	}
	call(t, n, http.MethodPost, "/v1/auth/users", url.Values{"username": {"li.wei"}, "password": {harness.AdminPassword}})
	n.Run("role", "grant", "developers", "dev:*:*", "rw")
	n.Run("role", "grant", "developers", "prod:*:*", "r")
	n.Run("role", "give", "developers", "li.wei")
}

func (b *tab) shown(selector string) string {
	b.t.Helper()
	return b.eval(`[...document.querySelectorAll(args[0])].filter(e => e.checkVisibility()).map(e => e.innerText)`, selector)
}

func TestWhatIsOfferedIsWhatIsAllowed(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	furnishStages(t, n)
	b := openAs(t, n, "li.wei")
	b.visit("/configs/new?ns=prod")
	assert.Equal(t, "dev", b.eval(`[...document.querySelector('[name=ns]').options].map(o => o.value)`))
	b.visit("/configs?ns=prod")
	b.see("#export", "prod")
	assert.Empty(t, b.shown(`.head a[href*="/new"], .head a[href*="/import"]`))

	b.visit("/configs")
	b.click("[name=id]:not([data-read-only])")
	b.see("#delete", "Delete")
	b.click("[name=id][data-read-only]")
	assert.Empty(t, b.shown("#delete, #export"))

	b.visit("/config?ns=prod&dataId=orders.yaml")
	b.see(".paint", "stage: prod")
	n.Run("role", "revoke", "developers", "prod:*:*", "r")
	b.see("#refusal", "Not allowed")
	assert.Empty(t, b.shown("#stale, .code"))
	assert.NotContains(t, b.eval(`document.body.innerHTML`), "stage: prod")
	assert.Equal(t, "true", b.eval(`document.querySelector('#quorum') !== null`), "the page can still warn of a lost quorum")
	n.Run("role", "grant", "developers", "prod:*:*", "r")
	b.see(".paint", "stage: prod")
	assert.Empty(t, b.shown("#refusal"))

	b.tour(chosenLooks(), stop{"mixed-configs", "/configs?ns=prod", nil}, stop{"mixed-compare", "/configs/compare?ns=dev&to=prod", nil})
}

func TestATabDoesNotActForWhoeverLoggedInNext(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	furnishStages(t, n)
	b := openAs(t, n, "li.wei")
	b.visit("/config/edit?ns=dev&dataId=orders.yaml")
	b.fill(editor, "stage: typed")
	page, err := b.page.Browser().Page(proto.TargetCreateTarget{})
	require.NoError(t, err)
	other := &tab{t: t, page: page, base: b.base}
	other.visit("/login")
	other.logIn(harness.AdminUser)
	require.NoError(t, page.Close())

	b.click("#review")
	b.see(".failure", `opened by "li.wei", and "nacos" has logged in since`)
	b.see(editor, "stage: typed")
	b.click(".failure [data-login]")
	b.fill("#relogin [name=password]", harness.AdminPassword)
	b.press(input.Enter)
	b.click("#review")
	b.click("#publish")
	b.see("#version", "li.wei")
	b.see(".paint", "stage: typed")
}

func TestMistakesAboutAccessAreRefusedWithTheTextKept(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	furnishStages(t, n)
	b := openAs(t, n, harness.AdminUser)
	for _, mistake := range [][4]string{
		{"/user?user=nacos", "#bind [name=role]", "devlopers", `did you mean "developers"`},
		{"/roles", "#grant [name=role]", "developers", "exists already"},
		{"/namespaces", "#create [name=name]", "production", "choose another name"},
	} {
		b.visit(mistake[0])
		b.fill(mistake[1], mistake[2])
		b.press(input.Enter)
		b.see(".failure", mistake[3])
		b.see(mistake[1], mistake[2])
	}

	b.visit("/user?user=nacos")
	for _, field := range []string{"current", "password", "again"} {
		b.fill("main [name="+field+"]", "only a guess")
	}
	b.press(input.Enter)
	b.see(".failure", "The current password is wrong")

	b.visit("/namespace?ns=prod")
	b.fill("[name=name]", "Live")
	n.Run("namespace", "update", "prod", "--description", "theirs")
	b.press(input.Enter)
	b.see(".failure", "someone has changed")
	b.see("[name=name]", "Live")
}

func TestANamespaceGoesAsItsPlanShowed(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3, harness.WithAuth(), harness.WithArgs("--auth", "observe"))
	n := nodes[0]
	furnishStages(t, n)
	inProd := func(c *constant.ClientConfig) { c.NamespaceId, c.AppName = "prod", "orders" }
	gosdk.Listen(t, gosdk.Config(t, []string{nodes[1].Addr()}, inProd), "orders.yaml") // Without a login, for the observe report.
	b := openAs(t, n, harness.AdminUser)
	b.visit("/config?ns=prod&dataId=orders.yaml")
	b.see(".legend", "Version 1 1")
	b.tour(chosenLooks(),
		stop{"namespaces-edit", "/namespaces", func(b *tab) {
			assert.Equal(t, "true", b.eval(`[...document.querySelectorAll('a.edit')].find(a => a.checkVisibility()).getBoundingClientRect().right <= innerWidth`), "Edit is off the screen")
		}},
		stop{"namespace-full", "/namespace?ns=prod", nil}, stop{"namespace-plan", "/namespace/delete?ns=prod&contents=delete", nil},
		stop{"role-plan", "/role/delete?role=developers", nil}, stop{"node-plan", "/cluster/remove?node=" + nodes[2].Addr(), nil},
		stop{"own-user", "/user?user=nacos", nil}, stop{"report", "/observed", nil}, stop{"report-enforce", "/observed/enforce?ns=prod", nil},
	)

	b = openAs(t, n, harness.AdminUser)
	b.visit("/cluster/remove?node=" + nodes[2].Addr())
	b.see("#plan", "Two voters will be left")
	b.visit("/namespace?ns=prod")
	b.click("#delete")
	b.see("#plan .listeners", "1")
	b.see("#plan", "prod:*:* r")
	call(t, n, http.MethodPost, "/v1/cs/configs", url.Values{"tenant": {"prod"}, "dataId": {"late.yaml"}, "group": {harness.Group}, "content": {"a: 1"}})
	b.click("#confirm")
	b.see("#moved", "")
	b.see("#plan", "late.yaml")
	b.click("#confirm")
	b.see("#flash", "")
	assert.NotContains(t, b.shown("#list"), "Production")
	assert.NotContains(t, n.Run("role", "list"), "prod:")
}
