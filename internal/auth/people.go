package auth

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth/sso"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	oidcPrefix = "oidc."
	// maxOtherGroups is how many of a person's groups are kept although no mapping names them.
	maxOtherGroups  = 100
	maxSubject      = 1 << 10
	maxRefreshToken = 16 << 10
)

// external is the part of an account that a provider vouches for. The account belongs to
// one Subject for good: it keeps its name when the person's changes, and passes to no namesake.
type external struct {
	Kind string `json:"kind"`
	sso.Person
	// Roles follow from Groups and the mappings.
	Roles []string `json:"roles,omitempty"`
	// Until is when access ends unless the provider confirms the person again.
	Until time.Time `json:"until,omitzero"`
	// Watched is until when it is asked to: past the end of the latest token.
	Watched time.Time `json:"watched,omitzero"`
	// Revision tells an answer about an earlier login from one about this.
	Revision uint64 `json:"revision"`
}

// External is what may be told about a user's place at a provider.
type External struct {
	Groups     []string  `json:"groups"`
	GroupRoles []string  `json:"groupRoles" doc:"The roles that come from groups."`
	OwnRoles   []string  `json:"ownRoles" doc:"The roles that were given to the user."`
	Until      time.Time `json:"until,omitzero" doc:"When access ends unless the provider confirms the user again. Absent if it has ended."`
}

func (a *account) publicExternal() *External {
	e := a.External
	if e == nil {
		return nil
	}
	public := &External{Groups: append([]string{}, e.Groups...), GroupRoles: append([]string{}, e.Roles...), OwnRoles: append([]string{}, a.Roles...)}
	if time.Now().Before(e.Until) {
		public.Until = e.Until
	}
	return public
}

// allRoles are the user's own, and those that come from groups.
func (a *account) allRoles() []string {
	if a.External == nil {
		return a.Roles
	}
	return slices.Concat(a.Roles, a.External.Roles)
}

// vouchedFor is false for a person from a provider whose lease has run out, or who has no role:
// a user without one still sees a little, and a provider may know the whole world.
func (a *account) vouchedFor() bool {
	return a.External == nil || time.Now().Before(a.External.Until) && len(a.Roles)+len(a.External.Roles) > 0
}

// awaitsLDAP reports whether the account came from Nacos's LDAP login, and nobody has used it here.
func (a *account) awaitsLDAP() bool {
	return FromLDAP(a.Name) && a.Hash == noPassword && a.kind() == ""
}

// nameFor returns the name of a person's account, which may not exist yet or be someone else's.
func (d *directory) nameFor(kind string, p sso.Person) string {
	name := oidcPrefix + p.Name
	if kind == KindLDAP {
		name = ldapPrefix + p.Name
	}
	accounts, _ := d.everyone()
	var migrated []string
	for _, a := range accounts {
		if e := a.External; e != nil && e.Kind == kind && e.Subject == p.Subject {
			return a.Name
		}
		// Nacos keeps a name as it was first typed. The lengths keep a sign such as Kelvin's from passing for a K.
		if a.awaitsLDAP() && len(a.Name) == len(name) && strings.EqualFold(a.Name, name) {
			migrated = append(migrated, a.Name)
		}
	}
	if len(migrated) > 0 && !slices.Contains(migrated, name) {
		return slices.Min(migrated)
	}
	return name
}

// Namesakes reports whether two users from different sources are called alike, as one person's would be.
func Namesakes(one, other string) bool {
	split := func(user string) (source, name string) {
		for _, prefix := range []string{oidcPrefix, ldapPrefix} {
			if strings.HasPrefix(user, prefix) {
				source = prefix
			}
		}
		name, _, _ = strings.Cut(user[len(source):], "@")
		return source, name
	}
	oneSource, oneName := split(one)
	otherSource, otherName := split(other)
	return oneSource != otherSource && oneName != "" && strings.EqualFold(oneName, otherName)
}

// bounded returns what is stored of a person.
func (d *directory) bounded(kind string, p sso.Person) sso.Person {
	mappings, others := d.current().Mappings, 0
	p.Groups = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(p.Groups))), func(group string) bool {
		if slices.ContainsFunc(mappings, func(m Mapping) bool { return m.Provider == kind && m.Group == group }) {
			return false
		}
		others++
		return others > maxOtherGroups || checkGroup(group) != nil
	})
	if len(p.RefreshToken) > maxRefreshToken {
		p.RefreshToken = ""
	}
	return p
}

