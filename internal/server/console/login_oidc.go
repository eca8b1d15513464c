package console

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/base/clip"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/httpcaller"
)

const (
	// attemptLife is how long a person may take at the provider.
	attemptLife = 15 * time.Minute
	// maxNext keeps the cookie of an attempt within what browsers store.
	maxNext = 1500
)

// attemptCookie has a name for each login, so that several tabs can log in at once.
func attemptCookie(state string) string { return "rollcall_login_" + clip.Start(state, 8) }

// withOIDC leaves a node without a provider the ordinary login page.
func withOIDC(h handler) handler {
	return func(c *call) error {
		if c.ops.OIDCLoginURL() == "" {
			return c.loginPage()
		}
		return h(c)
	}
}

// beginOIDC keeps the login's secret in the browser, which brings it to whichever node gets the callback.
func (c *call) beginOIDC() error {
	begun, err := do(c, ops.BeginBrowserLogin, ops.None{})
	if err != nil {
		return c.loginFailed(err)
	}
	kept := url.Values{"secret": {begun.Secret}}
	if next := c.param("next"); len(url.QueryEscape(next)) <= maxNext {
		kept.Set("next", next)
	}
	c.setCookie(attemptCookie(begun.State), kept.Encode(), attemptLife)
	return c.done(nil, "", begun.URL)
}

// finishOIDC takes a code only from the browser that asked for it, so nobody can be logged in as someone else.
func (c *call) finishOIDC() error {
	state, code := c.query.Get("state"), c.query.Get("code")
	refusal := strings.TrimSpace(c.query.Get("error") + " " + c.query.Get("error_description"))
	if port, forCommand := sso.CommandPort(state); forCommand {
		return c.passToCommand(port, state, code, refusal)
	}
	kept, _ := url.ParseQuery(c.cookie(attemptCookie(state))) // A damaged one has no secret.
	if !kept.Has("secret") || sso.Attempt(kept.Get("secret")).State() != state {
		return c.loginFailed(c.errorf(fault.Invalid, "sso.unknown-attempt"))
	}
	c.setCookie(attemptCookie(state), "", 0)
	if code == "" {
		return c.loginFailed(c.errorf(fault.Forbidden, "sso.provider-refused", clip.Marked(refusal, 300)))
	}
	session, err := do(c, ops.FinishOIDCLogin, ops.Body(ops.OIDCCode{Secret: kept.Get("secret"), Code: code}))
	if err != nil {
		return c.loginFailed(err)
	}
	c.keepSession(session)
	return c.done(nil, "", c.ownPage(kept.Get("next")))
}

// passToCommand hands the provider's answer to `rollcall login`, which alone has the secret for it.
func (c *call) passToCommand(port uint16, state, code, refusal string) error {
	if port != 0 {
		answer := url.Values{"state": {state}, "code": {code}}
		if code == "" {
			answer = url.Values{"state": {state}, "error": {refusal}}
		}
		return c.done(nil, "", fmt.Sprintf("http://127.0.0.1:%d/?%s", port, answer.Encode()))
	}
	if code == "" {
		return c.loginFailed(c.errorf(fault.Forbidden, "sso.no-code"))
	}
	return c.page(nil, "login-code", c.t("login.title"), view{"Code": code})
}

// loginFailed shows the reason above the ways to log in. An ordinary refusal would lead there without it.
func (c *call) loginFailed(err error) error {
	f := fault.From(err)
	return c.pageWithStatus(httpcaller.StatusOf(f.Kind), "login", c.t("login.title"), view{"OIDC": c.ops.OIDCLoginURL(), "Failure": c.say(f)})
}
