package console

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

type object = map[string]any

// realm has the client that docs/sso.md describes, which here insists on PKCE, and one that stands for a pipeline.
func realm(t *testing.T, callback string) []byte {
	var users []object
	for name, groups := range map[string][]string{
		"wei": {"developers"}, "ann": {"approvers"}, "bob": {"developers", "admins"}, "cy": {"developers"}, "nacos": {"developers"}, "guest": {"visitors"},
	} {
		users = append(users, object{
			"id": name, "username": name, "enabled": true, "email": name + "@example.org", "firstName": name, "lastName": name, "groups": groups,
			"credentials": []object{{"type": "password", "value": harness.AdminPassword}},
		})
	}
	mapper := func(kind string, config object) []object {
		return []object{{"name": kind, "protocol": "openid-connect", "protocolMapper": kind, "config": config}}
	}
	text, err := json.Marshal(object{
		"realm": "company", "enabled": true, "users": users, "accessTokenLifespan": 3600,
		"groups": []object{{"name": "developers"}, {"name": "approvers"}, {"name": "visitors"}, {"id": "admins", "name": "admins"}},
		"clients": []object{{
			"clientId": "rollcall", "secret": harness.AdminPassword, "redirectUris": []string{callback}, "attributes": object{"pkce.code.challenge.method": "S256"},
			"protocolMappers": mapper("oidc-group-membership-mapper", object{"claim.name": "groups", "full.path": "true", "id.token.claim": "true"}),
		}, {
			"clientId": "pipeline", "secret": harness.AdminPassword, "serviceAccountsEnabled": true,
			"protocolMappers": mapper("oidc-audience-mapper", object{"included.custom.audience": "rollcall-prod", "access.token.claim": "true"}),
		}},
	})
	require.NoError(t, err)
	return text
}

// A company has three nodes behind a proxy, which gives the beginning of a login, its callback and all else each to another.
type company struct {
	keycloak *harness.Keycloak
	nodes    harness.Cluster
	console  string
}

func startCompany(t *testing.T) *company {
	c := &company{keycloak: harness.StartKeycloak(t), nodes: harness.NewCluster(t, 3, harness.WithAuth())}
	proxy := httptest.NewServer(&httputil.ReverseProxy{Director: func(r *http.Request) {
		r.URL.Scheme, r.URL.Host = "http", c.nodes[1+slices.Index([]string{"/nacos/login/oidc", "/nacos/login/oidc/callback"}, r.URL.Path)].Addr()
	}})
	t.Cleanup(proxy.Close)
	c.console = proxy.URL + "/nacos"
	c.keycloak.Admin(t, http.MethodPost, "", realm(t, c.console+"/login/oidc/callback"))
	for _, n := range c.nodes {
		n.Args = append(n.Args, "--oidc-issuer", c.keycloak.Issuer("company"), "--oidc-redirect-url", c.console+"/login/oidc/callback",
			"--sso-ca-cert", c.keycloak.CertFile, "--sso-recheck", "2s")
		n.Env = append(n.Env, "ROLLCALL_OIDC_CLIENT_SECRET="+harness.AdminPassword)
	}
	c.nodes.Start()
	n := c.nodes[0]
	furnishStages(t, n)
	n.Run("role", "grant", "developers", "prod:*:*", "w")
	n.Run("role", "grant", "approvers", "prod:*:*", "r")
	n.Run("role", "grant", "approvers", "prod:*:*", "approve")
	for role, group := range map[string]string{"developers": "/developers", "approvers": "/approvers", "ROLE_ADMIN": "/admins"} {
		n.Run("sso", "map", role, "oidc", group)
	}
	return c
}

func (c *company) open(t *testing.T) *tab {
	b := open(t, c.nodes[0])
	b.base = c.console
	return b
}

func (b *tab) goTo(address string) {
	b.t.Helper()
	require.NoError(b.t, b.page.Timeout(harness.Patience).Navigate(address))
}

func (b *tab) logInAtKeycloak(user string) {
	b.t.Helper()
	b.fill("#kc-form-login #username", user)
	b.fill("#kc-form-login #password", harness.AdminPassword)
	b.press(input.Enter)
}

func (c *company) openAs(t *testing.T, user, path string) *tab {
	t.Helper()
	b := c.open(t)
	b.visit(path)
	b.click("#sso")
	b.logInAtKeycloak(user)
	b.see(".who", "oidc."+user)
	return b
}

