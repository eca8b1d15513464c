package console_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/console"
)

const (
	password = "a password for tests"
	// markup is in every name and value that may hold it.
	markup = `<img src=x onerror="alert(1)">`
	secret = "hush-hush"
)

var (
	orders   = catalog.ServiceKey{Namespace: "public", Group: "SHOP", Name: "orders" + markup}
	settings = config.Key{Namespace: "public", Group: "SHOP", DataID: "orders.yaml"}
	manifest = settings.Sibling("manifest.json")
)

// A site is a node, and what calls its operations as the administrator.
type site struct {
	*nodetest.Node
	t     testing.TB
	admin auth.Caller
}

func withAuth(mode string) func(*node.Settings) {
	return func(s *node.Settings) { s.Auth, s.AdminPassword = mode, password }
}

func start(t testing.TB, mode string, changes ...func(*node.Settings)) *site {
	return siteOf(t, nodetest.Start(t, append(changes, withAuth(mode))...))
}

func siteOf(t testing.TB, n *nodetest.Node) *site {
	return &site{Node: n, t: t, admin: auth.Caller{Credentials: auth.Credentials{Username: auth.FirstAdmin, Password: password}}}
}

func (s *site) put(key config.Key, content string) {
	_, err := ops.PutConfig.Do(s.t.Context(), s.Ops(), s.admin, ops.ForConfig(key, editor.Put{Content: content, NoCheck: true}))
	require.NoError(s.t, err)
}

func (s *site) stage(key config.Key, content string) {
	edit := editor.Options{Stage: &rollout.Stage{Audience: rollout.Audience{Percent: new(10)}}}
	_, err := ops.PutConfig.Do(s.t.Context(), s.Ops(), s.admin, ops.ForConfig(key, editor.Put{Content: content, Options: edit}))
	require.NoError(s.t, err)
}

func (s *site) show(key config.Key) config.Entry {
	entry, err := ops.ShowConfig.Do(s.t.Context(), s.Ops(), s.admin, ops.ConfigGray{Key: key})
	require.NoError(s.t, err)
	return entry
}

// register adds an ephemeral instance that outlives any test without beats.
func (s *site) register(key catalog.ServiceKey, ip string) {
	metadata := map[string]string{markup: markup, "preserved.heart.beat.timeout": "3600000", "preserved.ip.delete.timeout": "3600000"}
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.Register, s.admin, ops.ServiceInstance{ServiceKey: key, Instance: catalog.Instance{
		Place: catalog.Place{Addr: catalog.Addr{IP: ip, Port: 1}}, Weight: 1, Healthy: true, Enabled: true, Ephemeral: true, Metadata: catalog.NewMetadata(metadata),
	}}))
}

func (s *site) addUser(name, resource string, action auth.Action) {
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.CreateUser, s.admin, ops.Body(ops.NewUser{Name: name, Password: password})))
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.Grant, s.admin, ops.RolePermission{Role: name, Resource: resource, Action: action}))
	require.NoError(s.t, nodetest.Change(s.t, s.Node, ops.GiveRole, s.admin, ops.RoleMember{Role: name, User: name}))
}

// furnish adds one of everything, and returns parameters that suit every route.
func (s *site) furnish() url.Values {
	ctx, configs := s.t.Context(), s.Ops()
	s.register(orders, "127.0.0.2")
	s.register(orders, "127.0.0.3")
	_, err := ops.CreateNamespace.Do(ctx, s.Ops(), s.admin, ops.Body(config.Namespace{ID: "staging", Name: "Staging", Description: markup}))
	require.NoError(s.t, err)
	_, err = ops.PutRelease.Do(ctx, configs, s.admin, ops.ReleaseRequest{ConfigName: ops.NameConfig(manifest), Body: editor.Release{Files: []editor.File{{DataID: "limits.yaml", Content: "a: 1"}}}})
	require.NoError(s.t, err)
	_, err = ops.PublishConfig.Do(ctx, configs, s.admin, ops.Publication{Key: settings.Sibling("limits.yaml"), Content: "a: 2", BetaIPs: []string{"127.0.0.9"}})
	require.NoError(s.t, err)
	s.put(settings, "key: "+secret+"\n# </textarea>"+markup+"\n")
	_, err = ops.PutConfig.Do(ctx, configs, s.admin, ops.ForConfig(settings, editor.Put{
		Content: "key: " + secret + "2\n", Description: markup, Options: editor.Options{Message: markup, Stage: &rollout.Stage{Audience: rollout.Audience{Percent: new(10)}}},
	}))
	require.NoError(s.t, err)
	s.put(settings.Sibling("leaked.yaml"), "a: 1")
	s.put(settings.Sibling("leaked.yaml"), "a: 2")
	s.addUser(markup, "staging:*:*", auth.Read)
	s.furnishRequest()
	key, err := ops.CreateKey.Do(ctx, s.Ops(), s.admin, ops.NewKey{Name: "ci", Roles: []string{auth.AdminRole}})
	require.NoError(s.t, err)
	status, err := ops.ClusterStatus.Do(ctx, s.Ops(), s.admin, ops.Verification{})
	require.NoError(s.t, err)
	return url.Values{
		"ns": {"public"}, "group": {"SHOP"}, "dataId": {settings.DataID}, "version": {"2"}, "gray": {"beta"}, "to": {"staging"},
		"id": {fmt.Sprint(s.show(settings).Config.ID)}, "service": {orders.Name}, "ip": {"127.0.0.2"}, "port": {"1"}, "cluster": {"DEFAULT"},
		"user": {markup}, "role": {markup}, "resource": {"staging:*:*"}, "right": {"r"}, "node": {string(status.Self)}, "type": {"TCP"}, "change": {"1"},
		"key": {key.ID},
	}
}

