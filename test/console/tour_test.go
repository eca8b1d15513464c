package console

import (
	"crypto/rand"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

var shots = flag.String("shots", "", "directory for a screenshot of every page, in each language, theme and width")

const ordersYAML = `# 订单服务 / order service
server:
  port: 8080
spring:
  datasource:
    url: "jdbc:mysql://db-1.internal:3306/orders"
    password: ${ORDERS_DB_PASSWORD}
    hikari:
      maximum-pool-size: 20
      connection-timeout: 3000
orders:
  express-checkout: false
  retry:
    attempts: 3
    backoff: 200ms
  regions:
    - cn-hangzhou
    - eu-central
`

// A look is a language, a theme and a width.
type look struct {
	language, theme string
	width           int
}

var plain = look{"en", "light", 1280}

// chosenLooks returns the one that is hardest to fit, or all for screenshots.
func chosenLooks() []look {
	if *shots == "" {
		return []look{{"zh-CN", "dark", 375}}
	}
	return []look{plain, {"zh-CN", "light", 1280}, {"en", "dark", 1280}, {"zh-CN", "dark", 375}, {"en", "light", 375}}
}

// A stop is a page, and what to do on it first.
type stop struct {
	name, path string
	then       func(*tab)
}

// TestEveryPageFits tours a busy cluster. No page may be wider than the window.
func TestEveryPageFits(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3, harness.WithAuth(), harness.WithArgs("--auth", "observe"))
	b := openAs(t, nodes[0], harness.AdminUser)
	b.inspect(stop{"empty", "/", nil})
	instance := furnishServices(t, nodes)
	furnishConfigs(t, nodes, b)
	const orders, config, limits = "?service=orders", "?dataId=orders.yaml", "?dataId=limits.json"
	b.visit("/instance/drain" + orders + instance)
	b.click("#confirm")
	b.see("#drain", "Progress")

	b.tour(chosenLooks(), []stop{
		{"overview", "/", nil}, {"services", "/services", nil}, {"service-new", "/services/new", nil},
		{"service", "/service" + orders, func(b *tab) { b.see("#diagnosis .note", "") }},
		{"service-settings", "/service/settings?service=mysql", nil}, {"explain", "/explain" + orders, nil},
		{"instance", "/instance" + orders + instance, nil}, {"drain", "/instance/drain" + orders + instance, nil},
		{"configs", "/configs", func(b *tab) { b.click("[name=id]") }}, {"configs-search", "/configs?content=timeout", nil},
		{"config", "/config" + config, nil}, {"config-new", "/configs/new", nil},
		{"history", "/config/history" + config, nil}, {"version", "/config/version" + config + "&version=2", nil},
		{"editor", "/config/edit?dataId=stock.yaml", func(b *tab) { b.fill(editor, ordersYAML+" oops: [\n"); b.see(".paint .wrong", "") }},
		{"review", "/config/edit?dataId=gateway.yaml", func(b *tab) {
			b.fill(editor, strings.NewReplacer("20\n", "50\n", "false", "true").Replace(ordersYAML))
			b.click("#review")
			b.click("[name=mode][value=automatic]")
			b.click("#aim")
			b.see("#target", "")
		}},
		{"rollout", "/config/rollout" + config, nil}, {"promote", "/config/promote" + config + "&version=3", nil},
		{"clone", "/config" + limits, func(b *tab) { b.click(`a[href*="/clone"]`); b.see(".choices", "") }},
		{"import", "/configs/import", nil}, {"compare", "/configs/compare?to=staging", nil}, {"compare-one", "/config/compare" + config + "&to=staging", nil},
		{"releases", "/releases", nil}, {"release", "/release?dataId=manifest.json", nil}, {"release-new", "/releases/new", nil},
		{"namespaces", "/namespaces", nil}, {"namespace", "/namespace?ns=staging", nil},
		{"quotas", "/quotas", nil}, {"quota", "/quota?ns=staging", nil},
		{"key-issued", "/keys", func(b *tab) {
			b.fill("#create [name=name]", "ci-"+rand.Text()[:4])
			b.fill("#create [name=role]", "developers")
			b.click("#create button")
			b.see("#issued", "")
		}},
		{"keys", "/keys", nil},
		{"users", "/users", nil}, {"user", "/user?user=li.wei", nil}, {"roles", "/roles", nil}, {"role", "/role?role=developers", nil},
		{"observed", "/observed", nil}, {"account", "/account", nil}, {"clients", "/clients", nil}, {"cluster", "/cluster", nil},
		{"disable", "/instance/disable" + orders + instance, nil}, {"service-delete", "/service/delete?service=mysql", nil},
		{"instance-remove", "/service?service=mysql", func(b *tab) { b.click("#instances a"); b.click("#remove"); b.see(".confirm", "") }},
		{"instance-down", "/instance/down" + orders + instance, nil},
		{"config-delete", "/config" + config, func(b *tab) { b.click(`a[href*="/configs/delete"]`); b.see(".confirm", "") }},
		{"gray-delete", "/config/gray/delete?dataId=payments.yaml&gray=tag_canary", nil}, {"abort", "/config/abort" + config + "&version=3", nil},
		{"clone-review", "/config/compare" + config + "&to=staging", func(b *tab) { b.click(`a[href*="/clone"]`); b.click("#review"); b.see(".change", "") }},
		{"namespace-delete", "/namespace/delete?ns=staging&contents=keep", nil}, {"enforce", "/observed/enforce?ns=public", nil}, {"freeze", "/cluster/freeze", nil},
		{"user-delete", "/user/delete?user=li.wei", nil}, {"unbind", "/user/unbind?user=li.wei&role=developers", nil},
		{"role-delete", "/role/delete?role=developers", nil}, {"revoke", "/role/revoke?role=developers&resource=staging:*:*&right=rw", nil},
		{"relogin", "/account", func(b *tab) { b.eval(`document.querySelector('[data-login]').click()`) }},
		{"timeline", "/timeline", nil}, {"error", "/user?user=nobody", nil}, {"login", "/login", nil},
	}...)
}

