package node_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
)

var payment = config.Key{Namespace: "public", Group: "PAY", DataID: "payment"}

// A vault is a node on which the payment config is secret, with all that could tell of it: a past, a
// beta and a tagged version, a manifest that lists it, a listener that holds its md5, and a deleted sibling.
type vault struct {
	*testing.T
	node *nodetest.Node
	// root is an administrator whose calls need no password hash.
	root auth.Caller
}

var secretTexts = []string{"old-" + paymentContent, paymentContent, "beta-" + paymentContent, "blue-" + paymentContent, "gone-" + paymentContent}

// telltale matches the secret texts and their digests.
var telltale = func() *regexp.Regexp {
	parts := []string{"content-hush", "card-key"}
	for _, text := range secretTexts {
		parts = append(parts, config.MD5([]byte(text)), config.SHA256([]byte(text)))
	}
	return regexp.MustCompile(strings.Join(parts, "|"))
}()

func (v visitor) caller() auth.Caller {
	return auth.Caller{Credentials: auth.Credentials{Token: v.token}}
}

func newVault(t *testing.T, mode string) vault {
	n := nodetest.Start(t, withAuth(mode))
	root := logIn(t, n, admin)
	v := vault{t, n, root.caller()}
	v.publish(ops.Publication{Key: payment, Content: secretTexts[0]})
	v.release(payment.Sibling("manifest.json"), editor.File{DataID: payment.DataID, Content: paymentContent})
	v.publishGrays()
	v.put(payment, paymentContent, new(true))
	v.put(payment.Sibling("gone"), secretTexts[4], new(true))
	v.remove(payment.Sibling("gone"))
	_, err := root.dial(nacostest.Options{Group: "PAY"}).Listen(t.Context(), payment.DataID, config.MD5([]byte(paymentContent)))
	require.NoError(t, err)
	return v
}

// as carries out an operation on the vault's node.
func as[In, Out any](v vault, caller auth.Caller, op ops.Operation[In, Out], in In) (Out, error) {
	return op.Do(v.Context(), v.node.Ops(), caller, in)
}

func must[In, Out any](v vault, op ops.Operation[In, Out], in In) Out {
	v.Helper()
	out, err := as(v, v.root, op, in)
	require.NoError(v, err)
	return out
}

func (v vault) publish(p ops.Publication) { v.Helper(); must(v, ops.PublishConfig, p) }

func (v vault) publishGrays() {
	v.publish(ops.Publication{Key: payment, Content: secretTexts[2], BetaIPs: []string{"127.9.9.9"}})
	v.publish(ops.Publication{Key: payment, Content: secretTexts[3], Tag: "blue"})
}

func (v vault) put(key config.Key, content string, secret *bool) editor.Outcome {
	v.Helper()
	return must(v, ops.PutConfig, ops.ForConfig(key, editor.Put{Content: content, Secret: secret}))
}

func (v vault) remove(key config.Key) {
	must(v, ops.RemoveConfig, ops.ConfigDeletion{ConfigName: ops.NameConfig(key)})
}

func (v vault) release(manifest config.Key, files ...editor.File) {
	v.Helper()
	must(v, ops.PutRelease, ops.ReleaseRequest{ConfigName: ops.NameConfig(manifest), Body: editor.Release{Files: files}})
}

// repair undoes what a probe has written, so that the next finds the secret, and checks that no probe ended the mark.
func (v vault) repair(after string) {
	entry, err := as(v, v.root, ops.ShowConfig, ops.ConfigGray{Key: payment})
	if !errors.Is(err, config.ErrNotFound) {
		require.NoError(v, err)
	}
	if entry.Content != paymentContent || len(entry.Config.Grays) < 2 {
		v.publish(ops.Publication{Key: payment, Content: paymentContent})
		v.publishGrays()
	}
	for _, version := range must(v, ops.ListConfigVersions, payment) {
		require.True(v, version.Secret, "version %d after %s", version.Number, after)
	}
}

// unpacked returns the files of an archive, and any other answer as it is.
func unpacked(answer string) string {
	archive, err := zip.NewReader(strings.NewReader(answer), int64(len(answer)))
	if err != nil {
		return answer
	}
	var all strings.Builder
	for _, f := range archive.File {
		if r, err := f.Open(); err == nil {
			_, _ = io.Copy(&all, r)
		}
	}
	return all.String()
}

// variants turns a probe to the past, to gray versions, to the manifest, to the deleted config and to plans.
func variants(p probe) []probe {
	all := []probe{p}
	for _, change := range [][2]string{
		{"?", "?version=1&from=1&to=2&showSecrets=true&dryRun=true&"}, {"?", "?tag=blue&dataId=payment&"},
		{"dataId=payment", "dataId=manifest.json"}, {"dataId=payment", "dataId=gone&version=1"}, {"dataId=payment", "dataId=*"},
		{"ip=" + paymentIP, "ip=127.0.0.1"},
	} {
		if other := p; strings.Contains(p.line, change[0]) {
			other.line = strings.Replace(p.line, change[0], change[1], 1)
			all = append(all, other)
		}
	}
	if rest, isObject := strings.CutPrefix(p.body, "{"); isObject {
		for _, fields := range []string{`"dryRun":true,"showSecrets":true`, `"version":1`, `"secret":false`} {
			other := p
			other.body = strings.Replace("{"+fields+","+rest, ",}", "}", 1)
			all = append(all, other)
		}
	}
	return all
}

