package console

import (
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func TestTheAuditLogShowsWhoReadAConfig(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	furnishStages(t, n)
	reader := openAs(t, n, "li.wei")
	reader.visit("/config?ns=prod&dataId=orders.yaml")
	reader.see(".paint", "stage: prod")
	assert.Empty(t, reader.shown(`.side a[href$="/audit"]`))

	b := openAs(t, n, "nacos")
	b.click(`.side a[href$="/audit"]`)
	b.see("#list", "Published")
	b.fill("[name=who]", "li.wei")
	b.press(input.Enter)
	b.see(`#export[href*="who=li.wei"]`, "Export")
	b.see("#list", "viewed")
	b.see("#list", "in the console")
	assert.NotContains(t, b.shown("#list"), "Published")

	b.visit("/audit/integrity")
	head := b.eval(`document.querySelector('#head').value`)
	b.fill("[name=head]", head)
	b.click("[name=verify]")
	b.see("#verdict", "agree with the head")
	b.fill("[name=head]", "configs:999:"+head[len(head)-64:])
	b.click("[name=verify]")
	b.see("#verdict", "ends before record 999")
	b.click("[name=language]")
	b.see("#verdict", "就已结束")
}
