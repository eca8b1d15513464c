package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/netip"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

// Guessing is limited per address and user name, never per user alone: that
// would let anyone lock out a user. Past the free guesses, wrong ones are
// answered late and the right password still passes at once. Only a source that
// goes on without waiting for answers is refused outright, right password or
// not, since otherwise the refusals would be answers.
const (
	guessCost   = time.Second
	freeGuesses = 10 * guessCost
	maxBacklog  = freeGuesses + 20*guessCost

	// An address that fails under many names gets no more bcrypt time.
	addressCost    = 200 * time.Millisecond
	addressBacklog = 100 * addressCost

	rememberedPasswords = 4 * maxUsers
	rememberedSources   = 50_000
)

// A debt is the time by which a source's failures will have been forgiven.
type debt time.Time

func (d debt) at(now time.Time) time.Duration { return max(0, time.Time(d).Sub(now)) }

func (d debt) plus(now time.Time, cost time.Duration) debt { return debt(now.Add(d.at(now) + cost)) }

// A source is a network and a user name, or the network as a whole.
type source struct {
	network netip.Prefix
	user    string
	whole   bool
}

func sourceOf(addr netip.Addr, user string) source {
	addr = addr.Unmap()
	// One IPv6 host commands a whole /64.
	network, _ := addr.Prefix(min(addr.BitLen(), 64))
	return source{network: network, user: keep(user, maxNameLength)}
}

func (s source) address() source { return source{network: s.network, whole: true} }

// An attempt is one password tried on one user. All who send it share one bcrypt
// and its outcome, so neither a fleet that starts at once nor an application
// that repeats a stale password counts as guessing.
type attempt struct {
	done  chan struct{}
	login login // Set before done is closed, if the password is right.
	err   error // Likewise: the check could not be made.
	// repeats is guarded by passwords.mu.
	repeats debt
}

func (t *attempt) right() bool { return t.login.name != "" }

type passwords struct {
	*hasher
	// pepper keeps the digests in memory from being looked up elsewhere.
	pepper  string
	bcrypts prometheus.Counter

	mu       sync.Mutex
	attempts *lru.Cache[[sha256.Size]byte, *attempt]
	debts    *lru.Cache[source, debt]
}

func newPasswords(cost int, bcrypts prometheus.Counter) *passwords {
	return &passwords{
		hasher:   newHasher(cost),
		pepper:   rand.Text(),
		bcrypts:  bcrypts,
		attempts: newCache[[sha256.Size]byte, *attempt](rememberedPasswords),
		debts:    newCache[source, debt](rememberedSources),
	}
}

// check tries a password on the account, which is nil for an unknown name.
func (p *passwords) check(ctx context.Context, from netip.Addr, a *account, c Credentials) (login, error) {
	var stamp string
	if a != nil {
		stamp = a.Stamp
	}
	return p.judge(ctx, from, stamp, c, func(ctx context.Context) (login, error) {
		if right, err := p.try(ctx, a, c.Password); !right {
			return login{}, err
		}
		return login{name: a.Name, stamp: a.Stamp}, nil
	})
}

// judge limits guesses, and remembers the verdict of try for as long as stamp stays the same.
// For a wrong password, try returns neither a login nor an error.
func (p *passwords) judge(ctx context.Context, from netip.Addr, stamp string, c Credentials, try func(context.Context) (login, error)) (login, error) {
	src, digest := sourceOf(from, c.Username), p.digest(stamp, c)
	t, first, backlog, err := p.begin(src, digest)
	if err != nil {
		return login{}, err
	}
	if first {
		// Others may wait for this attempt, so it outlives its first caller.
		t.login, t.err = try(context.WithoutCancel(ctx))
		p.settle(src, digest, t)
	}
	select {
	case <-t.done:
	case <-ctx.Done():
		return login{}, ErrBusy
	}
	switch {
	case t.right() || t.err != nil:
		return t.login, t.err
	case !first:
		return login{}, p.refuseRepeat(t)
	case backlog >= freeGuesses:
		clock.Sleep(ctx, backlog-freeGuesses+guessCost)
		return login{}, ErrThrottled
	default:
		return login{}, ErrWrongPassword
	}
}

