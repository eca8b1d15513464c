package console

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// provide runs an instance with a connection of its own. die ends both without a word.
func provide(t *testing.T, n *harness.Node, service string) (p *harness.Provider, die func()) {
	p, client := harness.NewProvider(t), gosdk.Naming(t, []string{n.Addr()}, asApp(service)...)
	gosdk.Register(t, client, service, p)
	return p, func() { p.Close(); client.CloseClient() }
}

func call(t *testing.T, n *harness.Node, method, path string, form url.Values) {
	t.Helper()
	status, body, err := n.Do(method, "/nacos"+path, form)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, status, body)
}

func TestAnInstanceIsDrainedWithLiveProgress(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	leaving, _ := provide(t, n, "orders")
	staying, _ := provide(t, n, "orders")
	gateway := gosdk.Naming(t, []string{n.Addr()}, asApp("gateway")...)
	gosdk.Register(t, gateway, "gateway", harness.NewProvider(t))
	caller := gosdk.Subscribe(t, gateway, "orders")
	caller.Wait(leaving.Addr, staying.Addr)

	b := openAs(t, n, harness.AdminUser)
	b.visit("/services")
	b.fill("[name=q]", "ORD")
	b.press(input.Enter)
	b.eval(`location.search.includes('ORD') || notYet`)
	b.click("#list .name a")
	b.see("#three", "Up to date 1")
	b.see("#called-by", "gateway")
	b.click(`#instances [data-key^="` + leaving.Addr + `"] .drain`)
	b.see(".confirm", "1 other instance serves")
	b.see(".confirm", "1 subscriber follows")

	call(t, n, http.MethodPut, "/v1/ns/operator/switches", url.Values{"entry": {"pushEnabled"}, "value": {"false"}})
	b.click("#confirm")
	b.see("#drain", "Do not stop it yet")
	b.see("#drain .legend", "Still waiting 1")
	call(t, n, http.MethodPut, "/v1/ns/operator/switches", url.Values{"entry": {"pushEnabled"}, "value": {"true"}})
	b.see("#drain", "It can be stopped")
	caller.Wait(staying.Addr)

	b.click("#undrain button")
	caller.Wait(leaving.Addr, staying.Addr)
}

func TestTheCauseOfAnEvictionIsFound(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	b := openAs(t, n, harness.AdminUser)
	b.see("#first", "server-addr="+n.Addr())
	provide(t, n, "orders")
	victim, die := provide(t, n, "orders")
	b.see("#verdict", "2 of 2")

	die()
	b.see("#losses", victim.Addr)
	b.click("#losses .why")
	b.see("#diagnosis", "The process died")
	b.see(".evidence", "port refused")
	b.click(`.crumbs a[href*="/service?"]`)
	b.see("#lanes", victim.Addr)
	b.see("#diagnosis", "The process died")
	b.click("[name=language]")
	b.see("#diagnosis", "进程已退出")
	b.visit("/timeline")
	b.see(".events .prose", "端口拒绝连接（历时")
}

func TestMarkupShowsAsText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)><script>alert(2)</script>`
	n := harness.StartNode(t)
	b := open(t, n)
	b.visit("/services")
	b.see("#list", "No service matches")
	instance := gosdk.Instance(markup, harness.NewProvider(t))
	instance.Metadata = map[string]string{"note": markup}
	_, err := gosdk.Naming(t, []string{n.Addr()}).RegisterInstance(instance)
	require.NoError(t, err)
	b.see("#list", markup)
	b.click("#list .name a")
	b.see("h1", markup)
	b.click("#instances a")
	b.see("#facts dl", "note="+markup)

	require.NoError(t, n.Publish("page.html", "</textarea>"+markup))
	b.visit("/config/edit?dataId=page.html")
	b.see(".paint", "</textarea>"+markup)
	b.retype("</textarea>", "<b>")
	b.click("#review")
	b.see(".diff .added", "<b>"+markup)
	b.fill("[name=message]", markup)
	b.publish()
	b.visit("/timeline")
	b.see("#list", "version 2: "+markup)
	assert.Equal(t, "0", b.eval(`document.querySelectorAll('main img, main script').length`))
}

func TestLiveUpdatesLeaveTheUserAlone(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	require.NoError(t, n.Publish("middle", "1"))
	b := open(t, n)
	b.visit("/configs")
	b.fill("[name=q]", "half typed")
	b.click(`[aria-label=middle]`)
	require.NoError(t, n.Publish("ahead", "1"))
	b.see("#list", "ahead")
	assert.Equal(t, "middle,true,false,half typed", b.eval(`[document.activeElement.ariaLabel, document.activeElement.checked,
		document.querySelector('[aria-label=ahead]').checked, document.querySelector('[name=q]').value]`))

	b.eval(`getSelection().selectAllChildren(document.querySelector('#list td.number'))`)
	require.NoError(t, n.Publish("ahead", "2"))
	b.eval(`performance.clearResourceTimings()`)
	b.eval(`performance.getEntriesByType('resource').length >= 2 || notYet`)
	assert.Equal(t, "1", b.eval(`getSelection()`))
	b.eval(`getSelection().removeAllRanges()`)
	b.see("#list td.number", "2")

	n.Kill()
	b.see("#stale", "may be out of date")
}
