package console_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestAReviewNamesAllThatIsOverwrittenOrSkippedHoweverMuchThatIs(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v := s.stranger()
	v.do("/namespaces", form("ns", "staging", "name", "Staging"))
	for _, namespace := range []string{"public", "staging"} {
		var files []editor.File
		for i := range 300 {
			files = append(files, editor.File{DataID: fmt.Sprintf("svc-%03d.txt", i), Content: strings.Repeat(namespace+"\n", 100)})
		}
		key := config.Key{Namespace: namespace, Group: "SHOP", DataID: namespace + ".json"}
		_, err := ops.PutRelease.Do(t.Context(), s.Ops(), s.admin, ops.ReleaseRequest{ConfigName: ops.NameConfig(key), Body: editor.Release{Files: files}})
		require.NoError(t, err)
	}
	archive := v.get("/configs/export?ns=public").body
	for policy, total := range map[string]string{"overwrite": "300 changed", "skip": "300 skipped", "abort": "300 in conflict"} {
		shown, _ := v.review("/configs/import", form("to", "staging", "policy", policy, "archive:a.zip", archive))
		assert.Contains(t, shown, total)
		assert.Len(t, regexp.MustCompile(`<b>svc-\d+\.txt</b>`).FindAllString(shown, -1), 300, policy)
		assert.Equal(t, policy != "abort", strings.Contains(shown, `id="publish"`), policy)
		assert.Contains(t, shown, "more changed lines are not shown")
	}
}

func TestDiffsMaskSecretsUnlessAskedAndNameBrokenKeys(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v := s.stranger().with("Console-Script", "1")
	s.put(settings, "password: first-one\nshop:\n  limit: 5\n  name: a\n")
	s.put(settings, "password: "+secret+"\nshop:\n  limit: 5\n  name: a\n")
	edit := form("base", "2", "content", "password: other\nshop:\n  limit: five\n")
	shown, _ := v.review(at("/config/publish", settings), edit)
	assert.Contains(t, shown, "The key shop.limit changes from a number to text.")
	assert.Contains(t, shown, "The key shop.name vanishes.")
	assert.Contains(t, shown, "Show secrets")
	assert.NotContains(t, shown, "hush")
	edit.Set("showSecrets", "on")
	shown, _ = v.review(at("/config/publish", settings), edit)
	assert.Contains(t, shown, secret)

	assert.NotContains(t, v.get(at("/config/version", settings, "version", "2")).body, "first-one")
	assert.Contains(t, v.get(at("/config/version", settings, "version", "2", "showSecrets", "on")).body, "first-one")
	deletion := fmt.Sprint("/configs/delete?id=", s.show(settings).Config.ID)
	assert.NotContains(t, v.get(deletion).body, secret)
	assert.Contains(t, v.post(deletion, form("showSecrets", "on")).body, secret)
	assert.Equal(t, 2, s.show(settings).Number, "showing secrets deletes nothing")
}

func TestATagWithASpaceStaysOne(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, publish := s.stranger(), at("/config/publish", settings)
	_, approval := v.review(publish, form("base", "0", "content", "a: 1", "tags", "team a, b，c"))
	v.do(publish, approval)
	assert.Equal(t, []string{"team a", "b", "c"}, s.show(settings).Tags)
}

func TestRestoreAndReleaseFormsCarryTheVersionTheyWereOpenedWith(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, release := s.stranger(), at("/release", manifest)
	for _, content := range []string{"a: 1", "a: 2", "a: 3"} {
		s.put(settings, content)
	}
	_, approval := v.review(release, form("base", "0", "rest", "leave", "files:a.yaml", "a: 1"))
	v.do(release, approval)
	assert.Contains(t, v.get(release).body, `name="base" value="1"`)
	assert.Contains(t, v.get(at("/config/version", settings, "version", "1")).body, "restore?base=3")

	for path, want := range map[string]string{
		at("/config/restore", settings, "version", "1", "base", "2"): "has published version 3",
		at("/release", manifest, "base", "0"):                        "(?s)manifest.json is taken.*drops.*a.yaml",
	} {
		shown, approval := v.review(path, form("rest", "leave", "files:b.yaml", "b: 1"))
		assert.Regexp(t, want, shown)
		assert.Equal(t, http.StatusConflict, v.post(path, approval).status)
		approval.Set("overwrite", "on")
		v.do(path, approval)
	}
}

func TestRestoringAReleaseNamesWhatWasAddedSinceAndCanDeleteIt(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, release, restore := s.stranger(), at("/release", manifest), at("/config/restore", manifest, "version", "1")
	for _, file := range []string{"files:a.yaml", "files:later.yaml"} {
		_, approval := v.review(release, form("rest", "keep", file, "a: 1"))
		v.do(release, approval)
	}
	assert.Regexp(t, "stay in service.*later.yaml", v.get(restore).body)
	_, approval := v.review(restore, form("prune", "on"))
	v.do(restore, approval)
	assert.Contains(t, v.get("/configs/deleted").body, "later.yaml")
	for _, path := range []string{at("/config/history", manifest), at("/timeline", manifest), "/releases"} {
		assert.Contains(t, v.with("Accept-Language", "zh-CN").get(path).body, "恢复版本 1", path)
	}
}

func TestAFailureBeforeTheScriptHasLoadedKeepsTheText(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	got := s.stranger().post("/config/publish", form("dataId", "a bad name", "base", "0", "content", "typed: 1", "description", "typed too"))
	assert.Equal(t, http.StatusBadRequest, got.status)
	assert.Regexp(t, `(?s)<html.*value="a bad name".*failure.*typed: 1</textarea>.*value="typed too"`, got.body)
}