// holds reports whether the record says the same as p, and is recent enough to need no writing.
func (e *external) holds(p sso.Person, lease time.Duration) bool {
	return e.Subject == p.Subject && e.Name == p.Name && e.RefreshToken == p.RefreshToken && slices.Equal(e.Groups, p.Groups) &&
		time.Until(e.Until) > lease*2/3
}

// askable reports whether a person's provider can be asked again.
func askable(kind string, p sso.Person) bool { return kind == KindLDAP || p.RefreshToken != "" }

type signIn struct {
	// Account is used if the name is new.
	Account account       `json:"account"`
	Kind    string        `json:"kind"`
	Person  sso.Person    `json:"person"`
	Lease   time.Duration `json:"lease"`
	Watch   time.Duration `json:"watch"`
}

// admit returns the login of a person whom a provider has just vouched for.
func (s *Service) admit(ctx context.Context, caller Caller, kind string, p sso.Person) (login, error) {
	s.log.Sync(ctx)
	name, lease := s.dir.nameFor(kind, p), s.sso.Lease
	if err := cmp.Or(checkName(p.Name), checkName(name), checkText("sso.subject", p.Subject, maxSubject)); err != nil {
		return login{}, ErrLoginRefused.With("sso.refused", fault.From(err))
	}
	p = s.dir.bounded(kind, p)
	noRole := ErrLoginRefused.With("sso.no-role", name, keep(cmp.Or(strings.Join(p.Groups, "; "), "-"), maxReason))
	a := s.dir.user(name)
	if a == nil && len(rolesOf(s.dir.current().Mappings, kind, p.Groups)) == 0 {
		return login{}, noRole
	}
	if a == nil || a.kind() != kind || !a.External.holds(p, lease) || time.Until(a.External.Watched) < s.options.TokenTTL+s.sso.Recheck {
		entry := signIn{Account: newAccount(name, noPassword), Kind: kind, Person: p, Lease: lease, Watch: s.options.TokenTTL + lease}
		if _, err := s.sso.signIn(durable.By(ctx, name, caller.Remote.Addr().String()), entry); err != nil {
			return login{}, err
		}
		a = s.dir.user(name)
	}
	if a == nil || a.kind() != kind || a.External.Subject != p.Subject || !a.vouchedFor() {
		return login{}, noRole
	}
	l := login{name: name, stamp: a.Stamp}
	if !askable(kind, p) {
		l.ends = a.External.Until
	}
	return l, nil
}

func (d *directory) applySignIn(tx durable.Tx, c signIn) (none struct{}, err error) {
	a, found, err := userBucket.Get(tx, c.Account.Name)
	switch {
	case err != nil:
		return none, err
	case !found:
		a = c.Account
		if err := d.applyCreateUser(tx, a); err != nil {
			return none, err
		}
		recordAccess(tx, "user-created", "access.first-login", a.Name, c.Kind)
	case c.Kind == KindLDAP && a.awaitsLDAP():
		a.Stamp = c.Account.Stamp
		recordAccess(tx, "user-linked", "access.first-login", a.Name, c.Kind)
	case a.kind() != c.Kind || a.External.Subject != c.Person.Subject:
		return none, ErrLoginRefused.With("sso.name-taken", a.Name)
	}
	return none, d.vouch(tx, a, external{Kind: c.Kind, Person: c.Person, Until: tx.Time().Add(c.Lease).UTC(), Watched: tx.Time().Add(c.Watch).UTC()})
}

// vouch stores what a provider said of a user, with the roles that follow.
func (d *directory) vouch(tx durable.Tx, a account, e external) error {
	current, _, err := settingsBucket.Get(tx, settingsKey)
	if err != nil {
		return err
	}
	e.Roles, e.Revision = rolesOf(current.Mappings, e.Kind, e.Groups), tx.Index()
	if before := cmp.Or(a.External, new(external)); !slices.Equal(before.Roles, e.Roles) {
		recordAccess(tx, "groups-changed", "access.group-roles", a.Name, cmp.Or(strings.Join(e.Roles, ", "), "-"))
	}
	a.External = &e
	return d.putUser(tx, a)
}

func recordAccess(tx durable.Tx, cause, code string, args ...any) {
	tx.Record(timeline.Event{Kind: timeline.AccessChanged, Cause: cause, Detail: message.NewDetail(code, args...)})
}
