package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

const editor = "textarea[name=content]"

// asApp lets the SDK wait for its login. After its usual 10 s it would go on without a token.
func asApp(name string) []gosdk.Option {
	return []gosdk.Option{gosdk.As(harness.AdminUser, harness.AdminPassword), func(c *constant.ClientConfig) {
		c.AppName, c.TimeoutMs = name, uint64(harness.Patience.Milliseconds())
	}}
}

func listen(t *testing.T, n *harness.Node, app, dataID string) *gosdk.Watch {
	return gosdk.Listen(t, gosdk.Config(t, []string{n.Addr()}, asApp(app)...), dataID)
}

func stored(t *testing.T, n *harness.Node, dataID string) string {
	content, err := n.Config(dataID)
	require.NoError(t, err)
	return content
}

func (b *tab) publish() {
	b.t.Helper()
	b.click("#publish")
	b.eval(`document.querySelector('dialog.review[open]') && stillOpen`)
	b.see(".tabs", "Content")
}

func TestAConfigIsEditedStagedPromotedAndRestoredWhileSDKsListen(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	require.NoError(t, n.Publish("orders.yaml", "timeout: 1\n"))
	first, second := listen(t, n, "first", "orders.yaml"), listen(t, n, "second", "orders.yaml")
	b := openAs(t, n, harness.AdminUser)
	b.click(`.side a[href$="/configs"]`)
	b.click(`#list .name a`)
	b.see(".legend", "Version 1 2")

	b.click("#edit")
	b.retype("1", "2")
	b.click("#review")
	b.see(".diff .removed", "timeout: 1")
	b.see(".diff .added", "timeout: 2")
	b.fill("[name=message]", "slow disks")
	b.publish()
	first.Wait("timeout: 2\n")
	second.Wait("timeout: 2\n")

	b.click("#edit")
	b.retype("2", "3")
	b.click("#review")
	b.aim("percent", "50")
	b.see("#target", "1 of 2 listeners")
	if strings.Contains(b.eval(`document.querySelector('#clients').textContent`), "second") {
		first, second = second, first
	}
	b.publish()
	first.Wait("timeout: 3\n")
	b.see("#bar", "Version 3 (staged) 1")
	b.see("#bar", "Version 2 1")
	assert.Equal(t, []string{"timeout: 2\n"}, second.Latest())

	b.click("#promote")
	b.see("#clients", "1 listener gets another version")
	b.click("#confirm")
	second.Wait("timeout: 3\n")
	b.see("#bar", "Version 3 2")

	b.click("#history-tab")
	b.see("#history", "slow disks")
	b.click(`#history [data-key="1"] a`)
	b.click("#restore")
	b.see("dialog .diff .added", "timeout: 1")
	b.publish()
	first.Wait("timeout: 1\n")
	second.Wait("timeout: 1\n")
}

func TestBytesSurviveTheBrowser(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	b := open(t, n)
	for i, content := range []string{
		"one\r\nvalue\r\n",
		"one\rvalue\rthree",
		"\n\none\r\nvalue\nthree\r\n\r\n\rfour\n\n",
		"\ufeffone\x00\nvalue\x00␀\x01\u0085\u2028\uffff &amp; </textarea> 😀\t ",
		strings.Repeat("a line of a large config\r\n", 5000) + "value\n",
	} {
		dataID := fmt.Sprint("bytes-", i)
		require.NoError(t, n.Publish(dataID, content))
		b.visit("/config/edit?dataId=" + dataID)
		b.click("#review")
		b.see("dialog", "Nothing would change")
		b.click(".review [data-close]")

		b.retype("value", "新值")
		b.click("#review")
		b.publish()
		require.Equal(t, strings.Replace(content, "value", "新值", 1), stored(t, n, dataID))
	}
}

func TestTheEditorNumbersColoursIndentsAndChecks(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	b := open(t, n)
	b.visit("/configs/new")
	b.fill("[name=dataId]", "new.yaml")
	b.fill(editor, "server:")
	b.press(input.Enter, input.Tab, input.KeyA, input.Enter)
	assert.Equal(t, "server:\n  a\n  ", b.eval(`document.activeElement.value`))
	b.press(input.Escape, input.Tab)
	assert.NotEqual(t, "TEXTAREA", b.eval(`document.activeElement.tagName`))

	b.fill(editor, "server:\n  port: 80\n  name: a: b\n")
	b.see("#syntax", "Line 3")
	b.see(`.paint .wrong[data-line="3"]`, "name: a: b")
	b.see(".paint .key", "port")
	b.see(".paint .literal", "80")
	b.retype("a: b", "a")
	b.see("#syntax", "Valid YAML")
	b.click("#review")
	b.publish()
	assert.Equal(t, "server:\n  port: 80\n  name: a\n", stored(t, n, "new.yaml"))

	require.NoError(t, n.Publish("new.yaml", "changed: elsewhere"))
	b.see(".paint", "changed: elsewhere")
}

