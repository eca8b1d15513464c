// Package push tracks what each client still has to be told. It remembers
// keys, never messages, so a slow client costs a bounded amount of memory and
// delays nobody else.
package push

import (
	"context"
	"sync"
	"time"
)

// window is how many of one client's pushes may await their acks at once.
const window = 64

// Policy says how a push that failed is repeated.
type Policy struct {
	// RetryAfter is the pause after a failed attempt.
	RetryAfter time.Duration
	// Attempts is how often one change is tried; 0 means until it succeeds.
	Attempts int
}

// A Route takes keys to one client.
type Route[K any] interface {
	// Deliver hands the latest state of a key to a Sink, and has done called once
	// with the outcome: nil also if there was nothing to send. It is not called
	// for that key again before then.
	Deliver(key K, done func(error))
	// Flush follows each run of deliveries.
	Flush()
}

// Outbox is one client's set of stale keys. The first change of a key goes out
// at once; those that come while it awaits its ack collapse into one more push.
type Outbox[K comparable] struct {
	senders *Senders
	route   Route[K]
	policy  Policy

	mu       sync.Mutex
	keys     map[K]state // Invariant: each key here is in flight, or else in queue.
	queue    queue[K]    // It may also have keys that were forgotten.
	inFlight int
	// scheduled is set from when a round is scheduled until it has ended and its delay is over, so there is one at most.
	scheduled, closed bool
}

type state struct {
	stale     bool // The key changed after its last attempt began.
	forgotten bool
	inFlight  bool
	failures  int
}

// NewOutbox returns an empty Outbox.
func NewOutbox[K comparable](senders *Senders, policy Policy, route Route[K]) *Outbox[K] {
	return &Outbox[K]{senders: senders, route: route, policy: policy}
}

// MarkStale notes that the client needs a push for key. It never waits.
func (o *Outbox[K]) MarkStale(key K) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.keys == nil {
		o.keys = map[K]state{}
	}
	s, known := o.keys[key]
	o.keys[key] = state{stale: true, inFlight: s.inFlight}
	if !known {
		o.queue.add(key)
		o.schedule()
	}
}

// Forget stops pushing key until it is marked again.
func (o *Outbox[K]) Forget(key K) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.keys[key].inFlight {
		o.keys[key] = state{forgotten: true, inFlight: true}
		return
	}
	delete(o.keys, key)
	// While the client does not read, nothing else takes keys off the queue.
	if o.queue.len() > 2*len(o.keys) {
		o.queue = queue[K]{}
		for key, s := range o.keys {
			if !s.inFlight {
				o.queue.add(key)
			}
		}
	}
}

// Close begins no more pushes.
func (o *Outbox[K]) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
}

func (o *Outbox[K]) canSend() bool { return o.queue.len() > 0 && o.inFlight < window && !o.closed }

func (o *Outbox[K]) schedule() {
	if !o.scheduled && o.canSend() {
		o.scheduled = true
		o.senders.schedule(o)
	}
}

// round delivers a window of keys at most, those that have waited longest first.
func (o *Outbox[K]) round() {
	delivered := 0
	for ; delivered < window; delivered++ {
		key, ok := o.next()
		if !ok {
			break
		}
		o.route.Deliver(key, func(err error) {
			if err == nil {
				o.finish(key, true)
			} else {
				time.AfterFunc(o.policy.RetryAfter, func() { o.finish(key, false) })
			}
		})
	}
	o.route.Flush()
	overloaded := o.senders.countPushes(delivered)
	if overloaded {
		o.senders.delay(o)
	} else {
		o.resume()
	}
}

// resume lets the next round be scheduled.
func (o *Outbox[K]) resume() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.scheduled = false
	o.schedule()
}

func (o *Outbox[K]) next() (key K, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.canSend() {
		key = o.queue.take()
		if s, known := o.keys[key]; known && !s.inFlight {
			s.stale, s.inFlight = false, true
			o.keys[key] = s
			o.inFlight++
			return key, true
		}
	}
	return key, false
}

func (o *Outbox[K]) finish(key K, acked bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := o.keys[key]
	s.inFlight = false
	if !s.stale && !acked && !s.forgotten {
		s.failures++
		s.stale = s.failures != o.policy.Attempts
	}
	if s.stale {
		o.keys[key] = s
		o.queue.add(key)
	} else {
		delete(o.keys, key)
	}
	o.inFlight--
	o.schedule()
}

// A Sink is the way to one client.
type Sink[M any] interface {
	// Send queues a message, and waits only while the client is not reading. done is
	// called once, on any goroutine: with nil for an ack, with context.DeadlineExceeded
	// if none came within timeout, or else with what went wrong.
	Send(message M, timeout time.Duration, done func(error))
	// Flush sends what is queued.
	Flush()
}

// Waiting makes a Sink of a function that sends one message and waits for its
// ack. Each message gets a goroutine, which gives up when ctx ends.
func Waiting[M any](ctx context.Context, exchange func(context.Context, M) error) Sink[M] {
	return sendFunc[M](func(message M, timeout time.Duration, done func(error)) {
		go func() {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			done(exchange(ctx, message))
		}()
	})
}

type sendFunc[M any] func(M, time.Duration, func(error))

func (f sendFunc[M]) Send(message M, timeout time.Duration, done func(error)) {
	f(message, timeout, done)
}

func (sendFunc[M]) Flush() {}
