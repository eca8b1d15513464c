package console

import (
	"testing"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

func TestAnEditIsFoundAndUndoneWhileItsInstanceIsAway(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	staying, _ := provide(t, n, "orders")
	edited, client := harness.NewProvider(t), gosdk.Naming(t, []string{n.Addr()}, asApp("orders")...)
	gosdk.Register(t, client, "orders", edited)

	b := openAs(t, n, harness.AdminUser)
	b.visit("/service?service=orders")
	b.click(`#instances [data-key^="` + edited.Addr + `"] a`)
	b.fill("#edit [name=weight]", "5")
	b.eval(`document.querySelector('#edit [name=lasts]').value = '1h0m0s'`)
	b.click("#edit button")
	b.see("#edits", "Weight 5")
	b.click("#disable")
	b.click("#confirm")
	b.see("#edits", "When it is undone")
	n.WaitHealthy("orders", staying.Addr)

	gosdk.Deregister(t, client, "orders", edited)
	b.visit("/service?service=orders")
	b.see("#instances", "Not registered")
	b.visit("/services")
	b.click(`a[href$="/services/edits"]`)
	b.see("#edits", "Not registered")
	b.click("#edits a.mono")
	b.click("#undo")
	b.see(".confirm", "weight=5")
	b.click("#confirm")
	b.see("body", "The edits are undone")
	gosdk.Register(t, client, "orders", edited)
	n.WaitHealthy("orders", staying.Addr, edited.Addr)
}
