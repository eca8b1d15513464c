package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

const (
	// FirstAdmin is the administrator that a new cluster gets.
	FirstAdmin = "nacos"
	// AdminRole is the role whose members may do everything.
	AdminRole = "ROLE_ADMIN"

	// KindKey is the kind of the user that API keys log in as.
	KindKey = "key"

	maxNameLength = 128
	maxUsers      = 10_000
)

// User is what may be told about a user.
type User struct {
	Name  string   `json:"name"`
	Roles []string `json:"roles"`
	Admin bool     `json:"admin"`
	Kind  string   `json:"kind,omitempty" doc:"How the user logs in, unless with a password that is kept here. It is key, oidc, ldap or jwt."`
	// External is set for the kinds oidc and ldap.
	External *External `json:"external,omitempty"`
	// NoPassword is set for an imported user who cannot log in until given one.
	NoPassword bool `json:"noPassword,omitempty"`
	// Version is for a Condition. Only Users sets it.
	Version string `json:"version,omitempty" doc:"Changes with the user's password and roles."`
}

func (a *account) public() User {
	roles := append([]string{}, a.allRoles()...)
	slices.Sort(roles)
	return User{
		Name: a.Name, Roles: slices.Compact(roles), Admin: a.admin(), Kind: a.kind(), External: a.publicExternal(),
		NoPassword: a.Hash == noPassword && a.kind() == "",
	}
}

// Users lists the users by name.
func (s *Service) Users() []User {
	accounts, _ := s.dir.everyone()
	users := make([]User, len(accounts))
	for i, a := range accounts {
		users[i] = a.public()
		users[i].Version = a.version()
		users[i].NoPassword = users[i].NoPassword && !s.asksLDAP(a.Name)
	}
	slices.SortFunc(users, func(a, b User) int { return cmp.Compare(a.Name, b.Name) })
	return users
}

// User returns one user, and whether there is one of that name.
func (s *Service) User(name string) (User, bool) {
	if a := s.dir.user(name); a != nil {
		return a.public(), true
	}
	return User{}, false
}

func checkName(name string) error { return checkText("auth.user-name", name, maxNameLength) }

// CreateUser adds a user without roles.
func (s *Service) CreateUser(ctx context.Context, name, password string) error {
	if err := checkName(name); err != nil {
		return err
	}
	// A script that made the user long ago counts on this answer, whatever the password.
	if s.log.Sync(ctx) && s.dir.user(name) != nil {
		return fault.New(fault.Exists, "auth.user-exists", name)
	}
	hash, err := s.hashFor(ctx, name, password)
	if err != nil {
		return err
	}
	return s.createUser(because(ctx, "user-created", "access.user", name), newAccount(name, hash))
}

// hashFor hashes a password that someone has chosen for a user.
func (s *Service) hashFor(ctx context.Context, name, password string) (string, error) {
	if err := CheckNewPassword(name, password); err != nil {
		return "", err
	}
	return s.passwords.hash(ctx, password)
}

// ImportUser adds a user whose password is known only by its bcrypt hash.
func (s *Service) ImportUser(ctx context.Context, name, hash string) error {
	if err := cmp.Or(checkName(name), checkHash(hash)); err != nil {
		return err
	}
	known, err := s.wellKnown(ctx, name, hash)
	if err != nil {
		return err
	}
	if known {
		return fault.New(fault.Invalid, "auth.well-known")
	}
	return s.createUser(because(ctx, "user-created", "access.user", name), newAccount(name, hash))
}

// SetPassword gives a user a new password, which ends all of the user's logins.
// Setting the same password again changes nothing, so that a provisioning
// script can run twice without cutting off a fleet.
func (s *Service) SetPassword(ctx context.Context, name, password string, conditions ...Condition) error {
	return s.changePassword(ctx, name, password, "", conditions...)
}

// SetOwnPassword is SetPassword for the user behind who, and fails if the
// password that who logged in with is replaced first. Otherwise whoever has a
// leaked one could keep a request under way, and so undo its replacement.
func (s *Service) SetOwnPassword(ctx context.Context, who Principal, password string) error {
	p, ok := who.(*principal)
	if !ok || p.unknown != nil {
		return ErrNoCredentials
	}
	return s.changePassword(ctx, p.login.name, password, p.login.stamp)
}

type passwordChange struct {
	account
	// IfStamp, unless empty, is the stamp that the user must still have.
	IfStamp string `json:"ifStamp,omitempty"`
}

func (s *Service) changePassword(ctx context.Context, name, password, ifStamp string, conditions ...Condition) error {
	synced := s.log.Sync(ctx)
	a := s.dir.user(name)
	if synced && a != nil && !a.Generated && !a.placeholder(password) && cmp.Or(ifStamp, a.Stamp) == a.Stamp && len(password) <= maxPasswordLength {
		if same, err := s.passwords.compare(ctx, a.Hash, password); same || err != nil {
			return err
		}
	}
	hash, err := s.hashFor(ctx, name, password)
	if err != nil {
		return err
	}
	return s.setPassword(because(ctx, "password-changed", "access.user", name), passwordChange{newAccount(name, hash), ifStamp}, conditions...)
}

// DeleteUser removes a user who is not an administrator.
func (s *Service) DeleteUser(ctx context.Context, name string, conditions ...Condition) error {
	return s.deleteUser(because(ctx, "user-deleted", "access.user", name), name, conditions...)
}

func newAccount(name, hash string) account {
	return account{Name: name, Hash: hash, Stamp: rand.Text()[:12]}
}

func (d *directory) applyCreateUser(tx durable.Tx, a account) error {
	if tx.Get(string(userBucket), a.Name) != nil {
		return fault.New(fault.Exists, "auth.user-exists", a.Name)
	}
	if count(tx, string(userBucket)) >= maxUsers {
		return fault.New(fault.TooLarge, "auth.too-many-users", maxUsers)
	}
	return d.putUser(tx, a)
}

func (d *directory) applySetPassword(tx durable.Tx, c passwordChange) error {
	old, err := storedUser(tx, c.Name)
	if err != nil {
		return err
	}
	if old.kind() != "" {
		return fault.New(fault.Conflict, "auth.not-local", c.Name)
	}
	if c.IfStamp != "" && c.IfStamp != old.Stamp {
		return ErrRevoked
	}
	c.Roles = old.Roles
	return d.putUser(tx, c.account)
}

func (d *directory) applyDeleteUser(tx durable.Tx, name string) error {
	a, err := storedUser(tx, name)
	if err != nil {
		return err
	}
	if a.localAdmin() {
		return fault.New(fault.Conflict, "auth.admin-stays", name, AdminRole)
	}
	d.mirror(tx, func() { delete(d.users, name) })
	userBucket.Delete(tx, name)
	return nil
}

func storedUser(r durable.Reader, name string) (account, error) {
	a, found, err := userBucket.Get(r, name)
	if err == nil && !found {
		err = fault.New(fault.NotFound, "auth.no-user", name)
	}
	return a, err
}

func storedAdmins(r durable.Reader) (int, error) {
	accounts, err := userBucket.List(r, "")
	return len(slices.DeleteFunc(accounts, func(a account) bool { return !a.localAdmin() })), err
}

func count(r durable.Reader, bucket string) (n int) {
	for range r.Scan(bucket, "") {
		n++
	}
	return n
}
