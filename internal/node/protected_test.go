package node_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/rollout"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/grpcapi"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/nacostest"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// Every route and request type is tried. One that looks as if it could change a config must also show that
// it got as far as the protection, or be named as harmless: a request that is merely malformed proves nothing.
var (
	mayChangeConfigs = regexp.MustCompile(`^(POST|PUT|PATCH|DELETE) .*(config|/cs/)|^DELETE .*namespaces?$|^Config`)
	changesNoConfig  = regexp.MustCompile(`/check$|/listener$|/config/report$|^Config(Query|BatchListen|FuzzyWatch)`)
)

const inVault = "namespace=vault&group=PAY&"

// aimed has the query and the body for each route of the API that the samples do not suit.
var aimed = map[string][2]string{
	"PUT /api/v1/config":            {inVault + "dataId=payment", `{"content":"overwritten","message":"m"}`},
	"DELETE /api/v1/config":         {inVault + "dataId=payment&message=m"},
	"DELETE /api/v1/config/history": {inVault + "dataId=payment&message=m"},
	"POST /api/v1/config/restore":   {inVault + "dataId=payment", `{"version":1,"message":"m"}`},
	"POST /api/v1/config/rollout":   {inVault + "dataId=staged", `{"to":"promoted","reason":"m"}`},
	"PUT /api/v1/config/release":    {inVault + "dataId=manifest.json", `{"files":[{"dataId":"payment","content":"overwritten"}],"message":"m"}`},
	"PUT /api/v1/configs/tree":      {"", `{"files":[{"namespace":"vault","group":"PAY","dataId":"payment","content":"overwritten"}],"message":"m"}`},
	"POST /api/v1/configs/copy":     {"fromNamespace=public&namespace=vault&policy=overwrite&message=m"},
	"POST /api/v1/configs/import":   {"namespace=vault&policy=overwrite&message=m"},
	"POST /api/v1/configs/recover":  {"namespace=vault&message=m"},
	"POST /api/v1/migration/configs": {
		"", `{"key":{"namespace":"vault","group":"PAY","dataId":"moved"},"after":0,"steps":[{"content":"eA=="}]}`,
	},
	"DELETE /api/v1/namespaces": {"id=vault&contents=delete"},
}

// A fortress is a node with the protected namespace vault. That has a config that has history, a beta and a
// tagged version, and a config in a rollout.
type fortress struct {
	*testing.T
	node *nodetest.Node
	// root is an administrator whom no sample names, so that the walk cannot lock them out.
	root auth.Caller
}

var guardedPayment = config.Key{Namespace: "vault", Group: "PAY", DataID: "payment"}

func newFortress(t *testing.T) fortress {
	v := fortress{t, nodetest.Start(t, withAuth("on")), auth.Caller{Credentials: auth.Credentials{Username: "keeper", Password: "keeper-hush"}}}
	addUser(t, v.node, "keeper", "*", auth.Read)
	require.NoError(t, nodetest.Change(t, v.node, ops.GiveRole, admin, ops.RoleMember{Role: auth.AdminRole, User: "keeper"}))
	ctx, o := t.Context(), v.node.Ops()
	_, err := ops.CreateNamespace.Do(ctx, o, v.root, ops.Body(config.Namespace{ID: "vault", Name: "vault"}))
	require.NoError(t, err)
	for _, p := range []ops.Publication{
		{Key: guardedPayment, Content: "1"}, {Key: guardedPayment, Content: "2"},
		{Key: guardedPayment, Content: "3", BetaIPs: []string{"127.0.0.9"}}, {Key: guardedPayment, Content: "4", Tag: "canary"},
		{Key: config.Key{Namespace: "public", Group: "PAY", DataID: "payment"}, Content: "to be copied"},
	} {
		_, err = ops.PublishConfig.Do(ctx, o, v.root, p)
		require.NoError(t, err)
	}
	_, err = ops.ProtectNamespace.Do(ctx, o, v.root, ops.NamespaceProtection{ID: "vault", Exempt: []string{"keeper=*"}}) // That is a key's name, not the user's.
	require.NoError(t, err)
	staged := editor.Put{Content: "5", Options: editor.Options{Message: "m", Stage: &rollout.Stage{Audience: rollout.Audience{Percent: new(10)}}}}
	_, err = ops.PutConfig.Do(ctx, o, admin, ops.ForConfig(guardedPayment.Sibling("staged"), staged))
	awaiting, _ := errors.AsType[config.AwaitingError](err)
	_, err = ops.ApproveChange.Do(ctx, o, v.root, ops.ChangeApproval{ChangeDecision: ops.ChangeDecision{ChangeID: ops.ChangeID{ID: awaiting.ID}}})
	require.NoError(t, err)
	return v
}