// walk sends every route's probes and every gRPC request, and returns the routes whose answer told of a secret.
// It leaves out the routes for administrators, who have every right, and with onlyReads those that may write.
func (v vault) walk(who visitor, onlyReads bool) map[string]string {
	told := map[string]string{}
	note := func(route, answer string) {
		if found := telltale.FindString(unpacked(answer)); found != "" {
			told[route] = found
		}
	}
	for _, route := range allProbes(v, v.node) {
		reads := strings.HasPrefix(route.line, "GET ")
		if route.rule == ops.Admin || onlyReads && !reads || strings.Contains(route.line, "/auth/") || strings.Contains(route.route, "logout") {
			continue
		}
		tries := variants(route)
		if strings.Contains(route.route, "stream") { // Each takes a while.
			tries = tries[:1]
		}
		for _, p := range tries {
			_, answer := p.send(who)
			note(p.route, answer)
			if !reads {
				v.repair(p.line)
			}
		}
	}
	sent := new(pushes)
	conn := who.dial(nacostest.Options{Group: "PAY", OnPush: sent.record})
	for _, route := range grpcapi.Routes() {
		_, answer := errorCode(v.T, conn, route.Type)
		note(route.Type, answer)
		v.repair(route.Type)
	}
	// The walk has left a listener and a watch of all names, which hear of the ordinary config that changes later.
	_, err := conn.Listen(v.Context(), "open", "")
	require.NoError(v, err)
	before := len(sent.String())
	v.publish(ops.Publication{Key: payment, Content: "changed-" + paymentContent})
	v.publish(ops.Publication{Key: payment.Sibling("open"), Content: fmt.Sprintf("%p", conn)})
	require.Eventually(v, func() bool { return strings.Contains(sent.String()[before:], `"dataId":"open"`) }, time.Minute, 5*time.Millisecond)
	if strings.Contains(sent.String()[before:], `"dataId":"payment"`) {
		told["push"] = payment.DataID
	}
	v.remove(payment.Sibling("open"))
	v.repair("the pushes")
	return told
}

func TestNoRouteRevealsASecret(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"on", "observe"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			v := newVault(t, mode)
			holder := addUser(t, v.node, "holder", "*", auth.Read)
			must(v, ops.Grant, ops.RolePermission{Role: "holder", Resource: "public:PAY:config/*", Action: auth.Secret})
			// The probes do reach the secret, for one who has the right.
			reached := v.walk(holder, true)
			for _, route := range []string{
				"GET /v1/cs/configs", "GET /v2/cs/history", "GET /v3/admin/cs/config/beta", "GET /v3/admin/cs/config/export", "GET /v1/cs/configs/listener",
				"GET /api/v1/config/diff", "GET /api/v1/config/release", "GET /api/v1/configs/tree", "ConfigQueryRequest",
			} {
				assert.Contains(t, reached, route)
			}

			assert.Empty(t, v.walk(addUser(t, v.node, "writer", "*", auth.ReadWrite), false))
			if mode == "observe" {
				assert.Empty(t, v.walk(visitor{t: t, node: v.node}, false))
			}
		})
	}
}

func TestARequestTellsNoSecret(t *testing.T) {
	t.Parallel()
	v := newVault(t, "on")
	reader, holder := addUser(t, v.node, "reader", "*", auth.Read), addUser(t, v.node, "holder", "*", auth.Read)
	must(v, ops.Grant, ops.RolePermission{Role: "reader", Resource: "*", Action: auth.Approve})
	must(v, ops.Grant, ops.RolePermission{Role: "holder", Resource: "*", Action: auth.Secret})
	v.put(payment.Sibling("open"), "plain", nil)
	must(v, ops.ProtectNamespace, ops.NamespaceProtection{ID: payment.Namespace})

	// One is secret already, two become so, and one is deleted but keeps its mark.
	for i, dataID := range []string{"payment", "open", "new", "gone"} {
		put := editor.Put{Content: secretTexts[0], Options: editor.Options{Message: "m"}}
		if dataID == "open" || dataID == "new" {
			put.Secret = new(true)
		}
		_, err := as(v, v.root, ops.PutConfig, ops.ForConfig(payment.Sibling(dataID), put))
		require.ErrorIs(t, err, config.ErrAwaitApproval)
		show := fmt.Sprint("GET /api/v1/change?showSecrets=true&id=", i+1)
		_, answer := holder.ask(show, "")
		require.Regexp(t, telltale, answer, dataID)
		_, answer = reader.ask(show, "")
		assert.NotRegexp(t, telltale, answer, dataID)
		status, answer := reader.ask(fmt.Sprint("POST /api/v1/change/approve?id=", i+1), "")
		assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, status, answer)
		assert.NotRegexp(t, telltale, answer, dataID)
	}
	root := logIn(t, v.node, admin)
	for id := 1; id <= 4; id++ {
		status, answer := root.ask(fmt.Sprint("POST /api/v1/change/approve?breakGlass=test&id=", id), "")
		require.Equal(t, http.StatusOK, status, answer)
	}
	for _, line := range []string{"GET /api/v1/changes?all=true", "GET /api/v1/timeline", "GET /api/v1/audit"} {
		status, answer := root.ask(line, "")
		require.Equal(t, http.StatusOK, status, answer)
		require.Contains(t, answer, "forced", line)
		assert.NotRegexp(t, telltale, answer, line)
	}
}
