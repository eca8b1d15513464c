package ops

import (
	"context"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/lock"
)

const maxLockName = 1024

// Locks are the operations on locks.
type Locks struct {
	gate     auth.Gate
	table    *lock.Table
	attempts *prometheus.CounterVec
}

// NewLocks registers the locks on a log that has not started yet.
func NewLocks(log durable.Log, gate auth.Gate, metrics prometheus.Registerer) *Locks {
	return &Locks{gate: gate, table: lock.New(log, lock.MaxHeld), attempts: promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_lock_attempts_total", Help: "Attempts to take a lock through this node.",
	}, []string{"acquired"})}
}

// Acquire takes a lock for a time, and reports false if it is held.
func (l *Locks) Acquire(ctx context.Context, caller auth.Caller, name string, lasting time.Duration) (bool, error) {
	user, err := l.admit(ctx, caller, name)
	if err != nil {
		return false, err
	}
	acquired, err := l.table.Acquire(ctx, name, user, lasting)
	l.attempts.WithLabelValues(strconv.FormatBool(acquired)).Inc()
	return acquired, err
}

// Release frees a lock, and reports whether it had been taken.
func (l *Locks) Release(ctx context.Context, caller auth.Caller, name string) (bool, error) {
	user, err := l.admit(ctx, caller, name)
	if err != nil {
		return false, err
	}
	return l.table.Release(ctx, name, user)
}

func (l *Locks) admit(ctx context.Context, caller auth.Caller, name string) (user string, err error) {
	who, err := l.gate.Identify(ctx, caller)
	if err != nil {
		return "", err
	}
	if name == "" || len(name) > maxLockName || !utf8.ValidString(name) {
		return "", fault.Errorf(fault.Invalid, "a lock's key must be text of 1 to %d bytes", maxLockName)
	}
	return who.Name(), who.Require(auth.Write, auth.LockResource(name))
}
