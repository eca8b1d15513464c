package auth

import (
	"cmp"
	"context"
	"crypto/subtle"
)

// An Import is what becomes of a user of another server.
type Import struct {
	// Exists is set if there is a user of that name, and Differs if that user has
	// a password of its own, which stays.
	Exists, Differs bool
	// NoPassword is set if the password is a placeholder or well known. The user
	// is stored without it, and cannot log in.
	NoPassword bool
	// Write makes the change. It is nil if there is none to make.
	Write func(context.Context) error
}

// PlanImport says what it takes to have a user whose password is known only by
// its bcrypt hash. A namesake changes only if it was imported too.
func (s *Service) PlanImport(ctx context.Context, name, hash string) (Import, error) {
	if err := cmp.Or(checkName(name), checkHash(hash)); err != nil {
		return Import{}, err
	}
	kept, err := s.importable(ctx, name, hash)
	if err != nil {
		return Import{}, err
	}
	old := s.dir.user(name)
	plan := Import{Exists: old != nil, NoPassword: kept == noPassword}
	detail := "access.imported"
	if plan.NoPassword {
		detail = "access.imported-without-password"
	}
	switch {
	case old == nil:
		plan.Write = func(ctx context.Context) error {
			return s.createUser(because(ctx, "user-created", detail, name), newAccount(name, kept))
		}
	case old.hasHash(kept):
	case old.hasHash(hash) || old.hasHash(noPassword):
		plan.Write = func(ctx context.Context) error {
			return s.setPassword(because(ctx, "user-created", detail, name), passwordChange{newAccount(name, kept), old.Stamp})
		}
	default:
		plan.Differs = true
	}
	return plan, nil
}

func (a *account) hasHash(hash string) bool {
	return subtle.ConstantTimeCompare([]byte(a.Hash), []byte(hash)) == 1
}

// Check refuses a permission that cannot be granted.
func (p Permission) Check() error {
	g, err := parseGrant(p)
	return cmp.Or(err, g.checkEffect())
}

// Same reports whether two permissions grant the same, however they are spelt.
func (p Permission) Same(o Permission) bool {
	mine, err := parseGrant(p)
	theirs, errOther := parseGrant(o)
	return err == nil && errOther == nil && mine == theirs
}
