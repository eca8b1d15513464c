package console

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// inspect tours some pages, and leaves the tab in English.
func (b *tab) inspect(stops ...stop) {
	b.tour(chosenLooks(), stops...)
	b.tour([]look{plain})
}

// says expects a text in the language of the page.
func says(selector, english, chinese string) func(*tab) {
	return func(b *tab) {
		b.see(selector, map[string]string{"en": english, "zh-CN": chinese}[b.eval(`document.documentElement.lang`)])
	}
}

func TestTheOverviewLeadsToHoldsAndLaggingSubscribers(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	b := open(t, n)
	b.visit("/cluster/freeze") // The hold must outlast a slow test.
	b.click("#confirm")
	b.see("#cluster", "frozen until")

	staying, _ := provide(t, n, "orders")
	held, client := harness.NewProvider(t), gosdk.Naming(t, []string{n.Addr()})
	gosdk.Register(t, client, "orders", held)
	caller := gosdk.Subscribe(t, gosdk.Naming(t, []string{n.Addr()}, asApp("gateway")...), "orders")
	caller.Wait(staying.Addr, held.Addr)
	client.CloseClient()
	call(t, n, http.MethodPut, "/v1/ns/operator/switches", url.Values{"entry": {"pushEnabled"}, "value": {"false"}})
	late, _ := provide(t, n, "orders")

	b.visit("/")
	b.see("#holds", held.Addr)
	b.see("#holds", "public")
	b.see("#lags", "1 behind for")
	b.see("#lags", "public")
	b.see("#state", "now false")
	b.see("#verdict", "1 instance held")
	b.see("#verdict", "1 subscriber lagging")
	instance := "?service=orders" + placeOf(held)
	b.inspect(
		stop{"held-overview", "/", nil}, stop{"held-cluster", "/cluster", nil}, stop{"unfreeze", "/cluster/freeze?end=on", nil},
		stop{"held-service", "/service?service=orders", func(b *tab) { b.see("#diagnosis .note", "") }},
		stop{"held-instance", "/instance" + instance, says("#facts", "held after connection-closed", "因连接断开已暂留")},
		stop{"unhold", "/instance/release" + instance, nil},
		stop{"held-explain", "/", func(b *tab) { b.click(`#holds a[href*="/explain"]`); b.see("#events", held.Addr) }},
	)

	b.visit("/")
	b.click("#lags a")
	b.click(`#instances [data-key^="` + held.Addr + `"] a`)
	b.click("#release")
	b.click("#confirm")
	b.see("#flash", "Removed")
	call(t, n, http.MethodPut, "/v1/ns/operator/switches", url.Values{"entry": {"pushEnabled"}, "value": {"true"}})
	caller.Wait(staying.Addr, late.Addr)
	b.visit("/")
	b.eval(`document.querySelector('#holds, #lags') && stillThere`)
}

func TestConnectionsAreRebalancedAndNodesRemoved(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3)
	remove := func(n *harness.Node) func(*tab) {
		return func(b *tab) {
			b.focus("#nodes a")
			b.eval(`[...document.querySelectorAll('#nodes tr')].find(row => row.cells[0].innerText.includes(args[0])).querySelector('a').click()`, n.Addr())
			b.see(".confirm h1", n.Addr())
		}
	}
	nodes[2].Stop()
	var providers []*harness.Provider
	for range 6 {
		providers = append(providers, harness.NewProvider(t))
		gosdk.Register(t, gosdk.Naming(t, nodes.Addrs()), "orders", providers[len(providers)-1])
	}
	b := open(t, nodes[0])
	b.inspect(
		stop{"down-overview", "/", says("#state", "Link down", "链路中断")}, stop{"down-cluster", "/cluster", says(".note", "does not answer", "没有响应")},
		stop{"remove-risky", "/cluster", func(b *tab) {
			remove(nodes[1])(b)
			says(".note", "only 1 of 2 voters would be up", "只有 1 个在线")(b)
		}},
	)
	b.visit("/cluster/rebalance")
	b.see(".items", "Down")
	b.visit("/cluster")
	b.see("#nodes td.number", "—")
	remove(nodes[1])(b)
	b.see(".note", "no quorum")
	assert.Equal(t, "null", b.eval(`document.querySelector('#confirm')`), "a removal that would be refused is offered")

	nodes[2].Start()
	b.inspect(stop{"rebalance", "/cluster/rebalance", nil}, stop{"remove-self", "/cluster", remove(nodes[0])})
	b.visit("/cluster/rebalance")
	b.see(".items", "0 connections")
	b.click("#confirm")
	b.see("#flash", "even")
	b.visit("/cluster/rebalance")
	b.see(".items", nodes[2].Addr())
	assert.NotContains(t, b.eval(`document.querySelector('.items').innerText`), "0 connections")

	b.visit("/cluster")
	remove(nodes[2])(b)
	b.see(".confirm", "joins again if it is started again")
	b.click("#confirm")
	b.see("#flash", "Removed")
	b.eval(`document.querySelector('#nodes').innerText.includes(args[0]) && stillThere`, nodes[2].Addr())
	nodes[0].WaitRegistered("orders", providers...)
	b.inspect(stop{"removed-timeline", "/timeline", nil})

	b.visit("/cluster")
	remove(nodes[0])(b)
	b.see(".effects", "It serves this page")
	b.click("#confirm")
	b.see("#flash", "Open the console of another node")
	nodes[1].WaitRegistered("orders", providers...)
}
