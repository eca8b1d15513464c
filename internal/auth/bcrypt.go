package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/crypto/bcrypt"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

const (
	// maxPasswordLength is all that bcrypt looks at.
	maxPasswordLength = 72
	// maxCost keeps an imported hash from holding a core for more than seconds.
	maxCost = 14
	// maxWaiting is how many different passwords may queue for a check.
	maxWaiting = 256
)

// A hasher runs bcrypt on at most half of the cores, so that a flood of logins
// leaves the rest to the callers who have logged in.
type hasher struct {
	cost             int
	running, waiting chan struct{}
	// decoy is checked in place of an unknown user's hash, to take the same time.
	decoy func() (string, error)
}

func newHasher(cost int) *hasher {
	return &hasher{
		cost:    cost,
		running: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)),
		waiting: make(chan struct{}, maxWaiting),
		decoy:   sync.OnceValues(func() (string, error) { return hashPassword(rand.Text(), cost) }),
	}
}

func (h *hasher) inTurn(ctx context.Context, work func()) error {
	select {
	case h.waiting <- struct{}{}:
		defer func() { <-h.waiting }()
	default:
		return ErrBusy
	}
	select {
	case h.running <- struct{}{}:
		defer func() { <-h.running }()
	case <-ctx.Done():
		return ErrBusy
	}
	work()
	return nil
}

func (h *hasher) hash(ctx context.Context, password string) (hash string, err error) {
	busy := h.inTurn(ctx, func() { hash, err = hashPassword(password, h.cost) })
	return hash, cmp.Or(busy, err)
}

func (h *hasher) compare(ctx context.Context, hash, password string) (same bool, err error) {
	err = h.inTurn(ctx, func() { same = bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil })
	return same, err
}

func hashPassword(password string, cost int) (string, error) {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), cost)
	if err != nil {
		return "", fmt.Errorf("hash a password: %w", err)
	}
	return string(hash), nil
}

func checkHash(hash string) error {
	const hashLength = 60
	if cost, err := bcrypt.Cost([]byte(hash)); err != nil || cost > maxCost || len(hash) != hashLength {
		return fault.New(fault.Invalid, "auth.bad-hash", maxCost)
	}
	return nil
}