func TestNoTextIsLost(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth(), harness.WithTLS())
	require.NoError(t, n.Publish("app.properties", "a=1\nb=1\nc=1\n"))
	b := openAs(t, n, harness.AdminUser)
	cookies, err := b.page.Cookies(nil)
	require.NoError(t, err)
	require.Len(t, cookies, 1)
	assert.True(t, cookies[0].Secure && cookies[0].HTTPOnly)

	b.visit("/config/edit?dataId=app.properties")
	b.retype("a=1", "a=mine")
	b.visit("/config/edit?dataId=app.properties&again")
	b.see("#draft", "restored")
	b.see(editor, "a=mine")

	n.Kill()
	b.click("#review")
	b.see(".failure", "did not answer")
	n.Start()

	require.NoError(t, n.Publish("app.properties", "a=1\nb=1\nc=theirs\n"))
	b.expire()
	b.click("#review")
	b.fill("#relogin [name=password]", harness.AdminPassword)
	b.press(input.Enter)
	b.see("#conflict", "has published version 2")
	b.click("#publish")
	b.see("dialog .failure", "Someone else has changed this config")
	b.click("#merge")
	b.eval(`document.querySelector('#conflict') && stillThere`)
	b.publish()
	assert.Equal(t, "a=mine\nb=1\nc=theirs\n", stored(t, n, "app.properties"))
}

func TestADraftComesBackOnlyForItsUser(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	call(t, n, http.MethodPost, "/v1/auth/users", url.Values{"username": {"li.wei"}, "password": {harness.AdminPassword}})
	n.Run("role", "grant", "developers", "public:*:*", "rw")
	n.Run("role", "give", "developers", "li.wei")
	const typed = `[...document.querySelectorAll('#editor :is(textarea, [name=description])')].map(e => e.value)`
	b := openAs(t, n, harness.AdminUser)
	b.visit("/configs/new?dataId=db.yaml")
	b.fill(editor, "password: secret")
	b.fill("[name=description]", "private")
	b.expire()
	b.click("#review")
	b.fill("#relogin [name=username]", "li.wei")
	assert.Equal(t, harness.AdminUser, b.eval(`document.activeElement.value`), "another user could go on with the text")

	b.click("#other-user")
	b.logIn("li.wei")
	b.eval(`history.go(-2)`)
	b.see("#editor", "Data ID")
	assert.Equal(t, ",", b.eval(typed), "after going back")
	b.visit("/configs/new")
	b.see(".who", "li.wei")
	assert.Equal(t, ",", b.eval(typed))

	b.click("#logout")
	b.logIn(harness.AdminUser)
	b.visit("/configs/new")
	b.see("#draft", "restored")
	assert.Equal(t, "password: secret,private", b.eval(typed))
	b.click("#logout")
	b.see("#flash", "logged out")
	assert.Equal(t, "0", b.eval(`sessionStorage.length`), "a draft outlived the logout")
}

func TestAReadOnlyUserIsRefused(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	require.NoError(t, n.Publish("orders.yaml", "a: 1\n"))
	admin := openAs(t, n, harness.AdminUser)
	admin.visit("/users")
	admin.fill("#create [name=user]", "viewer")
	admin.fill("#create [name=password]", harness.AdminPassword)
	admin.fill("#create [name=again]", harness.AdminPassword)
	admin.press(input.Enter)
	admin.see("h1", "viewer")
	admin.visit("/roles")
	admin.fill("#grant [name=role]", "viewers")
	admin.press(input.Enter)
	admin.see("#role", "public:*:*")
	admin.visit("/user?user=viewer")
	admin.fill("#bind [name=role]", "viewers")
	admin.press(input.Enter)
	admin.see("#roles", "viewers")

	b := openAs(t, n, "viewer")
	b.visit("/config?dataId=orders.yaml")
	b.see("h1", "Read-only")
	b.see(".paint", "a: 1")
	assert.Equal(t, "null", b.eval(`document.querySelector('#edit')`))
	b.visit("/config/edit?dataId=orders.yaml")
	b.see(".failure", "Not allowed")
	b.visit("/users")
	b.see(".failure", "Only administrators")

	b.visit("/configs/new")
	b.see(".failure", "viewer may not change")

	b.click("#logout")
	b.see("#flash", "logged out")
}
