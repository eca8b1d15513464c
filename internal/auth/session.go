package auth

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// maxEnded bounds the logouts that are kept for one user.
const maxEnded = 256

type logout struct {
	User    string `json:"user"`
	Session string `json:"session"`
}

// OpenSession is Login for a token that EndSession can end by itself.
func (s *Service) OpenSession(ctx context.Context, caller Caller) (Session, error) {
	id, err := uuid.NewV7() // These sort by time, which hasEnded counts on.
	if err != nil {
		return Session{}, fmt.Errorf("name a session: %w", err)
	}
	session, err := s.login(ctx, caller, id.String())
	return session, s.refuse(err)
}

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