// TestSingleSignOn has one Keycloak for all its steps, of which the last stops it.
func TestSingleSignOn(t *testing.T) {
	t.Parallel()
	c := startCompany(t)
	t.Run("one requests and another approves", c.requestAndApprove)
	t.Run("nobody gets in as another", c.refuseImpostors)
	t.Run("the command logs in", c.logInWithTheCommand)
	t.Run("changes at the provider reach open pages", c.followTheProvider)
	t.Run("a pipeline presents its JWT", c.presentAJWT)
	t.Run("the provider is down", c.loseTheProvider)
}

func (c *company) requestAndApprove(t *testing.T) {
	c.nodes[0].Run("namespace", "protect", "prod")
	requester, approver := c.openAs(t, "wei", "/config"+prodOrders), c.openAs(t, "ann", "/")
	requester.see(".paint", "stage: prod")
	requestAndApprove(requester, approver)
	requester.click("#history-tab")
	requester.see("#history", "approved by oidc.ann")
	c.nodes[0].WaitOutput(`login +\[oidc`, "audit", "--user", "oidc.wei")
	requester.click("#logout")
	requester.see("#sso", "single sign-on")
}

func (c *company) refuseImpostors(t *testing.T) {
	namesake := c.openAs(t, "nacos", "/users")
	namesake.see(".failure", "Not allowed")

	guest := c.open(t)
	guest.visit("/")
	guest.click("#sso")
	guest.logInAtKeycloak("guest")
	guest.see(".failure", "has no role here")
	guest.see(".failure", "/visitors")

	// A good code is of no use to a browser that did not ask for it, nor with another login's secret.
	begin := func() (l struct{ URL, State, Secret string }) {
		_, body, err := c.nodes[0].Do(http.MethodPost, "/api/v1/auth/oidc/begin", nil)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal([]byte(body), &l))
		return l
	}
	login := begin()
	namesake.goTo(login.URL)
	namesake.see("#code", "")
	code := namesake.eval(`document.querySelector('#code').value`)
	state, _, _ := strings.Cut(login.State, ".")
	guest.visit("/login/oidc/callback?" + url.Values{"state": {state}, "code": {code}}.Encode())
	guest.see(".failure", "not begun in this browser")
	response, err := c.nodes[0].Client.Post(c.nodes[0].URL()+"/api/v1/auth/oidc/finish", "application/json",
		strings.NewReader(fmt.Sprintf(`{"secret": %q, "code": %q}`, begin().Secret, code)))
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, response.StatusCode)
	assert.Contains(t, string(answer), "PKCE")
}

// command is run by someone who has only what env gives, and no administrator's password.
func (c *company) command(env []string, args ...string) *exec.Cmd {
	cmd := c.nodes[0].Command(args...)
	cmd.Env = slices.Concat(cmd.Env, []string{"ROLLCALL_USERNAME=", "ROLLCALL_PASSWORD="}, env)
	return cmd
}

