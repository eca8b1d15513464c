package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

const (
	// KeyPrefix makes a user name of a key's name. It has no colon, which Basic authentication could not carry.
	KeyPrefix = "key."
	// keyPasswordPrefix lets a scanner find a key that was committed.
	keyPasswordPrefix = "rck_"
	// maxKeysOfAName is the old key and the new one of a rotation.
	maxKeysOfAName = 2
)

// keyName has only what every SDK sends unharmed in a URL.
var keyName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// Key is what may be told about an API key. Keys of one name are one user, and so have the same roles.
type Key struct {
	Name     string    `json:"name"`
	ID       string    `json:"id" doc:"Tells two keys of one name apart. The password has it after rck_."`
	Username string    `json:"username"`
	Roles    []string  `json:"roles"`
	Creator  string    `json:"creator,omitempty"`
	Created  time.Time `json:"created"`
	Expires  time.Time `json:"expires,omitzero"`
	Expired  bool      `json:"expired,omitempty"`
	LastUsed time.Time `json:"lastUsed,omitzero" doc:"Up to a minute behind. Absent if the key was never used."`
}

// IssuedKey is a new key with its password, which is told only once.
type IssuedKey struct {
	Key
	Password string `json:"password"`
}

// An apiKey is one of the passwords of an account. Its ID is the stamp of its logins.
type apiKey struct {
	ID string `json:"id"`
	// Digest is a plain hash, which is enough for a password of 130 random bits.
	Digest   []byte    `json:"digest"`
	Creator  string    `json:"creator,omitempty"`
	Created  time.Time `json:"created"`
	Expires  time.Time `json:"expires,omitzero"`
	LastUsed time.Time `json:"lastUsed,omitzero"`
}

func (k apiKey) expired(now time.Time) bool { return !k.Expires.IsZero() && !now.Before(k.Expires) }

// key returns the account's key with that ID, or nil.
func (a *account) key(id string) *apiKey {
	for i := range a.Keys {
		if a.Keys[i].ID == id {
			return &a.Keys[i]
		}
	}
	return nil
}

// keyFor returns the key of the account, which may be nil, that has this password.
func (a *account) keyFor(password string) *apiKey {
	if a == nil || a.kind() != KindKey {
		return nil
	}
	digest := sha256.Sum256([]byte(password))
	for i := range a.Keys {
		if subtle.ConstantTimeCompare(a.Keys[i].Digest, digest[:]) == 1 {
			return &a.Keys[i]
		}
	}
	return nil
}

func (a *account) publicKey(k apiKey) Key {
	return Key{
		Name: strings.TrimPrefix(a.Name, KeyPrefix), ID: k.ID, Username: a.Name, Roles: append([]string{}, a.Roles...),
		Creator: k.Creator, Created: k.Created, Expires: k.Expires, Expired: k.expired(time.Now()), LastUsed: k.LastUsed,
	}
}

// Keys lists the API keys by name, the older of two first.
func (s *Service) Keys(ctx context.Context) []Key {
	s.log.Sync(ctx)
	accounts, _ := s.dir.everyone()
	keys := []Key{}
	for _, a := range accounts {
		for _, k := range a.Keys {
			if seen := s.uses.last(k.ID); seen.After(k.LastUsed) {
				k.LastUsed = seen
			}
			keys = append(keys, a.publicKey(k))
		}
	}
	slices.SortStableFunc(keys, func(a, b Key) int { return cmp.Compare(a.Name, b.Name) })
	return keys
}

// KeyOf returns the API key with which a caller logged in, if it did and the key still works.
// Its Creator is a person: see RequirePerson.
func KeyOf(who Principal) (Key, bool) {
	if p, ok := who.(*principal); ok {
		if a, err := p.account(); err == nil && a.kind() == KindKey {
			return a.publicKey(*a.key(p.login.stamp)), true
		}
	}
	return Key{}, false
}

// RequirePerson refuses a program. It guards all that makes credentials, with which
// an administrator's key could outlive its own end or revocation.
func RequirePerson(who Principal) error {
	p, ok := who.(*principal)
	if !ok {
		return nil
	}
	a, err := p.account()
	if err == nil && (a.kind() == KindKey || a.kind() == KindJWT) {
		err = ErrNoRight.With("key.not-a-person", a.Name)
	}
	return p.service.refuse(err)
}

type keyCreation struct {
	// Account is used if the name is new. Otherwise its roles, if it has any, must be those of the name.
	Account  account       `json:"account"`
	Key      apiKey        `json:"key"`
	Lifetime time.Duration `json:"lifetime,omitempty"`
}

