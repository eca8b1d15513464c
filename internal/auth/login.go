package auth

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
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
	// ends, unless zero, is a time that its tokens must not outlast.
	ends time.Time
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
	way := wayToken
	if session != "" {
		way = waySession
	}
	s.noteLogin(caller, way, l.name, err)
	if err != nil {
		return Session{}, err
	}
	l.session = session
	return s.issue(l)
}

func (s *Service) issue(l login) (Session, error) {
	token, err := s.sign(l)
	user, _ := s.User(l.name)
	return Session{Token: token, TTLSeconds: int(s.lifetime(l).Seconds()), User: user}, err
}

// lifetime is how long a new token for the login works. It is a second at least, since SDKs log in again when it is over.
func (s *Service) lifetime(l login) time.Duration {
	end := l.ends
	if a := s.dir.user(l.name); a != nil && end.IsZero() {
		end, _ = a.accepts(l.stamp)
	}
	if end.IsZero() {
		return s.options.TokenTTL
	}
	return min(s.options.TokenTTL, max(time.Until(end), time.Second))
}

// maxEnded bounds the logouts that are kept for one user.
const maxEnded = 256

type logout struct {
	User    string `json:"user"`
	Session string `json:"session"`
}

// OpenSession is Login for a token that EndSession can end by itself.
func (s *Service) OpenSession(ctx context.Context, caller Caller) (Session, error) {
	session, err := s.login(ctx, caller, newSessionID())
	return session, s.refuse(err)
}

// newSessionID returns IDs that sort by time, which hasEnded counts on. Randomness never fails.
func newSessionID() string { return uuid.Must(uuid.NewV7()).String() }

// EndSession makes every node refuse a token from OpenSession. A token that is
// refused already needs nothing more.
func (s *Service) EndSession(ctx context.Context, caller Caller) error {
	if l, refusal := s.checkToken(ctx, caller.Token); refusal == nil && l.session != "" {
		ctx = because(durable.By(ctx, l.name, caller.Remote.Addr().String()), "logged-out", "access.user", l.name)
		return s.endSession(ctx, logout{User: l.name, Session: l.session})
	}
	return nil
}

func (d *directory) applyEndSession(tx durable.Tx, l logout) error {
	a, err := storedUser(tx, l.User)
	if err != nil || a.hasEnded(l.Session) {
		return err
	}
	at, _ := slices.BinarySearch(a.Ended, l.Session)
	a.Ended = slices.Insert(a.Ended, at, l.Session)
	a.Ended = a.Ended[max(0, len(a.Ended)-maxEnded):]
	return d.putUser(tx, a)
}

// hasEnded counts all sessions older than a full list as ended, so that
// forgetting a logout never brings its token back.
func (a *account) hasEnded(session string) bool {
	at, listed := slices.BinarySearch(a.Ended, session)
	return session != "" && (listed || at == 0 && len(a.Ended) == maxEnded)
}
