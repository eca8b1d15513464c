package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// ErrNoOIDC means that this node has no OpenID provider.
var ErrNoOIDC = fault.Define(fault.NotFound, "no-oidc")

// asksLDAP reports whether a name is for the directory to judge. That of a local user never is,
// so its password stays here and works while the directory is down. The namesake there types LDAP_NAME.
func (s *Service) asksLDAP(name string) bool {
	if s.sso.LDAP == nil {
		return false
	}
	a := s.dir.user(name)
	if a == nil && (strings.HasPrefix(name, KeyPrefix) || strings.HasPrefix(name, TrustPrefix)) {
		return false // A program's login that was revoked, or is too new to be here, does not depend on the directory.
	}
	return a == nil || a.kind() == KindLDAP || a.awaitsLDAP()
}

// tryLDAP is limited like any other guess. The directory's verdict holds for the rest of a period
// of rechecks, so that a client which sends its password with each call costs one bind in that time.
func (s *Service) tryLDAP(ctx context.Context, caller Caller) (login, error) {
	name := strings.TrimPrefix(caller.Username, ldapPrefix)
	if checkName(name) != nil {
		return login{}, ErrWrongPassword
	}
	bind := func(ctx context.Context) (login, error) {
		person, err := s.ask(ctx, KindLDAP, func() (sso.Person, error) { return s.sso.LDAP.Authenticate(ctx, name, caller.Password) })
		if errors.Is(err, sso.ErrRefused) {
			return login{}, nil
		} else if err != nil {
			return login{}, err
		}
		return s.admit(ctx, caller, KindLDAP, person)
	}
	// A directory ignores case and spaces, so all spellings share one count of guesses. A verdict is only for its own.
	guess := Credentials{Username: ldapPrefix + strings.ToLower(strings.Join(strings.Fields(name), " ")), Password: caller.Password}
	period := time.Now().Truncate(s.sso.Recheck).UTC().String()
	l, err := s.passwords.judge(ctx, caller.Remote.Addr(), period+name, guess, bind)
	if err == nil && s.dir.holder(l) == nil { // The user has lost access since that verdict.
		return s.passwords.judge(ctx, caller.Remote.Addr(), rand.Text(), guess, bind)
	}
	return l, err
}

// OIDCLoginURL is the console's page that begins a login at the OpenID provider, or "" without one.
func (s *Service) OIDCLoginURL() string {
	if s.sso.OIDC == nil {
		return ""
	}
	return s.sso.OIDC.LoginURL()
}

// An OIDCLogin is under way. No node remembers it, so any node can finish it.
type OIDCLogin struct {
	URL    string `json:"url" doc:"The provider's page, for a browser."`
	State  string `json:"state" doc:"What must come back with the code."`
	Secret string `json:"secret" doc:"Without it the code is of no use."`
}

// BeginOIDC starts a login. state is Attempt.State for a browser, and calls Attempt.CommandState for a command.
func (s *Service) BeginOIDC(ctx context.Context, state func(sso.Attempt) string) (l OIDCLogin, err error) {
	if s.sso.OIDC == nil {
		return l, ErrNoOIDC
	}
	attempt := sso.NewAttempt()
	l = OIDCLogin{State: state(attempt), Secret: string(attempt)}
	if l.URL, err = s.sso.OIDC.Begin(ctx, attempt, l.State); err != nil {
		return OIDCLogin{}, s.providerDown(KindOIDC, err)
	}
	return l, nil
}

// FinishOIDC exchanges the code that the provider gave a login for a token that EndSession can end.
func (s *Service) FinishOIDC(ctx context.Context, caller Caller, secret, code string) (Session, error) {
	if s.sso.OIDC == nil {
		return Session{}, ErrNoOIDC
	}
	name, session, err := s.redeem(ctx, caller, sso.Attempt(secret), code)
	s.noteLogin(caller, KindOIDC, name, err)
	return session, s.refuse(err)
}

// redeem also names the user whom the provider vouched for, even if the login fails.
func (s *Service) redeem(ctx context.Context, caller Caller, attempt sso.Attempt, code string) (name string, _ Session, _ error) {
	person, err := s.ask(ctx, KindOIDC, func() (sso.Person, error) { return s.sso.OIDC.Redeem(ctx, attempt, code) })
	if errors.Is(err, sso.ErrRefused) {
		return "", Session{}, ErrLoginRefused.With("sso.refused", reason(err))
	} else if err != nil {
		return "", Session{}, err
	}
	l, err := s.admit(ctx, caller, KindOIDC, person)
	if err != nil {
		return keep(oidcPrefix+person.Name, maxNameLength), Session{}, err
	}
	l.session = newSessionID()
	session, err := s.issue(l)
	return l.name, session, err
}