// target returns a route's path with those parameters.
func target(route console.Route, params url.Values) string {
	params = maps.Clone(params)
	switch route.Path {
	case "/release":
		params.Set("dataId", manifest.DataID)
	case "/key/revoke":
		params.Set("name", "ci")
	case "/namespace/delete":
		params.Set("ns", "staging")
	case "/config/gray/delete":
		params.Set("dataId", "limits.yaml")
	case "/config/restore":
		params.Set("dataId", manifest.DataID)
		params.Set("version", "1")
	case "/config/purge":
		params.Set("dataId", "leaked.yaml")
		params.Set("version", "1")
	case "/timeline":
		params.Del("service")
	}
	return route.Path + "?" + params.Encode()
}

var routes = sync.OnceValue(func() []console.Route { return console.New(&ops.Ops{}, "", nil).Routes() })

// A visitor is a browser without the script: it keeps cookies, and follows no redirect.
type visitor struct {
	t       testing.TB
	base    string
	header  http.Header
	cookies map[string]*http.Cookie
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (s *site) stranger() *visitor {
	prefix := strings.TrimSuffix(s.Settings.ContextPath, "/")
	return &visitor{t: s.t, base: s.URL() + prefix, header: http.Header{}, cookies: map[string]*http.Cookie{}}
}

func (s *site) login(user string) *visitor {
	v := s.stranger()
	got := v.post("/login", url.Values{"username": {user}, "password": {password}})
	require.Equal(s.t, http.StatusSeeOther, got.status, got.body)
	return v
}

// with returns a copy that also sends these headers, given as pairs.
func (v *visitor) with(pairs ...string) *visitor {
	other := &visitor{t: v.t, base: v.base, header: v.header.Clone(), cookies: maps.Clone(v.cookies)}
	for pair := range slices.Chunk(pairs, 2) {
		other.header.Set(pair[0], pair[1])
	}
	return other
}

func (v *visitor) get(path string) answer { return v.send(http.MethodGet, path, "", nil) }

// post sends a form. A field named like "archive:a.zip" is a file.
func (v *visitor) post(path string, form url.Values) answer {
	var body bytes.Buffer
	w := multipart.NewWriter(&body)
	for name := range form {
		field, file, isFile := strings.Cut(name, ":")
		if !isFile {
			require.NoError(v.t, w.WriteField(name, form.Get(name)))
			continue
		}
		part, err := w.CreateFormFile(field, file)
		require.NoError(v.t, err)
		_, _ = io.WriteString(part, form.Get(name))
	}
	require.NoError(v.t, w.Close())
	return v.send(http.MethodPost, path, w.FormDataContentType(), &body)
}

func (v *visitor) send(method, path, contentType string, body io.Reader) answer {
	r, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, body)
	require.NoError(v.t, err)
	r.Header, r.Host = v.header.Clone(), cmp.Or(v.header.Get("Host"), r.Host)
	r.Header.Set("Content-Type", contentType)
	for _, cookie := range v.cookies {
		r.AddCookie(cookie)
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	require.NoError(v.t, err)
	defer response.Body.Close()
	for _, cookie := range response.Cookies() {
		v.cookies[cookie.Name] = cookie
	}
	text, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return answer{status: response.StatusCode, header: response.Header, body: string(text)}
}

// review posts a form for its review, and returns that and the form that approves it.
func (v *visitor) review(path string, form url.Values) (string, url.Values) {
	got := v.post(path, form)
	require.Equal(v.t, http.StatusOK, got.status, got.body)
	approval := maps.Clone(form)
	approval.Set("step", "publish")
	approval.Set("plan", regexp.MustCompile(`name="plan" value="(\w+)"`).FindStringSubmatch(got.body)[1])
	return got.body, approval
}

// do posts a form that must succeed.
func (v *visitor) do(path string, form url.Values) {
	v.t.Helper()
	got := v.post(path, form)
	require.Equal(v.t, http.StatusSeeOther, got.status, got.body)
}

// form makes a form of pairs.
func form(pairs ...string) url.Values {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(pair[0], pair[1])
	}
	return values
}

func at(path string, key config.Key, pairs ...string) string {
	return path + "?" + form(append(pairs, "ns", key.Namespace, "group", key.Group, "dataId", key.DataID)...).Encode()
}