func (p *passwords) digest(stamp string, c Credentials) [sha256.Size]byte {
	text := append(append(make([]byte, 0, 256), p.pepper...), stamp...)
	text = binary.BigEndian.AppendUint64(text, uint64(len(c.Username)))
	return sha256.Sum256(append(append(text, c.Username...), c.Password...))
}

// begin finds or starts the attempt. A new one is charged before it is judged, or
// guesses sent side by side would all be free.
func (p *passwords) begin(src source, digest [sha256.Size]byte) (t *attempt, first bool, backlog time.Duration, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	owed, _ := p.debts.Get(src)
	backlog = owed.at(now)
	if backlog >= maxBacklog {
		return nil, false, backlog, ErrThrottled
	}
	if t, ok := p.attempts.Get(digest); ok {
		return t, false, backlog, nil
	}
	p.charge(src, guessCost)
	if all, _ := p.debts.Get(src.address()); all.at(now) >= addressBacklog {
		return nil, false, backlog, ErrThrottled
	}
	t = &attempt{done: make(chan struct{})}
	p.attempts.Add(digest, t)
	return t, true, backlog.Round(guessCost), nil
}

func (p *passwords) try(ctx context.Context, a *account, password string) (bool, error) {
	p.bcrypts.Inc()
	if a != nil {
		return p.compare(ctx, a.Hash, password)
	}
	decoy, err := p.decoy()
	if err == nil {
		_, err = p.compare(ctx, decoy, password)
	}
	return false, err
}

func (p *passwords) settle(src source, digest [sha256.Size]byte, t *attempt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer close(t.done)
	switch {
	case t.right():
		p.charge(src, -guessCost)
	case t.err != nil:
		p.attempts.Remove(digest)
	default:
		p.charge(src.address(), addressCost)
	}
}

// refuseRepeat counts a repeat of a wrong password, and throttles it if there are many.
func (p *passwords) refuseRepeat(t *attempt) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if t.repeats.at(now) >= freeGuesses {
		return ErrThrottled
	}
	t.repeats = t.repeats.plus(now, guessCost)
	return ErrWrongPassword
}

func (p *passwords) charge(src source, cost time.Duration) {
	owed, _ := p.debts.Get(src)
	p.debts.Add(src, owed.plus(time.Now(), cost))
}

// checkPassword returns the login that a name and password stand for.
func (s *Service) checkPassword(ctx context.Context, caller Caller) (login, error) {
	if len(s.dir.current().Keys) == 0 {
		return login{}, ErrNotReady
	}
	a := s.dir.userFor(caller.Credentials)
	l, err := s.tryPassword(ctx, caller, a)
	// The user or the password may be too new to be here.
	if errors.Is(err, ErrWrongPassword) && s.log.Sync(ctx) {
		if newer := s.dir.userFor(caller.Credentials); newer != a {
			return s.tryPassword(ctx, caller, newer)
		}
	}
	return l, err
}

// tryPassword lets a key in without bcrypt, and whatever its address has guessed: nobody guesses a key.
func (s *Service) tryPassword(ctx context.Context, caller Caller, a *account) (login, error) {
	if k := a.keyFor(caller.Password); k != nil {
		if k.expired(time.Now()) {
			return login{}, ErrWrongPassword.With("key.expired", k.Expires.Format(time.RFC3339))
		}
		l := login{name: a.Name, stamp: k.ID}
		s.uses.note(a, l)
		return l, nil
	}
	switch {
	case a != nil && a.Trust != nil:
		return s.tryJWT(ctx, a, caller.Password)
	case s.asksLDAP(caller.Username):
		return s.tryLDAP(ctx, caller)
	default:
		return s.passwords.check(ctx, caller.Remote.Addr(), a, caller.Credentials)
	}
}
