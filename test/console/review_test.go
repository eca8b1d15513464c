package console

import (
	"archive/zip"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// upload chooses files in the page's field for them.
func (b *tab) upload(paths ...string) {
	b.t.Helper()
	b.focus("[type=file]")
	field, err := b.page.Timeout(harness.Patience).Element("[type=file]")
	require.NoError(b.t, err)
	require.NoError(b.t, field.SetFiles(paths))
}

// aim asks for a manual rollout in the review, and waits for its plan.
func (b *tab) aim(field, value string) {
	b.t.Helper()
	b.click("[name=mode][value=manual]")
	b.fill(".review [name="+field+"]", value)
	b.absent("#publish")
	b.click("#aim")
	b.see("#target", "")
}

// absent waits until no such element is shown.
func (b *tab) absent(selector string) {
	b.t.Helper()
	b.eval(`[...document.querySelectorAll(args[0])].some(e => e.checkVisibility()) && stillThere`, selector)
}

// writeFiles takes pairs of a name and a content, and returns the paths.
func writeFiles(t *testing.T, pairs ...string) (paths []string) {
	dir := t.TempDir()
	for i := 0; i < len(pairs); i += 2 {
		paths = append(paths, filepath.Join(dir, pairs[i]))
		require.NoError(t, os.WriteFile(paths[i/2], []byte(pairs[i+1]), 0o600))
	}
	return paths
}

func TestAnImportOf2004ConfigsLeadsWithTheOneThatItOverwrites(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	require.NoError(t, n.Publish("svc-1900.yaml", "db: production\nlimit: 5\npassword: old-secret\n"))
	require.NoError(t, n.Publish("svc-0007.yaml", "db: test\n"))
	var archive strings.Builder
	w := zip.NewWriter(&archive)
	for i := range 2004 {
		file, err := w.Create(fmt.Sprintf("%s/svc-%04d.yaml", harness.Group, i))
		require.NoError(t, err)
		_, err = file.Write([]byte("db: test\n"))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	paths := writeFiles(t, "configs.zip", archive.String())
	b := open(t, n)
	review := func(policy string) func(*tab) {
		return func(b *tab) {
			b.upload(paths...)
			b.click("[name=policy][value=" + policy + "]")
			b.click("#review")
			b.see("#totals", "2,002")
		}
	}

	b.visit("/configs/import")
	review("abort")(b)
	b.see(".review .body > :first-child", "1 config exists already and differs")
	b.see("#plan-conflict", "svc-1900.yaml")
	b.absent("#publish")
	b.click(".review [data-close]")
	review("skip")(b)
	b.see("#plan-skip", "svc-1900.yaml")
	b.inspect(stop{"import-review", "/configs/import", review("overwrite")})

	b.visit("/configs/import")
	review("overwrite")(b)
	b.see("#totals", "1 changed\n2,002 new\n1 unchanged")
	b.see("#plan details:first-of-type .removed", "db: production")
	b.see("#plan-replace", "The key limit vanishes")
	b.see("#plan-replace", "password: ******")
	b.click("#plan-create summary")
	b.see("#plan-create", "and 1,802 more")
	b.click("#secrets")
	b.see("#plan-replace", "old-secret")
	b.click("#publish")
	b.see("#flash", "Imported. 1 changed · 2,002 new · 1 unchanged")
	assert.Equal(t, "db: test\n", stored(t, n, "svc-1900.yaml"))
	b.visit("/config?dataId=svc-0007.yaml")
	b.see("h1", "Version 1")
}

func TestTheStepsOfAReleaseCountTheSDKsThatSwitchOnThreeNodes(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3, harness.WithAuth())
	b := openAs(t, nodes[0], harness.AdminUser)
	release := func(path, content string) {
		b.visit(path)
		b.upload(writeFiles(t, "a.yaml", content, "b.yaml", content)...)
		b.click("#review")
	}
	release("/releases/new", "v: 1\n")
	b.publish()
	var watches []*gosdk.Watch
	for i := range 4 {
		watches = append(watches, listen(t, nodes[i%3], fmt.Sprint("app-", i), []string{"a.yaml", "b.yaml"}[i%2]))
	}
	for _, member := range []string{"a.yaml", "b.yaml"} {
		b.visit("/config?dataId=" + member)
		b.see(".legend", "Version 1 2")
		b.see(".member", "belongs to the release manifest.json")
	}
	// stage returns the clients that the review names, once they have switched, and the others.
	stage := func(content string) (named, others []*gosdk.Watch) {
		release("/release?dataId=manifest.json", content)
		b.see("#clients", "4 listeners get another version")
		b.aim("ips", "127.250.250.250")
		b.see("#plan .note", "matches none of the 4 listeners")
		b.eval(`document.querySelector('[name=ips]').value = ''`)
		b.aim("percent", "25")
		b.see("#clients", "1 listener gets another version")
		clients := b.eval(`document.querySelector('#clients').textContent`)
		b.publish()
		for i, watch := range watches {
			if strings.Contains(clients, fmt.Sprint("app-", i)) {
				watch.Wait(content)
				named = append(named, watch)
			} else {
				others = append(others, watch)
			}
		}
		require.Len(t, named, 1)
		return named, others
	}

	named, others := stage("v: 2\n")
	const staged = "?dataId=manifest.json&version=2"
	b.inspect(stop{"release-changes", "/config/version" + staged, nil}, stop{"release-promote", "/config/promote" + staged, nil}, stop{"member", "/config?dataId=a.yaml", nil})
	b.visit("/config/rollout" + staged)
	b.click("#changes")
	b.see(".change h3", "a.yaml\nb.yaml")
	b.see(".change .added", "v: 2")
	b.visit("/config/rollout" + staged)
	b.click("#abort")
	b.see("#clients", "1 listener gets another version")
	b.click("#confirm")
	named[0].Wait("v: 1\n")
	for _, watch := range others {
		assert.NotContains(t, watch.History(), []string{"v: 2\n"})
	}
	b.see("#flash", "aborted")

	_, others = stage("v: 3\n")
	b.click("#promote")
	b.see("#clients", "3 listeners get another version")
	b.click("#confirm")
	for _, watch := range others {
		watch.Wait("v: 3\n")
	}
}

func TestAStaleConfigFormDoesNotWin(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	require.NoError(t, n.Publish("orders.yaml", "a: 1\n"))
	mine, theirs := open(t, n), open(t, n)
	mine.visit("/config?dataId=orders.yaml")
	mine.click(`a[href*="/configs/delete"]`)
	mine.see("#totals", "1 deleted")
	theirs.visit("/config/edit?dataId=orders.yaml")
	theirs.retype("1", "2")
	theirs.click("#review")
	theirs.aim("percent", "20")
	theirs.publish()
	mine.click("#confirm")
	mine.see("#moved", "nothing was done")
	mine.see("#plan-delete", "Rollout orders.yaml")
	mine.inspect(
		stop{"delete-staged", "/config?dataId=orders.yaml", func(b *tab) { b.click(`a[href*="/configs/delete"]`); b.see("#plan", "") }},
		stop{"widen", "/config/rollout?dataId=orders.yaml", func(b *tab) {
			b.click("#widen summary")
			b.fill("#widen [name=percent]", "30")
			b.click("#review")
			b.see("#plan", "")
		}},
	)

	widen := func(percent string) {
		theirs.click("#widen summary")
		theirs.fill("#widen [name=percent]", percent)
		theirs.click("#review")
		theirs.see("#plan", "→ "+percent)
		theirs.publish()
		theirs.see("#rollout dd", percent+"%")
	}
	const percent = `document.querySelector('#widen [name=percent]').value`
	mine.visit("/config/rollout?dataId=orders.yaml")
	mine.see("#rollout dd", "20%")
	mine.see("#promote", "Promote")
	widen("40")
	mine.see("#rollout dd", "40%")
	assert.Equal(t, "40", mine.eval(percent), "a form that is closed follows the rollout")
	mine.click("#widen summary")
	mine.fill("#widen [name=labels]", "zone=a")
	widen("60")
	mine.click("#review")
	mine.see("#conflict", "Someone changed this rollout")
	mine.see("#plan", "Per cent of clients: 60 → 40")
	mine.click("#publish")
	mine.see(".review .failure", "Someone else")
	assert.Equal(t, "zone=a", mine.eval(`document.querySelector('#widen [name=labels]').value`))

	mine.visit("/config/promote?dataId=orders.yaml&version=2")
	mine.fill("[name=reason]", "looks fine")
	widen("80")
	mine.click("#confirm")
	mine.see("#moved", "nothing was done")
	mine.see("[name=reason]", "looks fine")
	mine.click("#confirm")
	mine.see("#flash", "Everyone gets")
	assert.Equal(t, "a: 2\n", stored(t, n, "orders.yaml"))
}

func TestReviewWorksBeforeTheScriptHasLoaded(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	require.NoError(t, n.Publish("orders.yaml", "a: 1\r\n"))
	b := open(t, n)
	var script proto.FetchEnable
	script.Patterns = []*proto.FetchRequestPattern{{URLPattern: "*/main.js"}}
	require.NoError(t, script.Call(b.page))
	go b.page.Context(t.Context()).EachEvent(func(e *proto.FetchRequestPaused) {
		empty := []*proto.FetchHeaderEntry{{Name: "Content-Type", Value: "text/javascript"}}
		_ = proto.FetchFulfillRequest{RequestID: e.RequestID, ResponseCode: http.StatusOK, ResponseHeaders: empty, Body: []byte(" ")}.Call(b.page)
	})()
	early := func(b *tab) {
		b.retype("1", "2")
		b.fill("[name=description]", "typed early")
		b.click("#review")
		b.see(".review .added", "a: 2")
		b.see(editor, "a: 2")
		b.see("[name=description]", "typed early")
		b.see(".side", "Rollcall")
	}
	b.inspect(stop{"early-review", "/config/edit?dataId=orders.yaml", early})
	b.visit("/configs/import")
	b.see("#review:disabled", "Review")
	b.visit("/config/edit?dataId=orders.yaml")
	early(b)
	b.publish()
	assert.Equal(t, "a: 2\r\n", stored(t, n, "orders.yaml"))

	b.click("#edit")
	b.retype("2", "3")
	require.NoError(t, proto.FetchDisable{}.Call(b.page))
	b.click("#review")
	b.see(".review:modal .added", "a: 3")
	b.press(input.Escape)
	b.retype("3", "4")
	b.click("#review")
	b.publish()
	assert.Equal(t, "a: 4\r\n", stored(t, n, "orders.yaml"))
}

func TestConfigsAreFoundRestoredAndReadInChineseOnAPhone(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, harness.WithAuth())
	call(t, n, http.MethodPost, "/v1/cs/configs", url.Values{"dataId": {"orders.yaml"}, "group": {harness.Group}, "content": {"a: 1\n"}, "desc": {"Checkout limits"}})
	b := openAs(t, n, harness.AdminUser)
	b.visit("/configs?q=checkout")
	b.click("#list .name a")
	b.click("#edit")
	b.click("#review")
	b.see("#nothing", "Nothing would change")
	b.absent("#publish")
	b.visit("/configs/new?dataId=orders.yaml")
	b.fill(editor, "a: 2\n")
	b.click("#review")
	b.see("#conflict", "The name orders.yaml is taken")

	b.visit("/config?dataId=orders.yaml")
	b.click(`a[href*="/configs/delete"]`)
	b.click("#confirm")
	b.click("#deleted")
	b.see("#list", "orders.yaml")
	b.inspect(
		stop{"deleted", "/configs?q=orders", func(b *tab) { b.click("#deleted-too"); b.see(".restore", "") }},
		stop{"deleted-history", "/config/history?dataId=orders.yaml", func(b *tab) { b.see("#history", harness.AdminUser); b.see(".restore", "") }},
		stop{"restore", "/config/history?dataId=orders.yaml", func(b *tab) { b.click(".restore"); b.see(".added", "a: 1") }},
	)
	b.visit("/configs/deleted")
	b.click(".restore")
	b.publish()
	b.see("#version", "Checkout limits")
	assert.Equal(t, "a: 1\n", stored(t, n, "orders.yaml"))

	b.click("#edit")
	b.retype("1", "2")
	b.click("#review")
	b.aim("percent", "20")
	b.publish()
	require.NoError(t, n.Publish("orders.yaml", "a: 3\n"))
	b.inspect(
		stop{"rollout-ended", "/config/rollout?dataId=orders.yaml", says("#rollout .note", "was changed by someone else", "已被他人修改")},
		stop{"clone-fields", "/config?dataId=orders.yaml", func(b *tab) {
			b.click(`a[href*="/clone"]`)
			b.see("[name^=group-]", harness.Group)
			assert.Equal(t, "true", b.eval(`document.querySelector('[name^=group-]').getBoundingClientRect().right <= innerWidth`))
		}},
		stop{"syntax", "/config/edit?dataId=orders.yaml", func(b *tab) {
			b.fill(editor, "a: b: c\n")
			says("#syntax", "mapping values are not allowed", "此处不能出现键值对")(b)
		}},
	)
}
