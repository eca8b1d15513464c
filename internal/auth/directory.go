package auth

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

const (
	userBucket     durable.Bucket[account]  = "auth.users"
	roleBucket     durable.Bucket[role]     = "auth.roles"
	settingsBucket durable.Bucket[settings] = "auth.settings"
	settingsKey                             = "settings"
)

type account struct {
	Name string `json:"name"`
	Hash string `json:"hash"`
	// Stamp is drawn anew with each password. Tokens and principals carry it, so
	// they end with the password, and never pass to a later user of that name.
	Stamp string   `json:"stamp"`
	Roles []string `json:"roles,omitempty"`
	// Generated marks the first administrator's password until someone chooses one.
	Generated bool `json:"generated,omitempty"`
	// Ended are the latest sessions that logged out, in order.
	Ended []string `json:"ended,omitempty"`
	// Keys, oldest first, stand in for Hash and Stamp in the account of a program.
	Keys []apiKey `json:"keys,omitempty"`
	// External stands in for Hash in the account of a person from a provider, and Trust in that of a platform's programs.
	External *external `json:"external,omitempty"`
	Trust    *Trust    `json:"trust,omitempty"`
}

// kind is "" for a user whose password is kept here.
func (a *account) kind() string {
	switch {
	case len(a.Keys) > 0:
		return KindKey
	case a.Trust != nil:
		return KindJWT
	case a.External != nil:
		return a.External.Kind
	}
	return ""
}

// accepts reports whether logins with the stamp belong to the account, and when they end, if they do.
func (a *account) accepts(stamp string) (end time.Time, ok bool) {
	if k := a.key(stamp); k != nil {
		return k.Expires, true
	}
	return time.Time{}, a.Stamp == stamp && len(a.Keys) == 0 && a.vouchedFor()
}

func (a *account) admin() bool { return slices.Contains(a.allRoles(), AdminRole) }

// localAdmin is one who gets in whatever becomes of keys and providers.
func (a *account) localAdmin() bool { return a.admin() && a.kind() == "" }

func (a *account) adminWithPassword() bool { return a.admin() && a.Hash != noPassword }

type role struct {
	Name        string       `json:"name"`
	Permissions []Permission `json:"permissions"`
	grants      []grant
}

func (r *role) compile() error {
	r.grants = make([]grant, len(r.Permissions))
	for i, permission := range r.Permissions {
		var err error
		if r.grants[i], err = parseGrant(permission); err != nil {
			return fmt.Errorf("role %q: %w", r.Name, err)
		}
	}
	return nil
}

type settings struct {
	// Keys are oldest first. The last one signs.
	Keys []signingKey `json:"keys"`
	// Enforced lists the namespaces in which observe mode refuses too.
	Enforced []string `json:"enforced,omitempty"`
	// Mappings are in order.
	Mappings []Mapping `json:"mappings,omitempty"`
}

// A directory is this node's copy of the durable state, so that no check reads
// the disk. Its values are replaced, never changed.
type directory struct {
	mu       sync.RWMutex
	users    map[string]*account
	roles    map[string]*role
	settings settings
}

func (d *directory) load(r durable.Reader) error {
	accounts, err := userBucket.List(r, "")
	if err != nil {
		return err
	}
	stored, err := roleBucket.List(r, "")
	if err != nil {
		return err
	}
	current, _, err := settingsBucket.Get(r, settingsKey)
	if err != nil {
		return err
	}
	users, roles := map[string]*account{}, map[string]*role{}
	for _, a := range accounts {
		users[a.Name] = &a
	}
	for _, ro := range stored {
		if err := ro.compile(); err != nil {
			return err
		}
		roles[ro.Name] = &ro
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.users, d.roles, d.settings = users, roles, current
	return nil
}

// mirror repeats in memory what tx wrote, once it is committed.
func (d *directory) mirror(tx durable.Tx, change func()) {
	tx.AfterCommit(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		change()
	})
}

func (d *directory) putUser(tx durable.Tx, a account) error {
	d.mirror(tx, func() { d.users[a.Name] = &a })
	return userBucket.Put(tx, a.Name, a)
}

// putRole stores a role's permissions. A role without any has no record.
func (d *directory) putRole(tx durable.Tx, r role) error {
	if len(r.Permissions) == 0 {
		d.mirror(tx, func() { delete(d.roles, r.Name) })
		roleBucket.Delete(tx, r.Name)
		return nil
	}
	if err := r.compile(); err != nil {
		return err
	}
	d.mirror(tx, func() { d.roles[r.Name] = &r })
	return roleBucket.Put(tx, r.Name, r)
}

func (d *directory) editSettings(tx durable.Tx, edit func(*settings) error) error {
	s, _, err := settingsBucket.Get(tx, settingsKey)
	if err != nil {
		return err
	}
	if err := edit(&s); err != nil {
		return err
	}
	d.mirror(tx, func() { d.settings = s })
	return settingsBucket.Put(tx, settingsKey, s)
}

func (d *directory) user(name string) *account {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.users[name]
}

// holder returns the user behind a login, or nil if the login was revoked or has ended.
func (d *directory) holder(l login) *account {
	a := d.user(l.name)
	if a == nil || a.hasEnded(l.session) {
		return nil
	}
	if end, ok := a.accepts(l.stamp); !ok || !end.IsZero() && !time.Now().Before(end) {
		return nil
	}
	return a
}

func (d *directory) everyone() ([]*account, []*role) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.Collect(maps.Values(d.users)), slices.Collect(maps.Values(d.roles))
}

// hasUser reports whether is holds for any user. It tries the first administrator first.
func (d *directory) hasUser(is func(*account) bool) bool {
	if first := d.user(FirstAdmin); first != nil && is(first) {
		return true
	}
	users, _ := d.everyone()
	return slices.ContainsFunc(users, is)
}

func (d *directory) current() settings {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.settings
}

// enforces reports whether the namespace, or for "" any namespace, is enforced.
func (d *directory) enforces(namespace string) bool {
	enforced := d.current().Enforced
	_, found := slices.BinarySearch(enforced, namespace)
	return found || namespace == "" && len(enforced) > 0
}
