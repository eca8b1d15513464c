package console_test

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// furnishStages fills dev, prod and public alike, and adds users with rights to some of it.
func (s *site) furnishStages() {
	for _, ns := range []string{"dev", "prod", "fresh"} {
		s.login(auth.FirstAdmin).do("/namespaces", form("ns", ns, "name", ns))
	}
	for _, ns := range []string{"dev", "prod", "public"} {
		key := config.Key{Namespace: ns, Group: "CART", DataID: "cart.yaml"}
		s.put(key, "stage: "+ns)
		s.put(key, "stage: "+ns+"2")
		s.stage(key, "stage: next")
		s.put(key.Sibling("only-"+ns), "1")
		s.put(key.Sibling("deleted"), "1")
		_, err := ops.RemoveConfig.Do(s.t.Context(), s.Ops(), s.admin, ops.ConfigDeletion{ConfigName: ops.NameConfig(key.Sibling("deleted"))})
		require.NoError(s.t, err)
		release := ops.ReleaseRequest{ConfigName: ops.NameConfig(key.Sibling("manifest.json")), Body: editor.Release{Files: []editor.File{{DataID: "limits.yaml", Content: "a: 1"}}}}
		_, err = ops.PutRelease.Do(s.t.Context(), s.Ops(), s.admin, release)
		require.NoError(s.t, err)
		s.register(catalog.ServiceKey{Namespace: ns, Group: "CART", Name: "cart"}, "127.0.0.2")
	}
	s.addUser("mixed", "dev:*:*", auth.ReadWrite)
	s.addUser("newcomer", "fresh:CART:*", auth.ReadWrite)
	s.addUser("narrow", "prod:CART:config/manifest.json", auth.Read)
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.Grant, s.admin, ops.RolePermission{Role: "mixed", Resource: "prod:*:*", Action: auth.Read}))
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.Grant, s.admin, ops.RolePermission{Role: "narrow", Resource: "dev:*:naming/*", Action: auth.ReadWrite}))
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.CreateUser, s.admin, ops.Body(ops.NewUser{Name: "nobody", Password: password})))
}

func attribute(n *html.Node, name string) (string, bool) {
	i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name })
	if i < 0 {
		return "", false
	}
	return n.Attr[i].Val, true
}

func valueOf(n *html.Node, name string) string {
	value, _ := attribute(n, name)
	return value
}

func elements(root *html.Node, tags ...string) []*html.Node {
	return slices.DeleteFunc(slices.Collect(root.Descendants()), func(n *html.Node) bool { return n.Type != html.ElementNode || !slices.Contains(tags, n.Data) })
}

// A submission is one way to send a form.
type submission struct {
	from, action string
	values       url.Values
}

// A walk follows every link and every form that only reads, and gathers the other forms.
type walk struct {
	*visitor
	archive string
	seen    map[string]bool
	posts   []submission
}

