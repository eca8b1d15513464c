package console_test

import (
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (s *site) protect(namespace string) {
	_, err := ops.ProtectNamespace.Do(s.t.Context(), s.Ops(), s.admin, ops.NamespaceProtection{ID: namespace})
	require.NoError(s.t, err)
}

// furnishRequest adds change 1, in a protected namespace of its own. That takes logins.
func (s *site) furnishRequest() {
	if s.Settings.Auth == string(auth.Off) {
		return
	}
	key := config.Key{Namespace: "vault", Group: "SHOP", DataID: settings.DataID}
	_, err := ops.CreateNamespace.Do(s.t.Context(), s.Ops(), s.admin, ops.Body(config.Namespace{ID: key.Namespace, Name: "Vault"}))
	require.NoError(s.t, err)
	s.protect(key.Namespace)
	put := editor.Put{Content: "key: " + secret + "\n", Options: editor.Options{Message: markup}}
	_, err = ops.PutConfig.Do(s.t.Context(), s.Ops(), s.admin, ops.ForConfig(key, put))
	require.ErrorIs(s.t, err, config.ErrAwaitApproval)
}

// force applies a change that was just stored, by breaking the glass.
func (s *site) force(err error) {
	awaiting, stored := errors.AsType[config.AwaitingError](err)
	require.True(s.t, stored, "%v", err)
	in := ops.ChangeApproval{ChangeDecision: ops.ChangeDecision{ChangeID: ops.ChangeID{ID: awaiting.ID}}, BreakGlass: "an incident"}
	_, err = ops.ApproveChange.Do(s.t.Context(), s.Ops(), s.admin, in)
	require.NoError(s.t, err)
}

func (s *site) standings() []config.Standing {
	all, err := ops.ListStandings.Do(s.t.Context(), s.Ops(), s.admin, ops.None{})
	require.NoError(s.t, err)
	return all.Configs
}

// Every form is posted. One about configs must also end in a request, or be named here.
func TestNoFormGetsPastAProtectedNamespace(t *testing.T) {
	t.Parallel()
	// A check writes nothing, and stopping a rollout or going on with it needs no approval.
	needNoApproval := []string{"/config/check", "/config/pause", "/config/resume", "/config/abort"}
	s := start(t, "on")
	params := s.furnish()
	move := func(m rollout.Move) error {
		_, err := ops.MoveRollout.Do(t.Context(), s.Ops(), s.admin, ops.ForConfig(settings, m))
		return err
	}
	require.NoError(t, move(rollout.Move{To: config.Aborted}))
	admin := s.login(auth.FirstAdmin)
	archive := admin.get("/configs/export").body
	s.put(settings, "key: 3")
	s.put(settings.Sibling("limits.yaml"), "a: 3")
	s.protect("public")
	staged := settings.Sibling("staged")
	_, err := ops.PutConfig.Do(t.Context(), s.Ops(), s.admin, ops.ForConfig(staged, editor.Put{
		Content: "x", Options: editor.Options{Message: "m", Stage: &rollout.Stage{Audience: rollout.Audience{Percent: new(10)}}},
	}))
	s.force(err)
	params.Set("to", "public")
	params.Set("version", "1")

	before, forms := s.standings(), 0
	for _, route := range routes() {
		if route.Method != http.MethodPost || slices.Contains([]string{"/logout", "/account", "/namespace/unprotect", "/change/force"}, route.Path) {
			continue
		}
		query := maps.Clone(params)
		if regexp.MustCompile(`promote|widen|resume|pause`).MatchString(route.Path) {
			query.Set("dataId", staged.DataID)
		}
		fields := form(
			"content", "a: 1", "archive:a.zip", archive, "files:new.yaml", "a: 1", "rest", "keep", "policy", "overwrite",
			"dataId-"+params.Get("id"), "copy.yaml", "percent", "50", "overwrite", "on", "message", "m",
		)
		got := admin.post(target(route, query), fields)
		if plan := regexp.MustCompile(`name="plan" value="(\w+)"`).FindStringSubmatch(got.body); plan != nil {
			assert.Contains(t, got.body, `id="protected"`, route)
			fields.Set("plan", plan[1])
			fields.Set("step", "publish")
			got = admin.post(target(route, query), fields)
		}
		require.Equal(t, before, s.standings(), route)
		if regexp.MustCompile(`^/(config|release)`).MatchString(route.Path) && !slices.Contains(needNoApproval, route.Path) {
			forms++
			assert.Regexp(t, `^/nacos/change\?change=`, got.header.Get("Location"), "%v: %s", route, got.body)
		}
	}
	require.GreaterOrEqual(t, forms, 10)
}

func TestARequestIsShownAndOfferedByRights(t *testing.T) {
	t.Parallel()
	s := start(t, "on")
	s.furnishRequest()
	s.addUser("outsider", "public:*:*", auth.ReadWrite)
	s.addUser("writer", "vault:*:*", auth.ReadWrite)
	s.addUser("approver", "vault:*:*", auth.Read)
	require.NoError(t, nodetest.Change(t, s.Node, ops.Grant, s.admin, ops.RolePermission{Role: "approver", Resource: "vault:*:*", Action: auth.Approve}))
	const page = "/change?change=1"
	buttons := func(v *visitor) []string {
		return regexp.MustCompile(`id="(approve|reject|force)"`).FindAllString(v.get(page).body, -1)
	}
	admin, outsider, writer, approver := s.login(auth.FirstAdmin), s.login("outsider"), s.login("writer"), s.login("approver")
	assert.Equal(t, http.StatusNotFound, outsider.get(page).status)
	assert.NotContains(t, outsider.get("/changes").body, page)
	assert.Empty(t, buttons(writer))
	assert.Equal(t, []string{`id="reject"`, `id="force"`}, buttons(admin))
	assert.Equal(t, []string{`id="approve"`, `id="reject"`}, buttons(approver))
	for _, action := range []string{"approve", "reject", "force"} {
		assert.Equal(t, http.StatusForbidden, writer.post("/change/"+action+"?change=1", form("reason", "r")).status, action)
	}

	assert.Equal(t, http.StatusBadRequest, admin.post("/change/force?change=1", form("reason", "")).status)
	admin.do("/change/force?change=1", form("reason", "the shop is down"))
	assert.Contains(t, writer.get("/").body, "the shop is down")
	admin.do("/namespace/unprotect?ns=vault", form("reason", "nobody is left to approve"))
	assert.Contains(t, approver.get("/").body, "nobody is left to approve")
	assert.NotRegexp(t, "the shop is down|nobody is left", outsider.get("/").body)
}
