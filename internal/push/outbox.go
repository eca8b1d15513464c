// Package push tracks what each client still has to be told. It remembers
// keys, never messages, so a slow client costs a bounded amount of memory and
// delays nobody else.
package push

import (
	"context"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/clock"
)

// window is how many of one client's pushes may await their acks at once.
const window = 64

// Policy says how patiently a push is repeated.
type Policy struct {
	// AckTimeout bounds one attempt, which may be given up to a tenth less.
	AckTimeout time.Duration
	// RetryAfter is the pause after a failed attempt.
	RetryAfter time.Duration
	// Attempts is how often one change is tried; 0 means until it succeeds.
	Attempts int
}

// Outbox is one client's set of stale keys. The first change of a key goes out
// at once; those that come while it awaits its ack collapse into one more push.
// An idle Outbox has no goroutine.
type Outbox[K comparable] struct {
	deliver func(context.Context, K) error
	policy  Policy
	ctx     context.Context //nolint:containedctx // It is the lifetime of the senders.
	cancel  context.CancelFunc

	mu      sync.Mutex
	keys    map[K]state // Invariant: each key here is in queue or with a sender.
	queue   []K
	senders int
	// attempts is the context of those that begin before renew. To give each its
	// own would cost a twentieth of a push.
	attempts context.Context    //nolint:containedctx // See above.
	expire   context.CancelFunc // Not called: its deadline or Close ends it.
	renew    time.Time
}

type state struct {
	stale     bool // The key changed after its last attempt began.
	forgotten bool
	failures  int
}

// NewOutbox returns an empty Outbox. deliver sends the latest state of a key
// and waits for the ack. It is never running twice for one key.
func NewOutbox[K comparable](policy Policy, deliver func(context.Context, K) error) *Outbox[K] {
	ctx, cancel := context.WithCancel(context.Background())
	return &Outbox[K]{deliver: deliver, policy: policy, ctx: ctx, cancel: cancel, keys: map[K]state{}}
}

// MarkStale notes that the client needs a push for key. It never waits.
func (o *Outbox[K]) MarkStale(key K) {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, known := o.keys[key]
	if o.keys[key] = (state{stale: true}); known {
		return
	}
	o.queue = append(o.queue, key)
	if o.senders < window {
		o.senders++
		go o.send()
	}
}

// Forget stops pushing key until it is marked again.
func (o *Outbox[K]) Forget(key K) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, known := o.keys[key]; known {
		o.keys[key] = state{forgotten: true}
	}
}

// Close cancels the pushes under way and sends no more.
func (o *Outbox[K]) Close() { o.cancel() }

func (o *Outbox[K]) send() {
	for {
		ctx, key, ok := o.next()
		if !ok {
			return
		}
		err := o.deliver(ctx, key)
		if err != nil {
			clock.Sleep(o.ctx, o.policy.RetryAfter)
		}
		o.settle(key, err == nil)
	}
}

// next takes the key that has waited longest, or retires the sender.
func (o *Outbox[K]) next() (_ context.Context, key K, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 && o.ctx.Err() == nil {
		key, o.queue = o.queue[0], o.queue[1:]
		if s := o.keys[key]; !s.forgotten {
			s.stale = false
			o.keys[key] = s
			return o.deadline(), key, true
		}
		delete(o.keys, key)
	}
	o.senders--
	return nil, key, false
}

func (o *Outbox[K]) deadline() context.Context {
	if now := time.Now(); !now.Before(o.renew) {
		o.attempts, o.expire = context.WithDeadline(o.ctx, now.Add(o.policy.AckTimeout))
		o.renew = now.Add(o.policy.AckTimeout / 10)
	}
	return o.attempts
}

func (o *Outbox[K]) settle(key K, acked bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := o.keys[key]
	if !s.stale && !acked {
		s.failures++
		s.stale = s.failures != o.policy.Attempts
	}
	if s.stale {
		o.keys[key], o.queue = s, append(o.queue, key)
	} else {
		delete(o.keys, key)
	}
}