func (w *walk) follow(from, target string) {
	target = strings.TrimPrefix(target, "/nacos")
	address, err := url.Parse(target)
	require.NoError(w.t, err)
	query := address.Query()
	for _, filter := range []string{"since", "kind", "from", "policy", "type", "q", "content"} { // These multiply the pages, and name no right.
		query.Del(filter)
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	name := address.Path + "?" + query.Encode()
	if w.seen[name] || address.Path == "" || address.Path == "/login" {
		return
	}
	w.seen[name] = true
	got := w.get(target)
	if !assert.NotEqual(w.t, http.StatusForbidden, got.status, "%s offers %s", from, target) || !strings.HasPrefix(got.header.Get("Content-Type"), "text/html") {
		return
	}
	require.Less(w.t, got.status, http.StatusInternalServerError, "%s: %s", target, got.body)
	page, err := html.Parse(strings.NewReader(got.body))
	require.NoError(w.t, err)
	for _, link := range elements(page, "a") {
		w.follow(target, valueOf(link, "href"))
	}
	for _, f := range elements(page, "form") {
		w.submit(target, f, buttonsOf(page, f))
	}
}

// buttonsOf returns what sends a form. A filter is also sent by a change of its fields.
func buttonsOf(page, f *html.Node) (buttons []*html.Node) {
	if strings.Contains(valueOf(f, "class"), "filters") {
		buttons = append(buttons, &html.Node{})
	}
	for _, button := range elements(page, "button") {
		above := slices.Collect(button.Ancestors())
		disabled := slices.ContainsFunc(above, func(n *html.Node) bool { _, is := attribute(n, "disabled"); return is })
		if owner, named := attribute(button, "form"); !disabled && (slices.Contains(above, f) || named && owner == valueOf(f, "id")) {
			buttons = append(buttons, button)
		}
	}
	return buttons
}

func (w *walk) submit(page string, f *html.Node, buttons []*html.Node) {
	post, action := valueOf(f, "method") == "post", cmp.Or(valueOf(f, "action"), page)
	for _, values := range w.fillings(f) {
		for _, button := range buttons {
			target := cmp.Or(valueOf(button, "formaction"), action)
			path, _, _ := strings.Cut(target, "?")
			switch {
			case valueOf(button, "id") == "delete" && values.Has("read-only"): // The style sheet hides it.
			case post:
				assert.True(w.t, values.Has("opened-by"), "%s has a form without its user", page)
				w.posts = append(w.posts, submission{page, strings.TrimPrefix(target, "/nacos"), values})
			default:
				w.follow(page, path+"?"+values.Encode())
			}
		}
	}
}

// fillings returns a form as it is shown, and again with each namespace that it offers and each row ticked.
func (w *walk) fillings(f *html.Node) []url.Values {
	shown, choices := url.Values{}, []url.Values{{}}
	for _, field := range elements(f, "input", "textarea", "select") {
		name, kind := valueOf(field, "name"), valueOf(field, "type")
		_, required := attribute(field, "required")
		_, checked := attribute(field, "checked")
		_, readOnly := attribute(field, "data-read-only")
		switch {
		case field.Data == "select":
			choices = append(choices, choose(field, shown)...)
		case name == "id" && readOnly:
			choices = append(choices, form("id", valueOf(field, "value"), "read-only", "on"))
		case name == "id":
			choices = append(choices, form("id", valueOf(field, "value")))
		case kind == "file":
			shown.Set(name+":walked.zip", w.archive)
		case name == "content" && field.Data == "textarea", required:
			shown.Set(name, cmp.Or(valueOf(field, "value"), "walked"))
		case kind != "checkbox" && kind != "radio" || checked:
			shown.Set(name, valueOf(field, "value"))
		}
	}
	if strings.Contains(valueOf(f, "class"), "picker") { // Its buttons show once a row is ticked.
		choices = choices[1:]
	}
	for i, choice := range choices {
		choices[i] = maps.Clone(shown)
		maps.Copy(choices[i], choice)
	}
	return choices
}

// choose sets what a list shows, and returns its choices if they are namespaces.
func choose(list *html.Node, shown url.Values) (choices []url.Values) {
	name := valueOf(list, "name")
	for i, option := range elements(list, "option") {
		if _, selected := attribute(option, "selected"); selected || i == 0 {
			shown.Set(name, valueOf(option, "value"))
		}
		if name == "ns" || name == "to" {
			choices = append(choices, form(name, valueOf(option, "value")))
		}
	}
	return choices
}

func TestNoPageOffersWhatWouldBeRefused(t *testing.T) {
	t.Parallel()
	reaches := map[string][]string{
		"mixed":    {"/config/publish", "/configs/import", "/configs/clone", "/configs/delete", "/release", "/services/new", "/config/restore", "/config/promote"},
		"newcomer": {"/config/publish", "/configs/import", "/release", "/services/new"},
		"narrow":   {"/services/new", "/service/settings", "/instance/drain"},
		"nobody":   {"/account"},
	}
	for _, mode := range []string{"on", "observe"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := start(t, mode)
			s.furnishStages()
			archive := s.login(auth.FirstAdmin).get("/configs/export").body
			for _, user := range []string{"nobody", "newcomer", "narrow", "mixed"} {
				w := &walk{visitor: s.login(user), archive: archive, seen: map[string]bool{}}
				w.follow(user, "/")
				sent, paths := map[string]bool{}, map[string]bool{}
				for _, p := range w.posts {
					path, _, _ := strings.Cut(p.action, "?")
					if name := p.action + p.values.Encode(); !sent[name] && !slices.Contains([]string{"/logout", "/login", "/preferences"}, path) {
						sent[name], paths[path] = true, true
						got := w.post(p.action, p.values)
						assert.NotEqual(t, http.StatusForbidden, got.status, "%s: %s offers %s with %.200v", user, p.from, p.action, p.values)
					}
				}
				assert.Subset(t, slices.Collect(maps.Keys(paths)), reaches[user], user)
			}
		})
	}
}

func TestWhatMayNotBeReadIsNeitherListedNorCalledMissing(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"on", "observe"} {
		s := start(t, mode)
		s.furnishStages()
		v := s.login("mixed")
		assert.Contains(t, v.get("/configs?content=stage").body, "stage: prod", mode)
		assert.NotContains(t, v.get("/configs?content=stage").body, "stage: public", mode)
		for _, path := range []string{"/configs/export?ns=public", "/configs/compare?ns=public&to=dev", "/configs/compare?ns=dev&to=public"} {
			assert.Equal(t, http.StatusForbidden, v.get(path).status, "%s %s", mode, path)
		}
		assert.Contains(t, v.get("/configs/compare?ns=dev&to=prod").body, "only-prod", mode)
		assert.Regexp(t, `(?s)value="fresh" selected.*name="group" value="CART"`, s.login("newcomer").get("/configs/new").body, mode)
	}
}

func TestEveryFormIsRefusedForAnotherUser(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	params := s.furnish()
	admin := s.login(auth.FirstAdmin)
	for _, route := range routes() {
		if route.Access == ops.Public {
			continue
		}
		got := admin.with("Console-Script", "1", "Console-User", "alice").send(route.Method, target(route, params), "", nil)
		assert.Equal(t, http.StatusConflict, got.status, route)
		assert.Contains(t, got.body, "was opened by &#34;alice&#34;", route)
		if route.Method == http.MethodPost {
			assert.Contains(t, admin.post(target(route, params), form("opened-by", "alice")).body, "was opened by &#34;alice&#34;", route)
		}
	}
	own := s.login(markup).with("Console-User", url.PathEscape(markup))
	assert.Equal(t, http.StatusOK, own.get("/account").status)
}