func (c *company) output(t *testing.T, env []string, args ...string) string {
	t.Helper()
	out, err := c.command(env, args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func (c *company) logInWithTheCommand(t *testing.T) {
	b, home := c.openAs(t, "cy", "/"), t.TempDir()
	env, opened := []string{"HOME=" + home, "PATH=" + home}, filepath.Join(home, "opened")
	require.NoError(t, os.WriteFile(filepath.Join(home, "xdg-open"), []byte("#!/bin/sh\necho \"$1\" >"+opened+"\n"), 0o700))
	visit := func(read func() string) {
		harness.Eventually(t, "the provider's address", func() error {
			found := regexp.MustCompile(`(https://\S+)\n`).FindStringSubmatch(read())
			if found == nil {
				return os.ErrNotExist
			}
			b.goTo(found[1])
			return nil
		})
	}

	login := harness.StartProcess(t, c.command(env, "login", "--sso"), harness.NewLog(t, "login"))
	visit(func() string { text, _ := os.ReadFile(opened); return string(text) })
	b.see("body", "Go back to the terminal")
	require.Zero(t, login.Wait())
	assert.Equal(t, "stage: dev", c.output(t, env, "config", "get", "orders.yaml", "-n", "dev"))
	c.output(t, env, "logout")

	cmd, log := c.command(env, "login", "--sso", "--no-browser"), harness.NewLog(t, "login --no-browser")
	keyboard, err := cmd.StdinPipe()
	require.NoError(t, err)
	login = harness.StartProcess(t, cmd, log)
	visit(log.String)
	b.see("#code", "")
	_, err = io.WriteString(keyboard, b.eval(`document.querySelector('#code').value`)+"\n")
	require.NoError(t, err)
	require.Zero(t, login.Wait())
	assert.Contains(t, log.String(), "logged in as oidc.cy")
	assert.Equal(t, "stage: dev", c.output(t, env, "config", "get", "orders.yaml", "-n", "dev"))
}

func (c *company) followTheProvider(t *testing.T) {
	b := c.openAs(t, "bob", "/sso")
	b.see("#providers", "Answers")
	b.fill("#map [name=group]", "/visitors")
	b.fill("#map [name=role]", "developers")
	b.press(input.Enter)
	b.see("#mappings li", "/visitors")
	b.click(`#mappings a[href*="visitors"]`)
	b.click(".confirm button")
	b.see("#flash", "")
	assert.NotContains(t, b.shown("#mappings li"), "/visitors")
	openAs(t, c.nodes[0], harness.AdminUser).tour(chosenLooks(), stop{"sso", "/sso", nil}, stop{"user-sso", "/user?user=oidc.bob", nil})

	b.visit("/user?user=oidc.bob")
	b.see("#roles", "From a group")
	b.absent(`form[action*="/user/password"]`)
	c.keycloak.Admin(t, http.MethodDelete, "/company/users/bob/groups/admins", nil)
	b.see("#refusal", "Not allowed")

	b.visit("/config?ns=dev&dataId=orders.yaml")
	b.see(".paint", "stage: dev")
	c.keycloak.Admin(t, http.MethodPut, "/company/users/bob", []byte(`{"enabled": false}`))
	b.click("#expired button")
	b.see("#relogin #sso", "in a new tab")
	b.visit("/")
	b.see("form.login", "single sign-on")
}

func (c *company) presentAJWT(t *testing.T) {
	n, issuer := c.nodes[0], c.keycloak.Issuer("company")
	n.Run("role", "grant", "deployers", "public:*:*", "rw")
	n.Run("sso", "trust", "deploy", "--role", "deployers", "--issuer", issuer, "--issuer-ca", c.keycloak.CertFile, "--audience", "rollcall-prod", "--claim", "azp=pipeline")
	jwt, err := c.keycloak.Token("company", "pipeline")
	require.NoError(t, err)
	files := writeFiles(t, "jwt", jwt+"\n", "cart.yaml", "from: a pipeline")
	env := []string{"ROLLCALL_USERNAME=jwt.deploy", "ROLLCALL_PASSWORD_FILE=" + files[0]}
	c.output(t, env, "config", "put", "cart.yaml", files[1])
	content, err := gosdk.Config(t, c.nodes.Addrs(), gosdk.As("jwt.deploy", jwt)).GetConfig(vo.ConfigParam{DataId: "cart.yaml", Group: harness.Group})
	require.NoError(t, err)
	assert.Equal(t, "from: a pipeline", content)

	n.WaitOutput(`with a JWT for`, "audit", "--user", "jwt.deploy")

	admin := c.open(t)
	admin.visit("/sso")
	admin.logIn(harness.AdminUser)
	authority, err := os.ReadFile(c.keycloak.CertFile)
	require.NoError(t, err)
	admin.click("#trust summary")
	for field, text := range map[string]string{
		"name": "other", "role": "deployers", "issuer": issuer, "audience": "rollcall-prod", "claims": "azp=another-*\n", "ca": string(authority),
	} {
		admin.fill("#trust [name="+field+"]", text)
	}
	admin.click("#trust button")
	admin.see("#trusts", "jwt.other")
	out, err := c.command(append(env, "ROLLCALL_USERNAME=jwt.other"), "config", "get", "cart.yaml").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), `claim azp is "pipeline"`)

	n.Run("user", "delete", "jwt.deploy")
	require.Error(t, c.command(env, "config", "get", "cart.yaml").Run())
}

func (c *company) loseTheProvider(t *testing.T) {
	session := c.openAs(t, "ann", "/")
	c.keycloak.Kill()
	c.nodes.Kill()
	c.nodes.Start()
	session.visit("/account")
	session.see(".who", "oidc.ann")

	b := c.open(t)
	b.visit("/")
	b.click("#sso")
	b.see(".failure", "log in as a local user")
	b.logIn(harness.AdminUser)
	b.visit("/sso")
	b.see("#providers", "connection refused")
}
