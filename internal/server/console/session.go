package console

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

// The session cookie holds a signed token, which every node of the cluster can check.
const (
	sessionCookie  = "rollcall_session"
	flashCookie    = "rollcall_flash"
	languageCookie = "rollcall_language"
	themeCookie    = "rollcall_theme"

	preferenceLife = 365 * 24 * time.Hour
)

func (c *call) cookie(name string) string {
	if cookie, err := c.r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie deletes the cookie if life is 0.
func (c *call) setCookie(name, value string, life time.Duration) {
	// The browser's Origin shows TLS that ended at a proxy. It need not be
	// trusted: a false one only makes the sender's own cookie stricter.
	secure := c.r.TLS != nil || strings.HasPrefix(c.r.Header.Get("Origin"), "https://") || c.r.Header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(c.w, &http.Cookie{
		Name: name, Value: value, Path: c.prefix + "/", MaxAge: cmp.Or(int(life.Seconds()), -1),
		HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode,
	})
}

// next is the page to go on to.
func (c *call) next() string { return c.ownPage(c.param("next")) }

// ownPage returns a page of the console, whatever was asked for.
func (c *call) ownPage(address string) string {
	asked, err := url.Parse(address)
	if err != nil {
		return c.link("/")
	}
	return (&url.URL{Path: c.prefix + path.Join("/", asked.Path), RawQuery: asked.Query().Encode()}).String()
}

func (c *call) loginPage() error {
	if c.ops.AuthMode() == auth.Off {
		return c.done(nil, "", c.next())
	}
	return c.page(nil, "login", c.t("login.title"), view{"OIDC": c.ops.OIDCLoginURL(), "Failure": ""})
}

func (c *call) login() error {
	return c.done(c.openSession(c.r.PostFormValue("username"), c.r.PostFormValue("password")), "", c.next())
}

func (c *call) openSession(user, password string) error {
	session, err := do(c, ops.OpenSession, auth.Credentials{Username: user, Password: password})
	if err == nil {
		c.keepSession(session)
	}
	return err
}

func (c *call) keepSession(session auth.Session) {
	c.setCookie(sessionCookie, session.Token, time.Duration(session.TTLSeconds)*time.Second)
}

// logout takes the cookie also if the cluster cannot record it, and says so.
func (c *call) logout() error {
	message := "done.logout"
	if err := change(c, ops.EndSession, ops.None{}); err != nil {
		message = "done.logout-here"
	}
	c.setCookie(sessionCookie, "", 0)
	return c.done(nil, message, c.link("/login"))
}

func (c *call) setPreferences() error {
	if lang := c.param("language"); lang == english || lang == chinese {
		c.setCookie(languageCookie, lang, preferenceLife)
	}
	if theme := c.param("theme"); theme == "light" || theme == "dark" || theme == "auto" {
		c.setCookie(themeCookie, theme, preferenceLife)
	}
	return c.done(nil, "", c.next())
}

func (c *call) changeOwnPassword() error {
	return c.done(c.setPassword(c.me.Name), "done.password", c.link("/account"))
}

// checkPassword asks for the user's present one, which an unattended browser does not know.
func (c *call) checkPassword() error {
	_, err := do(c, ops.Login, ops.Body(ops.LoginRequest{Username: c.me.Name, Password: c.r.PostFormValue("current")}))
	if fault.KindOf(err) == fault.Unauthenticated {
		return c.errorf(fault.Invalid, "error.current-password")
	}
	return err
}

// setPassword ends all of the user's sessions, so it opens a new one for a user's own.
func (c *call) setPassword(user string) error {
	password, err := c.newPassword()
	if err == nil && user == c.me.Name {
		err = c.checkPassword()
	}
	if err != nil {
		return err
	}
	err = change(c, ops.SetPassword, ops.PasswordChange{User: user, UserVersion: c.userVersion(), Body: ops.NewPassword{Password: password}})
	if err != nil || user != c.me.Name {
		return err
	}
	return c.openSession(user, password)
}

func (c *call) newPassword() (string, error) {
	password := c.r.PostFormValue("password")
	if password != c.r.PostFormValue("again") {
		return "", c.errorf(fault.Invalid, "error.passwords-differ")
	}
	return password, nil
}