// state has every version that is served in the vault, its audience, and the length of each history.
func (v fortress) state() string {
	all, err := ops.ListStandings.Do(v.Context(), v.node.Ops(), v.root, ops.None{})
	require.NoError(v, err)
	var text []byte
	for _, c := range all.Configs {
		if c.Namespace == "vault" {
			line, _ := json.Marshal(c)
			text = append(text, line...)
		}
	}
	return string(text)
}

// aimAtVault points a probe at the vault, and returns it with its variants for gray versions.
func aimAtVault(p probe) []probe {
	path, _, _ := strings.Cut(p.line, "?")
	p.line = strings.ReplaceAll(p.line, "=public", "=vault")
	if strings.Contains(p.route, " /v") {
		p.line += "&tenant=vault&policy=OVERWRITE"
	}
	if request, known := aimed[p.route]; known {
		p.line = path + "?" + request[0]
		if request[1] != "" {
			p.body = request[1]
		}
	}
	variants := []probe{p}
	variant := func(more string) {
		variants = append(variants, probe{route: p.route, line: p.line + more, body: p.body})
	}
	if p.route == "DELETE /api/v1/config" {
		variant("&beta=true")
	}
	if regexp.MustCompile(`^(POST|DELETE) .*/configs?$`).MatchString(p.route) && !strings.Contains(p.route, "migration") {
		variant("&tag=canary")
	}
	return variants
}

func TestNoRouteGetsPastAProtectedNamespace(t *testing.T) {
	t.Parallel()
	v := newFortress(t)
	before, root, doors := v.state(), logIn(t, v.node, v.root), 0
	for _, general := range allProbes(t, v.node) {
		if general.route == "DELETE /api/v1/namespaces/protection" { // It is the recorded way around.
			continue
		}
		for _, p := range aimAtVault(general) {
			status, answer := p.send(root)
			require.Equal(t, before, v.state(), "%s: %s", p.line, answer)
			if mayChangeConfigs.MatchString(p.route) && !changesNoConfig.MatchString(p.route) {
				doors++
				assert.Contains(t, answer, "namespace vault is protected", "%s did not reach the protection: add it to aimed, or to changesNoConfig", p.line)
				// Nacos's API has no message, and a migration brings no single change.
				want := http.StatusForbidden
				if strings.Contains(p.route, "/api/v1/config") {
					want = http.StatusConflict
				}
				assert.Equal(t, want, status, "%s: %s", p.line, answer)
			}
			if status, _ := root.ask("GET /api/v1/changes", ""); status != http.StatusOK { // The walk has ended the login.
				root = logIn(t, v.node, v.root)
			}
		}
	}
	status, answer := root.ask("POST /nacos/v1/cs/configs?tenant=vault&group=PAY&dataId=payment&content=x", "", "betaIps", "127.0.0.8")
	assert.Equal(t, http.StatusForbidden, status, answer)

	conn := root.dial(nacostest.Options{})
	for _, route := range grpcapi.Routes() {
		for _, more := range []string{"", `"tag":"canary","additionMap":{"tag":"canary"},`, `"additionMap":{"betaIps":"127.0.0.8"},`} {
			payload, err := conn.Raw(t.Context(), route.Type, fmt.Appendf(nil, `{"tenant":"vault",%s%s`, more, everyField(route.Type)[1:]))
			require.NoError(t, err)
			require.Equal(t, before, v.state(), route.Type)
			if mayChangeConfigs.MatchString(route.Type) && !changesNoConfig.MatchString(route.Type) {
				doors++
				var response wire.Response
				require.NoError(t, wire.Unmarshal(payload.Body, &response))
				assert.Equal(t, wire.CodeForbidden, response.ErrorCode, route.Type)
				assert.Contains(t, string(payload.Body), "namespace vault is protected", route.Type)
			}
		}
	}
	require.Greater(t, doors, 40, "the patterns no longer find the doors")
}
