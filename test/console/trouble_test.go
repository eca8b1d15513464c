package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

func TestNoPageGivesAnAllClearWithoutAQuorum(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3)
	staying, _ := provide(t, nodes[0], "orders")
	caller := gosdk.Subscribe(t, gosdk.Naming(t, []string{nodes[0].Addr()}, asApp("gateway")...), "orders")
	b := open(t, nodes[0])
	b.inspect(stop{"cluster-whole", "/cluster", func(b *tab) { // Remove is on the screen at any width.
		b.eval(`document.querySelector('#nodes .ends a').getBoundingClientRect().right <= innerWidth || offScreen`)
	}})

	// The editor is not kept up to date, and learns of it all the same.
	b.visit("/configs/new")
	b.fill(editor, "a: 1")
	assert.Empty(t, b.eval(`document.querySelector('#quorum').innerText`))
	nodes[1].Stop()
	nodes[2].Stop()
	b.see("#quorum", "Fails: changing configs")
	b.see("#quorum", "Works: reading")
	b.see(editor, "a: 1")

	banner := says("#quorum", "reaches no quorum", "无法联系到多数派")
	b.inspect(stop{"no-quorum-overview", "/", banner}, stop{"no-quorum-import", "/configs/import", banner}, stop{"no-quorum-cluster", "/cluster", func(b *tab) {
		banner(b)
		assert.Equal(t, "null", b.eval(`document.querySelector('#agreement .good, #nodes .ends a')`))
	}})
	late, _ := provide(t, nodes[0], "orders")
	caller.Wait(staying.Addr, late.Addr)

	b.visit("/cluster")
	nodes[1].Start()
	b.see("#nodes", "Remove")
	b.eval(`document.querySelector('#quorum').checkVisibility() && stillThere`)
}

func TestOneSaveKeepsWhatWasTypedInTheOtherForm(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	p, _ := provide(t, n, "orders")
	b := open(t, n)
	b.visit("/service/settings?service=orders")
	b.fill("#values [name=threshold]", "0.4")
	b.fill(".checker [name=port]", "8081")
	b.click("#values button")
	b.see("#flash", "Saved")
	b.see(".checker [name=port]", "8081")

	// The saved form has the new version, and the other still has the one that it was opened with.
	b.fill("#values [name=threshold]", "0.5")
	b.click("#values button")
	b.eval(`document.querySelector('[name=threshold]').defaultValue === '0.5' || notYet`)
	call(t, n, http.MethodPut, "/v1/ns/cluster", url.Values{
		"serviceName": {"orders"}, "clusterName": {"DEFAULT"}, "checkPort": {"9090"}, "useInstancePort4Check": {"false"}, "healthChecker": {`{"type":"TCP"}`},
	})
	b.fill("#values [name=threshold]", "0.6")
	b.click("#values button")
	b.eval(`document.querySelector('[name=threshold]').defaultValue === '0.6' || notYet`)
	b.click(".checker button")
	b.see(".checker .failure", "changed after you opened them")
	b.see(".checker [name=port]", "8081")

	b.visit("/instance/disable?service=orders" + placeOf(p))
	b.click("#confirm")
	b.fill("#edit [name=weight]", "7")
	b.click("#enable button")
	b.see("#head", "Healthy")
	b.see("#edit [name=weight]", "7")
}

func TestTroubleIsFoundAndRead(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	b := open(t, n)
	b.inspect(stop{"first-run", "/", says("#first", "stays healthy", "保持健康")})
	down := harness.NewProvider(t)
	down.Close()
	call(t, n, http.MethodPost, "/v1/ns/instance", url.Values{"serviceName": {"mysql"}, "ip": {down.IP}, "port": {strconv.Itoa(down.Port)}, "ephemeral": {"false"}})
	gateway := gosdk.Naming(t, []string{n.Addr()}, asApp("gateway")...)
	for i := range 7 {
		gosdk.Subscribe(t, gateway, fmt.Sprint("stock-", i))
	}

	b.visit("/services")
	b.fill("[name=q]", down.IP[:strings.LastIndex(down.IP, ".")+1])
	b.press(input.Enter)
	b.eval(`location.search.includes('127') || notYet`)
	b.click("#list .name a")
	b.click("#instances a")
	b.see("#facts", "the port refuses connections")

	b.visit("/service/settings?service=mysql")
	b.fill("[name=metadata]", `{"tier": 1}`)
	b.click("#values button")
	b.see(".failure", "text in quotes")

	b.inspect(
		stop{"wanted-overview", "/", says("#troubled", "and 2 more", "另有 2 项")},
		stop{"wanted-services", "/services?troubled=on", says("#list", "1 subscriber waits", "1 个订阅者在等待")},
		stop{"wanted-service", "/service?service=stock-1", says("#wanted", "nothing healthy to call", "无健康实例可调")},
		stop{"checked-instance", "/instance?service=mysql" + placeOf(down), says("#facts", "s ago: the port refuses", "秒前的结果：端口拒绝连接")},
		stop{"checked-explain", "/explain?service=mysql", nil},
	)
	b.visit("/")
	b.click("#troubled .more a")
	b.see("#troubled", "mysql")
}
