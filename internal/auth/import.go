package auth

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/timeline"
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
	case old.kind() != "" && old.kind() != KindLDAP: // It has no password, and must not pass for one that was imported so.
		plan.Differs = true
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

const (
	// noPassword is stored for a user who cannot log in. It has the form of a hash,
	// so that every version stores it alike and takes as long to refuse a login.
	noPassword = "$2a$10$....................................................." //nolint:gosec // No known text has this hash.

	// nacosPassword is that of Nacos's first user, and the placeholder in the row
	// that Nacos makes for each user of an LDAP server.
	nacosPassword = "nacos"
	// nacosHash is how the schema of Nacos before 2.4 spells it.
	nacosHash  = "$2a$10$EuWPZHzz32dJN7jexM34MOeYirDdFAZm2kuWj7VEOJhhZkDrxfvUu" //nolint:gosec // It is listed to be refused.
	ldapPrefix = "LDAP_"

	// causeChecked marks on the timeline how far RemovePlaceholders has come.
	causeChecked = "imports-checked"
	// mostAccessEvents is room for the import of as many users as there can be, with their roles.
	mostAccessEvents = 100_000
)

// FromLDAP reports whether Nacos gives such a name to a user of an LDAP server.
func FromLDAP(name string) bool { return strings.HasPrefix(name, ldapPrefix) }

// wellKnown reports whether hash is that of a password which a stranger tries
// first. The list is short because each entry costs a bcrypt for each user.
func (s *Service) wellKnown(ctx context.Context, name, hash string) (bool, error) {
	for _, password := range []string{
		nacosPassword, name, "", "123456", "12345678", "123456789", "password", "admin", "admin123", "root",
		"nacos123", "nacos123456", "nacos@123", "Nacos@123",
	} {
		if same, err := s.passwords.compare(ctx, hash, password); same || err != nil {
			return same, err
		}
	}
	return false, nil
}

// importable returns what is stored for a hash that comes from Nacos.
func (s *Service) importable(ctx context.Context, name, hash string) (string, error) {
	if FromLDAP(name) || hash == noPassword {
		return noPassword, nil
	}
	if known, err := s.wellKnown(ctx, name, hash); known || err != nil {
		return noPassword, err
	}
	return hash, nil
}

// placeholder reports whether it was Nacos, and not a person, that would have
// given the account this password. Such a password opens nothing.
func (a *account) placeholder(password string) bool {
	return a != nil && password == nacosPassword && (FromLDAP(a.Name) || a.Hash == nacosHash)
}

// userFor returns the account on which credentials are tried, or nil.
func (d *directory) userFor(c Credentials) *account {
	if a := d.user(c.Username); !a.placeholder(c.Password) {
		return a
	}
	return nil
}

// EventReader is the timeline of all nodes.
type EventReader interface {
	Read(ctx context.Context, filter timeline.Filter, limit int, visible func(timeline.Event) bool) timeline.Page
}

// RemovePlaceholders takes away the passwords that Import would not have stored,
// from users that were imported before it checked. A hash does not tell whether
// it was imported or chosen here, so that is read from the timeline's events about
// access. It returns when it is done or ctx ends.
func (s *Service) RemovePlaceholders(ctx context.Context, events EventReader) {
	const pause = 5 * time.Second
	for {
		if err := s.removePlaceholders(ctx, events); err == nil || !clock.Sleep(ctx, pause) {
			return
		}
	}
}

// uncheckedImports names the users whom the first release imported, which it did without a
// check, and who have had no other password since.
func uncheckedImports(events []timeline.Event, accounts []*account) map[string]bool {
	// That release's events have no code and no field for the user. Its three details are
	// a stored format, which no rewording changes.
	imports, changes := map[string]string{}, map[string]string{}
	for _, a := range accounts {
		user := "user " + strconv.Quote(a.Name)
		imports[user+" was imported"] = a.Name
		changes[user] = a.Name
		changes["the password of "+user+" was reset from a data directory"] = a.Name
	}
	imported := map[string]bool{}
	for _, e := range events {
		switch {
		case e.Cause == causeChecked:
			clear(imported)
		case e.Cause != "user-created" && e.Cause != "password-changed" && e.Cause != "password-reset":
		case len(e.Args) > 0:
			delete(imported, e.Args[0].Text)
		case imports[e.Text] != "":
			imported[imports[e.Text]] = true
		default:
			delete(imported, changes[e.Text])
		}
	}
	return imported
}

func (s *Service) removePlaceholders(ctx context.Context, events EventReader) error {
	if !s.log.Sync(ctx) {
		return ErrNotReady
	}
	accounts, _ := s.dir.everyone()
	page := events.Read(ctx, timeline.Filter{Kinds: []timeline.Kind{timeline.AccessChanged}}, mostAccessEvents, func(timeline.Event) bool { return true })
	imported := uncheckedImports(page.Events, accounts)
	for _, a := range accounts {
		remove, err := s.hasPlaceholder(ctx, a, imported[a.Name])
		if err != nil {
			return err
		}
		if !remove {
			continue
		}
		removal := because(ctx, "password-removed", "access.password-removed", a.Name)
		err = s.setPassword(removal, passwordChange{newAccount(a.Name, noPassword), a.Stamp})
		switch {
		case err == nil:
			s.options.Logger.Warn("an imported user had a well-known password, and cannot log in until it is given another", "user", a.Name)
		case !errors.Is(err, ErrRevoked): // Or else another node, or a person, was first.
			return err
		}
	}
	// The mark would also cover the events of a node that is away, which checks them when it starts.
	if len(imported) > 0 && len(page.Unreachable) == 0 {
		s.options.Timeline.Record(timeline.Event{Kind: timeline.AccessChanged, Cause: causeChecked, Detail: message.NewDetail("access.imports-checked", len(imported))})
	}
	return nil
}

func (s *Service) hasPlaceholder(ctx context.Context, a *account, imported bool) (bool, error) {
	switch {
	case a.Hash == noPassword:
		return false, nil
	case imported:
		hash, err := s.importable(ctx, a.Name, a.Hash)
		return hash == noPassword, err
	case a.placeholder(nacosPassword):
		return s.passwords.compare(ctx, a.Hash, nacosPassword)
	}
	return false, nil
}
