package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
)

const (
	upkeepPeriod = time.Second
	// startPeriod is the pace while readiness waits for the upkeep.
	startPeriod = 20 * time.Millisecond
)

// Ready reports whether logins can be judged: a new cluster first needs a key
// and an administrator.
func (s *Service) Ready() bool {
	return s.checked.Load() && len(s.dir.current().Keys) > 0 && !s.lacksAdmin()
}

// Run makes and rotates the signing key, makes the first administrator, carries out
// password resets and saves the observe report and the uses of API keys, until ctx ends.
// The log must have started.
func (s *Service) Run(ctx context.Context) {
	u := upkeep{Service: s, path: filepath.Join(s.options.DataDir, PasswordFile)}
	var saving sync.WaitGroup
	saving.Go(func() {
		clock.Every(ctx, savePeriod, s.saveReport)
		s.saveReport()
	})
	saving.Go(func() { clock.Every(ctx, upkeepPeriod, func() { s.saveKeyUses(ctx) }) })
	defer saving.Wait()
	var reported string
	for {
		err := u.round(ctx)
		s.checked.Store(true)
		if err != nil && ctx.Err() == nil && err.Error() != reported && fault.KindOf(err) != fault.Unavailable {
			reported = err.Error()
			s.options.Logger.Error("cannot maintain the users and signing keys", "error", err)
		}
		period := upkeepPeriod
		if err == nil && !s.Ready() {
			period = startPeriod
		}
		if !clock.Sleep(ctx, period) {
			return
		}
	}
}

type upkeep struct {
	*Service
	path string
	// reviewed is the administrator's stamp that the password file was last compared with.
	reviewed string
}

func (u *upkeep) round(ctx context.Context) error {
	if err := u.renewKey(ctx); err != nil {
		return err
	}
	if len(u.dir.current().Keys) == 0 {
		return nil // The leader's data has not arrived.
	}
	if err := u.ensureAdmin(ctx); err != nil {
		return err
	}
	return errors.Join(u.carryOutReset(ctx), u.reviewPassword(ctx))
}

func (u *upkeep) renewKey(ctx context.Context) error {
	due := func() bool {
		keys := u.dir.current().Keys
		return len(keys) == 0 || time.Since(keys[len(keys)-1].Created) >= keyLifetime
	}
	if !due() || !u.log.Leading() || !u.log.Sync(ctx) || !due() {
		return nil
	}
	if len(u.dir.current().Keys) == 0 {
		return u.newKey(because(ctx, "key-made", "access.first-key"), u.fullOverlap())
	}
	return u.newKey(because(ctx, "key-rotated", "access.key-aged"), u.fullOverlap())
}

func (s *Service) lacksAdmin() bool {
	return (s.options.Mode != Off || s.options.AdminPassword != "") && !s.dir.hasUser((*account).adminWithPassword)
}

// ensureAdmin makes the first administrator. A password from the operator also
// replaces a generated one, which another node or an earlier start may have made.
func (u *upkeep) ensureAdmin(ctx context.Context) error {
	password, first := u.options.AdminPassword, u.dir.user(FirstAdmin)
	generate := password == "" || u.weakAdminPassword != nil
	switch {
	case !generate && (u.lacksAdmin() || first != nil && first.Generated):
	// Imported administrators without a password are enough for a leader of an older version.
	case u.lacksAdmin() && (u.log.Leading() || u.dir.hasUser((*account).localAdmin)) && u.log.Sync(ctx) && u.lacksAdmin():
		generated, err := u.generatedPassword()
		if err != nil {
			return err
		}
		password = generated
	default:
		return nil
	}
	hash, err := u.passwords.hash(ctx, password)
	if err != nil {
		return err
	}
	a := newAccount(FirstAdmin, hash)
	a.Generated = generate
	err = u.storeAdmin(because(ctx, "first-admin", "access.first-admin", FirstAdmin), a)
	if fault.KindOf(err) == fault.Exists || errors.Is(err, ErrRevoked) {
		return nil
	}
	return err
}

// storeAdmin also serves a cluster whose administrators were all imported
// without a password, which makeAdmin counts like any other.
func (u *upkeep) storeAdmin(ctx context.Context, a account) error {
	err := u.makeAdmin(ctx, a)
	if fault.KindOf(err) != fault.Exists || !u.log.Sync(ctx) {
		return err
	}
	old := u.dir.user(FirstAdmin)
	switch {
	case !u.lacksAdmin():
	case old == nil:
		a.Roles = []string{AdminRole}
		err = u.createUser(ctx, a)
	default:
		err = u.setPassword(ctx, passwordChange{a, old.Stamp})
		if err == nil && !old.admin() {
			err = u.Bind(ctx, AdminRole, FirstAdmin)
		}
	}
	return err
}

// generatedPassword is on disk before it is proposed, and is used again after a
// crash or time-out, so the cluster never has a password that nobody can read.
func (u *upkeep) generatedPassword() (string, error) {
	if password, err := u.readFile(); password != "" || err != nil {
		return password, err
	}
	password := rand.Text()
	return password, writeSealed(u.path, u.options.DataKeys, []byte(password+"\n"))
}

func (u *upkeep) readFile() (string, error) {
	return GeneratedPassword(u.options.DataDir, u.options.DataKeys)
}

// reviewPassword names the password file in the log while it is good, and removes
// it once it is not. It also says when the operator's password has no effect.
func (u *upkeep) reviewPassword(ctx context.Context) error {
	first := u.dir.user(FirstAdmin)
	if first == nil || !first.admin() || first.Stamp == u.reviewed {
		return nil
	}
	password, err := u.readFile()
	if err != nil {
		return err
	}
	if password != "" {
		good, err := u.passwords.compare(ctx, first.Hash, password)
		if err != nil {
			return err
		}
		if !good {
			return os.Remove(u.path)
		}
		u.options.Logger.Info("the administrator's generated password is in a file, which `rollcall admin-password` prints", "user", FirstAdmin, "file", u.path)
	}
	u.reviewed = first.Stamp
	u.reviewGivenPassword(ctx, first)
	return nil
}

func (u *upkeep) reviewGivenPassword(ctx context.Context, first *account) {
	if first.Generated && u.weakAdminPassword != nil {
		u.options.Logger.Error("ROLLCALL_ADMIN_PASSWORD is refused, so the administrator has a generated password", "reason", u.weakAdminPassword)
	}
	if first.Generated || u.options.AdminPassword == "" {
		return
	}
	switch same, err := u.passwords.compare(ctx, first.Hash, u.options.AdminPassword); {
	case err != nil:
	case !same:
		u.options.Logger.Warn("ROLLCALL_ADMIN_PASSWORD is not used: the administrator has another password, which `rollcall reset-password` can replace")
	case u.weakAdminPassword != nil:
		u.options.Logger.Warn("the administrator's password is weak: change it with `rollcall user password`", "user", FirstAdmin)
	}
}

func (d *directory) applyMakeAdmin(tx durable.Tx, a account) error {
	admins, err := storedAdmins(tx)
	if err != nil {
		return err
	}
	old, _, err := userBucket.Get(tx, a.Name)
	if err != nil {
		return err
	}
	a.Roles = old.Roles
	switch {
	case admins == 0:
		a.Roles = append(a.Roles, AdminRole)
		slices.Sort(a.Roles)
	case a.Generated || !old.Generated:
		return fault.New(fault.Exists, "auth.has-admin")
	}
	return d.putUser(tx, a)
}
