package push

import (
	"context"
	"time"
)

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
