package console_test

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func TestNoPageRevealsASecret(t *testing.T) {
	t.Parallel()
	s := start(t, "observe")
	params := s.furnish()
	params.Set("showSecrets", "on")
	params.Set("content", "hush")
	s.addUser("writer", "*", auth.ReadWrite)
	params.Set("policy", "overwrite")
	_, err := ops.PublishConfig.Do(t.Context(), s.Ops(), s.admin, ops.Publication{Key: settings, Content: "key: a guess\n"})
	require.NoError(t, err)
	archive := s.login(auth.FirstAdmin).get("/configs/export").body
	files := []editor.File{{DataID: settings.DataID, Content: "key: " + secret + "4\n"}}
	_, err = ops.PutRelease.Do(t.Context(), s.Ops(), s.admin, ops.ReleaseRequest{ConfigName: ops.NameConfig(manifest), Body: editor.Release{Files: files, Overwrite: true}})
	require.NoError(t, err)
	_, err = ops.PutConfig.Do(t.Context(), s.Ops(), s.admin, ops.ForConfig(settings, editor.Put{Content: files[0].Content, Secret: new(true)}))
	require.NoError(t, err)
	s.stage(settings, "key: "+secret+"5\n")
	requested := config.Key{Namespace: "vault", Group: "SHOP", DataID: "new.yaml"}
	_, err = ops.PutConfig.Do(t.Context(), s.Ops(), s.admin, ops.ForConfig(requested, editor.Put{
		Content: files[0].Content, Secret: new(true), Options: editor.Options{Message: "a new secret"},
	}))
	require.ErrorIs(t, err, config.ErrAwaitApproval)
	params.Set("change", "2")
	history, err := ops.ListConfigVersions.Do(t.Context(), s.Ops(), s.admin, settings)
	require.NoError(t, err)
	parts := []string{secret, `SHOP/orders\.yaml.*PK`} // The second is a file in an archive.
	for _, v := range history {
		parts = append(parts, v.MD5, v.SHA256)
	}
	telltale, ofManifest := regexp.MustCompile("(?s)"+strings.Join(parts, "|")), maps.Clone(params)
	ofManifest.Set("dataId", manifest.DataID)

	reached, admin, writer := []string{}, s.login(auth.FirstAdmin), s.login("writer")
	for _, route := range routes() {
		if route.Method == http.MethodGet && telltale.MatchString(admin.get(target(route, params)).body) {
			reached = append(reached, route.Path)
		}
	}
	require.Subset(t, reached, []string{"/configs", "/config", "/config/version", "/config/download", "/config/edit", "/configs/export", "/config/compare", "/change"})
	require.Contains(t, writer.get(at("/config", settings)).body, "is secret")
	inPlace := maps.Clone(params)
	inPlace.Set("to", settings.Namespace)
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		for _, route := range routes() {
			if route.Method == method && route.Access != ops.Public {
				for _, params := range []url.Values{params, inPlace, ofManifest} {
					assert.Empty(t, telltale.FindString(visit(writer, route, params, archive).body), route)
				}
			}
		}
	}
}

func TestTheEditorMarksAndUnmarks(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	s.addUser("writer", "*", auth.ReadWrite)
	s.put(settings, "a: 1\n")
	require.NotContains(t, s.login("writer").get(at("/config/edit", settings)).body, `name="secret"`)
	v, path := s.login(auth.FirstAdmin), at("/config/publish", settings)
	publish := func(pairs ...string) (review string) {
		review, approval := v.review(path, form(pairs...))
		v.do(path, approval)
		return review
	}
	require.Contains(t, publish("content", "a: 1\n", "base", "1", "opened", "1", "wasSecret", "false", "secret", "on"), "for applications too")
	require.Contains(t, v.get(at("/config/edit", settings)).body, `name="secret" checked`)
	require.Contains(t, v.get("/configs").body, "badge warn secret")

	// An editor that was opened before the mark does not take it away.
	publish("content", "a: 2\n", "base", "2", "opened", "1", "wasSecret", "false")
	require.True(t, s.show(settings).Secret)
	require.Contains(t, publish("content", "a: 3\n", "base", "3", "opened", "3", "wasSecret", "true"), "the earlier ones stay secret")
	require.False(t, s.show(settings).Secret)
}

func TestTheEditorShowsAndEncryptsTheText(t *testing.T) {
	t.Parallel()
	s, key := start(t, "off"), settings.Sibling("cipher-aes-db.yaml")
	_, err := ops.PublishConfig.Do(t.Context(), s.Ops(), s.admin, ops.Publication{Key: key, Content: "a: 1\n", Meta: config.Meta{App: "shop"}})
	require.NoError(t, err)
	v, path := s.stranger(), at("/config/publish", key)
	require.Contains(t, v.get(at("/config/edit", key)).body, "a: 1\n</textarea>")
	_, approval := v.review(path, form("content", "a: 2\n", "base", "1", "opened", "1", "app", ""))
	v.do(path, approval)
	require.Equal(t, "a: 2\n", s.show(key).Content)
	require.Regexp(t, "^[0-9a-f]{32}$", s.show(key).AsStored().Content)
}