// CreateKey makes a key that works for lifetime, or if that is zero until it is revoked.
// The second key of a name needs no roles, and works beside the first.
func (s *Service) CreateKey(ctx context.Context, creator Principal, name string, roles []string, lifetime time.Duration) (IssuedKey, error) {
	switch err := RequirePerson(creator); {
	case err != nil:
		return IssuedKey{}, err
	case !keyName.MatchString(name):
		return IssuedKey{}, fault.New(fault.Invalid, "key.bad-name", keep(name, maxNameLength))
	case lifetime < 0:
		return IssuedKey{}, fault.New(fault.Invalid, "key.bad-lifetime")
	case len(roles) > maxRolesPerUser:
		return IssuedKey{}, fault.New(fault.TooLarge, "auth.too-many-user-roles", maxRolesPerUser)
	}
	a := newAccount(KeyPrefix+name, noPassword)
	a.Roles = slices.Compact(slices.Sorted(slices.Values(roles)))
	for _, role := range a.Roles {
		if err := s.CheckSpelling(ctx, role); err != nil {
			return IssuedKey{}, err
		}
	}
	id := rand.Text()[:8]
	password := keyPasswordPrefix + id + "_" + rand.Text()
	digest := sha256.Sum256([]byte(password))
	key := apiKey{ID: id, Digest: digest[:], Creator: creator.Name()}
	ctx = because(ctx, "api-key-created", "access.api-key", name, id)
	if len(a.Roles) > 0 {
		ctx = because(ctx, "api-key-created", "access.api-key-with-roles", name, id, strings.Join(a.Roles, ", "))
	}
	if err := s.createKey(ctx, keyCreation{a, key, lifetime}); err != nil {
		return IssuedKey{}, err
	}
	stored := s.dir.user(a.Name)
	if stored == nil || stored.key(id) == nil {
		return IssuedKey{}, ErrRevoked
	}
	return IssuedKey{stored.publicKey(*stored.key(id)), password}, nil
}

func (d *directory) applyCreateKey(tx durable.Tx, c keyCreation) error {
	c.Key.Created = tx.Time().UTC()
	if c.Lifetime > 0 {
		c.Key.Expires = c.Key.Created.Add(c.Lifetime)
	}
	name := strings.TrimPrefix(c.Account.Name, KeyPrefix)
	a, found, err := userBucket.Get(tx, c.Account.Name)
	switch {
	case err != nil:
		return err
	case !found && len(c.Account.Roles) == 0:
		return fault.New(fault.Invalid, "key.needs-role", name)
	case a.kind() != KindKey:
		c.Account.Keys = []apiKey{c.Key}
		return d.applyCreateUser(tx, c.Account)
	case len(c.Account.Roles) > 0 && !slices.Equal(c.Account.Roles, a.Roles):
		return fault.New(fault.Exists, "key.other-roles", name, strings.Join(a.Roles, ", "))
	}
	a.Keys = append(slices.DeleteFunc(a.Keys, func(k apiKey) bool { return k.expired(tx.Time()) }), c.Key)
	if len(a.Keys) > maxKeysOfAName {
		return fault.New(fault.Conflict, "key.too-many", name)
	}
	return d.putUser(tx, a)
}

type keyRevocation struct {
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
}

// RevokeKey ends the key with that ID, or without one all keys of the name, and with them their tokens and pushes.
func (s *Service) RevokeKey(ctx context.Context, name, id string) error {
	ctx = because(ctx, "api-key-revoked", "access.api-keys", name)
	if id != "" {
		ctx = because(ctx, "api-key-revoked", "access.api-key", name, id)
	}
	return s.revokeKey(ctx, keyRevocation{name, id})
}

func (d *directory) applyRevokeKey(tx durable.Tx, r keyRevocation) error {
	a, _, err := userBucket.Get(tx, KeyPrefix+r.Name)
	switch {
	case err != nil:
		return err
	case a.kind() != KindKey:
		return fault.New(fault.NotFound, "key.unknown", r.Name)
	case r.ID != "" && a.key(r.ID) == nil:
		return fault.New(fault.NotFound, "key.unknown-id", r.Name, r.ID)
	case r.ID == "" || len(a.Keys) == 1:
		return d.applyDeleteUser(tx, a.Name)
	}
	a.Keys = slices.DeleteFunc(a.Keys, func(k apiKey) bool { return k.ID == r.ID })
	return d.putUser(tx, a)
}
