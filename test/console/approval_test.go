package console

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"github.com/stretchr/testify/assert"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

const prodOrders = "?ns=prod&dataId=orders.yaml"

// requestAndApprove has one user ask for a change of orders.yaml in the protected namespace prod, which
// holds "stage: prod", and another approve it. The first may write it, and the second read and approve it.
func requestAndApprove(requester, approver *tab) {
	requester.visit("/config/edit" + prodOrders)
	requester.retype("stage: prod", "stage: sale")
	requester.click("#review")
	requester.see("#protected", "prod is protected")
	requester.click("#publish")
	requester.see(".review .failure", "give a message")
	requester.fill(".review [name=message]", "the sale begins")
	requester.click("#publish")
	requester.see("#state", "pending")
	requester.see("#refusal-to-approve", "another user must approve")
	requester.absent("#approve")
	requester.visit("/config" + prodOrders)
	requester.see(".requested", "waits for approval")
	requester.see(".paint", "stage: prod")

	approver.visit("/")
	approver.see("#requests", "the sale begins")
	approver.click("#requests li a")
	approver.see("#plan", "stage: sale")
	approver.click("#approve")
	approver.see("#outcome", "Approved and applied")
	requester.see(".paint", "stage: sale")
}

func TestOneUserRequestsAndAnotherApproves(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	furnishStages(t, n)
	n.Run("role", "grant", "developers", "prod:*:*", "w")
	call(t, n, http.MethodPost, "/v1/auth/users", url.Values{"username": {"ann"}, "password": {harness.AdminPassword}})
	n.Run("role", "grant", "approvers", "prod:*:*", "r")
	n.Run("role", "grant", "approvers", "prod:*:*", "approve")
	n.Run("role", "give", "approvers", "ann")

	admin := openAs(t, n, "nacos")
	admin.visit("/namespaces")
	admin.click(`[data-key=prod] .ends .protection`)
	admin.fill("#protect [name=key]", "dubbo")
	admin.fill("#protect [name=groups]", "dubbo, mapping")
	admin.click("#protect button")
	admin.see("#exemptions", "mapping")

	sdk := gosdk.Config(t, []string{n.Addr()}, gosdk.As("li.wei", harness.AdminPassword), func(c *constant.ClientConfig) { c.NamespaceId = "prod" })
	published, _ := sdk.PublishConfig(vo.ConfigParam{DataId: "orders.yaml", Group: harness.Group, Content: "stage: unapproved"})
	assert.False(t, published)
	listener := gosdk.Listen(t, sdk, "orders.yaml")

	requester, approver := openAs(t, n, "li.wei"), openAs(t, n, "ann")
	requestAndApprove(requester, approver)
	listener.Wait("stage: sale")
	requester.click("#history-tab")
	requester.see("#history", "approved by ann")

	put := func(content, why string) {
		result := n.TryRun("config", "put", "orders.yaml", writeFiles(t, "orders.yaml", content)[0], "-n", "prod", "-m", why)
		assert.Equal(t, 3, result.Code, result.Stderr)
	}
	put("stage: closed\n", "close the shop")
	admin.visit("/change?change=2")
	admin.click("#glass summary")
	admin.fill("#glass [name=reason]", "orders are charged twice")
	admin.click("#force")
	admin.see("#outcome", "Applied without approval")
	approver.visit("/")
	approver.see("#verdict", "bypassed")
	approver.see("#glass", "orders are charged twice")

	put(ordersYAML, "open the shop again, with a larger pool")
	approver.tour(chosenLooks(), stop{"changes", "/changes", nil}, stop{"change", "/change?change=3", nil}, stop{"overview-glass", "/", nil})
	admin.tour(chosenLooks(),
		stop{"change-own", "/change?change=3", func(b *tab) { b.click("#glass summary") }}, stop{"change-forced", "/change?change=2", nil},
		stop{"protection", "/namespace/protection?ns=prod", nil},
		stop{"review-protected", "/config/edit" + prodOrders, func(b *tab) { b.retype("closed", "open"); b.click("#review"); b.see("#protected", "") }},
	)
}
