package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

// ErrChanged means that a user or a role is not as the caller saw it. Nothing was changed.
var ErrChanged = fault.Define(fault.Conflict, "access-changed")

// The versions that a Condition may name besides one that was seen.
const (
	Absent  = "absent"
	Present = "present"
)

// A Condition is the version that a user, or else a role, must have for a change to take effect.
type Condition struct {
	User    string `json:"user,omitempty"`
	Role    string `json:"role,omitempty"`
	Version string `json:"version"`
}

func digest(parts ...any) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// version changes with the user's password and roles.
func (a *account) version() string { return digest(a.Stamp, a.Roles) }

// version leaves out groups while there are none, as it does on a node that knows of none.
func (r Role) version() string {
	if len(r.Groups) == 0 {
		return digest(r.Users, r.Permissions)
	}
	return digest(r.Users, r.Permissions, r.Groups)
}

func (c Condition) check(r durable.Reader) error {
	if c.User != "" {
		a, err := storedUser(r, c.User)
		if err == nil && a.version() != c.Version {
			return ErrChanged.With("auth.user-changed", c.User)
		}
		return err
	}
	role, err := storedRole(r, c.Role)
	switch {
	case c.Version == Absent && fault.KindOf(err) == fault.NotFound:
		return nil
	case err != nil || c.Version == Present || c.Version == role.version():
		return err
	case c.Version == Absent:
		return fault.New(fault.Exists, "auth.role-exists", c.Role)
	default:
		return ErrChanged.With("auth.role-changed", c.Role)
	}
}

// A guarded function proposes a command that takes effect only if the conditions hold.
type guarded[C any] func(ctx context.Context, command C, conditions ...Condition) error

type conditional[C any] struct {
	If      []Condition `json:"if"`
	Command C           `json:"command"`
}

// guardedCommand is command with a second kind that carries conditions. While a
// member does not know that kind, they are checked just before the first is proposed.
func guardedCommand[C any](log durable.Log, kind string, apply func(durable.Tx, C) error) guarded[C] {
	check := func(r durable.Reader, conditions []Condition) (err error) {
		for i := 0; i < len(conditions) && err == nil; i++ {
			err = conditions[i].check(r)
		}
		return err
	}
	plain := command(log, kind, apply)
	checked := command(log, kind+"-guarded", func(tx durable.Tx, c conditional[C]) error {
		if err := check(tx, c.If); err != nil {
			return err
		}
		return apply(tx, c.Command)
	})
	return func(ctx context.Context, c C, conditions ...Condition) error {
		if len(conditions) == 0 {
			return plain(ctx, c)
		}
		err := checked(ctx, conditional[C]{conditions, c})
		if !errors.Is(err, durable.ErrNotUpgraded) {
			return err
		}
		log.Sync(ctx)
		if err := log.View(func(r durable.Reader) error { return check(r, conditions) }); err != nil {
			return err
		}
		return plain(ctx, c)
	}
}

// storedRole gathers a role from its record and its members. That of administrators always exists.
func storedRole(r durable.Reader, name string) (Role, error) {
	stored, _, err := roleBucket.Get(r, name)
	accounts, unread := userBucket.List(r, "")
	current, _, unset := settingsBucket.Get(r, settingsKey)
	role := Role{Name: name, Permissions: stored.Permissions, Groups: current.mappingsTo(name)}
	for _, a := range accounts {
		if slices.Contains(a.Roles, name) {
			role.Users = append(role.Users, a.Name)
		}
	}
	err = errors.Join(err, unread, unset)
	if err == nil && len(role.Users)+len(role.Permissions)+len(role.Groups) == 0 && name != AdminRole {
		err = fault.New(fault.NotFound, "auth.no-role", name)
	}
	return role, err
}

// numbering is the end by which roles of one family differ: team-a, app-rw, shard12.
var numbering = regexp.MustCompile(`[-_.:][^-_.:]{1,2}$|\d+$`)

// CheckSpelling refuses a role that does not exist, if its name looks like a slip for one that does.
func (s *Service) CheckSpelling(ctx context.Context, role string) error {
	if err := checkText("auth.role-name", role, maxNameLength); err != nil {
		return err
	}
	s.log.Sync(ctx)
	typed, meant, least := strings.ToLower(role), "", min(2, len(role)/3)+1
	for _, r := range append(s.Roles(), Role{Name: AdminRole}) {
		if r.Name == role {
			return nil
		}
		known := strings.ToLower(r.Name)
		sibling := known != typed && numbering.ReplaceAllString(known, "") == numbering.ReplaceAllString(typed, "")
		if distance := levenshtein.ComputeDistance(typed, known); distance < least && !sibling {
			meant, least = r.Name, distance
		}
	}
	if meant != "" {
		return fault.New(fault.NotFound, "auth.misspelt-role", role, meant)
	}
	return nil
}
