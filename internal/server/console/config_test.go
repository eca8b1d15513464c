package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestNothingIsPublishedButWhatWasReviewed(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	s.put(settings, "a: 1\n")
	v, publish := s.stranger(), at("/config/publish", settings)
	shown, approval := v.review(publish, form("base", "1", "content", "a: 2\n", "message", "why"))
	assert.Contains(t, shown, "a: <mark>2</mark>")

	approval.Set("content", "a: 3\n")
	shown, approval = v.review(publish, approval)
	assert.Contains(t, shown, "nothing was done")
	assert.Equal(t, 1, s.show(settings).Number)

	v.do(publish, approval)
	assert.Equal(t, []string{"a: 3\n", "why"}, []string{s.show(settings).Content, s.show(settings).Message})

	shown, approval = v.review(publish, form("base", "2", "content", "a: [\n"))
	assert.Contains(t, shown, "with this syntax error")
	assert.Equal(t, http.StatusBadRequest, v.post(publish, approval).status)
	approval.Set("unchecked", "on")
	v.do(publish, approval)
}

func TestAnothersEditIsNeverOverwrittenSilently(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	s.put(settings, "a: 1\n")
	v, publish := s.stranger(), at("/config/publish", settings)
	_, approval := v.review(publish, form("base", "1", "content", "a: mine\n"))
	s.put(settings, "a: theirs\n")

	shown, approval := v.review(publish, approval)
	assert.Contains(t, shown, "has published version 2")
	assert.NotContains(t, shown, `id="merge"`, "the two changes overlap")
	assert.Equal(t, http.StatusConflict, v.post(publish, approval).status)
	assert.Equal(t, "a: theirs\n", s.show(settings).Content)

	approval.Set("overwrite", "on")
	v.do(publish, approval)
	assert.Equal(t, "a: mine\n", s.show(settings).Content)

	shown, approval = v.review(publish, form("base", "0", "content", "a: new\n"))
	assert.Contains(t, shown, "The name orders.yaml is taken")
	assert.Equal(t, http.StatusConflict, v.post(publish, approval).status, "a new config under a name that is taken")
}

func TestAStalePageCannotPromoteALaterRollout(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	s.furnish()
	v, publish := s.stranger(), at("/config/publish", settings)
	v.do(at("/config/abort", settings, "version", "2"), nil)
	_, approval := v.review(publish, form("base", "1", "content", "a: 3\n", "step", "aim", "mode", "automatic", "steps", "10%，50", "soak", "1h"))
	v.do(publish, approval)
	assert.Equal(t, http.StatusConflict, v.post(at("/config/promote", settings, "version", "2"), nil).status)

	v.do(at("/config/pause", settings, "version", "3"), nil)
	assert.Contains(t, v.get("/").body, "1 rollout stalled")
	assert.Contains(t, v.get(at("/config/rollout", settings)).body, "10% → 50% → 100%")
	v.do(at("/config/promote", settings, "version", "3"), nil)
	assert.Equal(t, "a: 3\n", s.show(settings).Content)
}

func TestConfigsMoveBetweenNamespaces(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, copied := s.stranger(), config.Key{Namespace: "staging", Group: "SHOP", DataID: settings.DataID}
	v.do("/namespaces", form("ns", "staging", "name", "Staging"))
	s.put(settings, "\ufeffHost: DB-1\r\n")
	assert.Contains(t, v.get("/configs?content=db-1").body, "Host: DB-1")
	s.put(settings.Sibling("names"), "名字: ÉCOLE")
	assert.Contains(t, v.get("/configs?"+form("content", "名字: école").Encode()).body, "ÉCOLE")
	v.do(fmt.Sprint("/configs/delete?id=", s.show(settings.Sibling("names")).Config.ID), nil)
	assert.NotContains(t, v.get("/configs?content=db-2").body, settings.DataID)
	assert.Contains(t, v.get("/configs/compare?to=staging").body, "Only in public")

	upload := form("to", "staging", "archive:a.zip", v.get("/configs/export?ns=public").body)
	_, approval := v.review("/configs/import", upload)
	v.do("/configs/import", approval)
	assert.Equal(t, "\ufeffHost: DB-1\r\n", v.get(at("/config/download", copied, "version", "1")).body)
	assert.Contains(t, v.get("/configs/compare?to=staging").body, "Different: 0 · The same: 1")
	shown, _ := v.review("/configs/import", upload)
	assert.Contains(t, shown, "1 unchanged")
	assert.NotContains(t, shown, `id="publish"`)

	s.put(settings, "Host: DB-2\n")
	clone := fmt.Sprint("/configs/clone?id=", s.show(settings).Config.ID)
	_, approval = v.review(clone, form("to", "staging", "policy", "overwrite"))
	s.put(copied, "changed since the review")
	_, approval = v.review(clone, approval)
	v.do(clone, approval)
	assert.Equal(t, "Host: DB-2\n", s.show(copied).Content)

	v.do(fmt.Sprint("/configs/delete?id=", s.show(copied).Config.ID), nil)
	assert.Contains(t, v.get(at("/config", copied)).body, "can be restored")
	_, approval = v.review(at("/config/restore", copied, "version", "1"), form())
	v.do(at("/config/restore", copied, "version", "1"), approval)
	assert.Equal(t, "\ufeffHost: DB-1\r\n", s.show(copied).Content)
}

