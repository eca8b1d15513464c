package ops

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/lock"
)

// LockRequest names a lock, and for AcquireLock says how long it is held.
type LockRequest struct {
	Key     string
	Lasting time.Duration
}

// check refuses a bad key before a missing right, which is the order that clients see.
func (r LockRequest) check(who auth.Principal) error {
	if err := lock.CheckKey(r.Key); err != nil {
		return err
	}
	return who.Require(auth.Write, auth.LockResource(r.Key))
}

// AcquireLock takes a lock for a time, and reports false if it is held.
var AcquireLock = declare(Spec{Access: Write, ForApplications: true}, func(c call, in LockRequest) (bool, error) {
	if err := in.check(c.who); err != nil {
		return false, err
	}
	return c.Locks.Acquire(c, in.Key, c.who.Name(), in.Lasting)
})

// ReleaseLock frees a lock, and reports whether it had been taken.
var ReleaseLock = declare(Spec{Access: Write, ForApplications: true}, func(c call, in LockRequest) (bool, error) {
	if err := in.check(c.who); err != nil {
		return false, err
	}
	return c.Locks.Release(c, in.Key, c.who.Name())
})