func (b *tab) tour(looks []look, stops ...stop) {
	for _, l := range looks {
		b.resize(l.width, 800)
		b.visit("/account")
		if b.eval(`document.documentElement.lang`) != l.language {
			b.click("[name=language]")
			b.eval(`document.documentElement.lang === args[0] || notYet`, l.language)
		}
		if b.eval(`document.documentElement.dataset.theme`) != l.theme {
			b.click("[name=theme][value=" + l.theme + "]")
			b.eval(`document.documentElement.dataset.theme === args[0] || notYet`, l.theme)
		}
		for _, s := range stops {
			b.visit(s.path)
			if s.then != nil {
				s.then(b)
			}
			assert.Equal(b.t, "0", b.eval(`document.documentElement.scrollWidth - document.documentElement.clientWidth`), "%s is too wide", s.name)
			assert.Equal(b.t, strconv.FormatBool(s.name == "error"), b.eval(`!!document.querySelector('.failure')`), s.name)
			if *shots != "" {
				picture, err := b.page.Screenshot(b.eval(`document.querySelector('dialog[open]')`) == "null", nil)
				require.NoError(b.t, err)
				require.NoError(b.t, os.WriteFile(filepath.Join(*shots, fmt.Sprintf("%s-%s-%d-%s.png", l.language, l.theme, l.width, s.name)), picture, 0o600))
			}
		}
	}
}

func placeOf(p *harness.Provider) string { return fmt.Sprintf("&ip=%s&port=%d", p.IP, p.Port) }

// furnishServices returns the parameters that name an instance of orders.
func furnishServices(t *testing.T, nodes harness.Cluster) (instance string) {
	callees := map[string][]string{"gateway": {"orders", "accounts"}, "checkout": {"orders"}, "orders": {"stock", "payments"}}
	for i, service := range []string{"stock", "payments", "accounts", "orders", "gateway", "orders", "checkout", "orders", "gateway"} {
		p, client := harness.NewProvider(t), gosdk.Naming(t, []string{nodes[i%3].Addr()}, asApp(service)...)
		registration := gosdk.Instance(service, p)
		registration.Metadata = map[string]string{"version": "2.4.1", "zone": "zone-" + string(rune('a'+i%3))}
		_, err := client.RegisterInstance(registration)
		require.NoError(t, err)
		for _, callee := range callees[service] {
			gosdk.Subscribe(t, client, callee)
		}
		if service == "orders" {
			instance = placeOf(p)
		}
	}
	_, die := provide(t, nodes[1], "orders")
	for _, up := range []bool{true, false} {
		p := harness.NewProvider(t)
		if !up {
			p.Close()
		}
		call(t, nodes[0], http.MethodPost, "/v1/ns/instance", url.Values{
			"serviceName": {"mysql"}, "ip": {p.IP}, "port": {strconv.Itoa(p.Port)}, "ephemeral": {"false"}, "healthy": {strconv.FormatBool(up)},
		})
	}
	gosdk.Subscribe(t, gosdk.Naming(t, []string{nodes[0].Addr()}), "stock") // Without a login, for the observe report.
	die()
	return instance
}

func furnishConfigs(t *testing.T, nodes harness.Cluster, b *tab) {
	n := nodes[0]
	post := func(path string, pairs ...string) {
		form := url.Values{}
		for i := 0; i < len(pairs); i += 2 {
			form.Set(pairs[i], pairs[i+1])
		}
		call(t, n, http.MethodPost, path, form)
	}
	post("/v1/console/namespaces", "customNamespaceId", "staging", "namespaceName", "预发环境", "namespaceDesc", "Rehearsals before production")
	post("/v1/auth/users", "username", "li.wei", "password", harness.AdminPassword)
	post("/v1/auth/roles", "username", "li.wei", "role", "developers")
	post("/v1/auth/permissions", "role", "developers", "resource", "staging:*:*", "action", "rw")
	post("/v1/auth/permissions", "role", "developers", "resource", "public:*:naming/*", "action", "r")
	for _, name := range []string{"orders", "gateway", "stock", "payments"} {
		post("/v1/cs/configs", "dataId", name+".yaml", "group", harness.Group, "type", "yaml", "content", ordersYAML, "desc", "Settings of the "+name+" service", "appName", name)
	}
	post("/v1/cs/configs", "tenant", "staging", "dataId", "orders.yaml", "group", harness.Group, "content", strings.Replace(ordersYAML, "db-1", "db-test", 1))
	post("/v1/cs/configs", "dataId", "payments.yaml", "group", harness.Group, "tag", "canary", "content", ordersYAML)
	dir := t.TempDir()
	for name, content := range map[string]string{"limits.json": `{"ordersPerSecond": 500}`, "routes.properties": "orders.timeout=2s\n"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	n.Run("config", "apply", dir, "--message", "Limits for the winter sale")
	for i := range 4 {
		listen(t, nodes[i%3], fmt.Sprint("orders-", i), "orders.yaml")
	}
	b.visit("/config?dataId=orders.yaml")
	b.see(".legend", "Version 1 4")
	for _, edit := range [][3]string{{"3000", "5000", "Wait longer for the pool"}, {"false", "true", "Try express checkout"}} {
		b.click("#edit")
		b.retype(edit[0], edit[1])
		b.click("#review")
		b.fill("[name=message]", edit[2])
		if edit[1] == "true" {
			b.aim("percent", "25")
		}
		b.publish()
	}
}