func TestAReleaseIsMadeOfFiles(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, release := s.stranger(), at("/release", manifest)
	_, approval := v.review(release, form("rest", "leave", "files:a.yaml", "a: 1\r\n", "files:b.yaml", "b: 1"))
	v.do(release, approval)
	shown, approval := v.review(release, form("rest", "keep", "files:b.yaml", "b: 2"))
	assert.Contains(t, shown, "1 unchanged")
	v.do(release, approval)
	assert.Equal(t, []string{"a: 1\r\n", "b: 2"}, []string{s.show(manifest.Sibling("a.yaml")).Content, s.show(manifest.Sibling("b.yaml")).Content})
	assert.Contains(t, v.get("/releases").body, "manifest.json")

	s.put(manifest.Sibling("a.yaml"), "a: 2")
	assert.Contains(t, v.get(release).body, "1 config was changed")
	shown, _ = v.review(release, form("rest", "delete", "files:b.yaml", "b: 2"))
	assert.Regexp(t, `(?s)id="plan-delete".*a\.yaml.*id="plan-replace"`, shown)
}

func TestAConfigIsNeverServedAsAPage(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	page := settings.Sibling("page.html")
	s.put(page, markup)
	for _, path := range []string{at("/config/download", page, "version", "1"), at("/v1/cs/configs", page)} {
		got := s.stranger().get(path)
		assert.Equal(t, markup, got.body)
		assert.Regexp(t, "^(text/plain|application/octet-stream)", got.header.Get("Content-Type"), path)
	}
}

func TestAMergeKeepsAnothersAttributes(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	v, publish := s.stranger(), at("/config/publish", settings)
	for _, edit := range []url.Values{
		form("opened", "0", "base", "0", "content", "a: 1", "description", "old", "app", "old"),
		form("opened", "1", "base", "1", "content", "a: 1", "description", "theirs", "app", "old"),
		form("opened", "1", "base", "2", "content", "a: 2", "description", "old", "app", "mine"),
	} {
		_, approval := v.review(publish, edit)
		v.do(publish, approval)
	}
	assert.Equal(t, []string{"theirs", "mine"}, []string{s.show(settings).Description, s.show(settings).App})
}

func TestAttributesCanBeEmptied(t *testing.T) {
	t.Parallel()
	s := start(t, "off")
	want := config.Meta{Type: "json", App: "shop", Description: "Orders", Tags: []string{"a", "b"}, Schema: "schema", EncryptedDataKey: "key"}
	_, err := ops.PublishConfig.Do(t.Context(), s.Ops(), s.admin, ops.Publication{Key: settings, Content: "1", Meta: want})
	require.NoError(t, err)
	v, publish := s.stranger(), at("/config/publish", settings)
	edit := func(opened, base string, pairs ...string) string {
		shown, approval := v.review(publish, form(append([]string{
			"opened", opened, "base", base, "content", "1", "type", "", "app", "", "description", "", "tags", "", "overwrite", "on",
		}, pairs...)...))
		v.do(publish, approval)
		return shown
	}

	edit("0", "0", "type", "yaml")
	want.Type = "yaml"
	assert.Equal(t, want, s.show(settings).Meta, "the blank fields of a new config under a name that is taken")

	assert.Contains(t, edit("2", "2", "app", "shop", "tags", "a, b"), "Description: Orders → —")
	want.Description = ""
	assert.Equal(t, want, s.show(settings).Meta)

	edit("3", "3", "app", "shop", "description", "theirs", "tags", " , ")
	want.Description, want.Tags = "theirs", nil
	assert.Equal(t, want, s.show(settings).Meta)

	edit("3", "4", "tags", "a, b", "content", "2", "step", "aim", "mode", "manual", "percent", "10")
	v.do(at("/config/promote", settings, "version", "5"), nil)
	want.App, want.EncryptedDataKey = "", "" // The key was that of the old content.
	assert.Equal(t, want, s.show(settings).Meta, "a field that was blank all along undoes nothing")

	_, err = ops.PutConfig.Do(t.Context(), s.Ops(), s.admin, ops.ForConfig(settings, editor.Put{Content: "2", Clear: editor.Clear{Description: true}}))
	require.NoError(t, err)
	assert.Equal(t, config.Meta{Type: "yaml", Schema: "schema"}, s.show(settings).Meta)
}
