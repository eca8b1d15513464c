package auth

import (
	"context"
	"time"
)

const (
	// guestToken is the token that stands for nobody.
	guestToken = "AUTH_DISABLED" //nolint:gosec // It opens nothing.
	// guestTTL is short, so that an SDK soon logs in again: its user may exist by then.
	guestTTL = 30 * time.Second
)

// A login is a user under one password.
type login struct {
	name, stamp string
	// session is set if the login can be ended by itself.
	session string
}

// Session is the result of logging in.
type Session struct {
	Token      string `json:"token"`
	TTLSeconds int    `json:"ttlSeconds"`
	User       User   `json:"user"`
}

// Login exchanges the caller's name and password for a token.
func (s *Service) Login(ctx context.Context, caller Caller) (Session, error) {
	session, err := s.login(ctx, caller, "")
	return session, s.refuse(err)
}

// LoginOrGuest is Login for applications. Unless the mode is On, a failed login
// gets a token that stands for nobody: some SDKs give up when their login fails,
// although the server would serve them without one.
func (s *Service) LoginOrGuest(ctx context.Context, caller Caller) (Session, error) {
	if s.options.Mode == On {
		return s.Login(ctx, caller)
	}
	if session, err := s.login(ctx, caller, ""); err == nil {
		return session, nil
	}
	return Session{Token: guestToken, TTLSeconds: int(guestTTL.Seconds()), User: User{Name: caller.Username}}, nil
}

func (s *Service) login(ctx context.Context, caller Caller, session string) (Session, error) {
	if caller.Username == "" {
		return Session{}, ErrNoCredentials
	}
	// A token lasts for hours, so it is worth being sure of the password and key.
	s.log.Sync(ctx)
	l, err := s.checkPassword(ctx, caller)
	if err != nil {
		return Session{}, err
	}
	l.session = session
	token, err := s.sign(l)
	user, _ := s.User(l.name)
	return Session{Token: token, TTLSeconds: int(s.options.TokenTTL.Seconds()), User: user}, err
}
