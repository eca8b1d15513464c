package push

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// through is a route whose messages are its keys.
type through[K any] struct {
	Sink[K]
	timeout time.Duration
}

func (r through[K]) Deliver(key K, done func(error)) { r.Send(key, r.timeout, done) }

func waitingOutbox[K comparable](t *testing.T, timeout time.Duration, policy Policy, exchange func(context.Context, K) error) *Outbox[K] {
	return NewOutbox(new(Senders), policy, through[K]{Waiting(t.Context(), exchange), timeout})
}

func TestFirstChangeGoesAtOnceAndABurstCollapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int32
		ack := make(chan error)
		o := waitingOutbox(t, time.Hour, Policy{}, func(context.Context, string) error { sent.Add(1); return <-ack })
		o.MarkStale("k")
		synctest.Wait()
		require.EqualValues(t, 1, sent.Load())
		for range 100 {
			o.MarkStale("k")
		}
		ack <- nil
		ack <- nil
		synctest.Wait()
		require.EqualValues(t, 2, sent.Load())
		require.Empty(t, o.keys)
	})
}

func TestRetries(t *testing.T) {
	for name, c := range map[string]struct {
		attempts int
		then     func(*Outbox[string])
		want     int32
	}{
		"bounded":      {attempts: 3, then: func(*Outbox[string]) {}, want: 3},
		"until forgot": {then: func(o *Outbox[string]) { o.Forget("k") }, want: 6},
		"until closed": {then: (*Outbox[string]).Close, want: 6},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var sent atomic.Int32
				o := waitingOutbox(t, time.Second, Policy{RetryAfter: time.Second, Attempts: c.attempts}, func(ctx context.Context, _ string) error {
					sent.Add(1)
					<-ctx.Done()
					return errors.New("no ack")
				})
				o.MarkStale("k")
				time.Sleep(10500 * time.Millisecond)
				c.then(o)
				time.Sleep(time.Minute)
				require.Equal(t, c.want, sent.Load())
			})
		})
	}
}

func TestAStuckClientHasABoundedWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int32
		ack := make(chan struct{})
		o := waitingOutbox(t, time.Hour, Policy{}, func(context.Context, int) error { sent.Add(1); <-ack; return nil })
		for key := range 1000 {
			o.MarkStale(key)
		}
		synctest.Wait()
		require.EqualValues(t, window, sent.Load())
		close(ack)
		synctest.Wait()
		require.EqualValues(t, 1000, sent.Load())
	})
}

// socket is a route that acknowledges at once, and whose flushes wait to be read.
type socket struct {
	queued  []int
	flushes chan []int
}

func (s *socket) Deliver(key int, done func(error)) {
	s.queued = append(s.queued, key)
	done(nil)
}

func (s *socket) Flush() {
	s.flushes <- s.queued
	s.queued = nil
}

func TestClientsThatBlockDelayNobodyAndTheirKeysShareAFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var senders Senders
		var sockets []*socket
		var outboxes []*Outbox[int]
		for range 100 {
			s := &socket{flushes: make(chan []int)}
			sockets, outboxes = append(sockets, s), append(outboxes, NewOutbox(&senders, Policy{}, s))
		}
		for key := range 4 {
			for _, o := range outboxes {
				o.MarkStale(key)
			}
			synctest.Wait()
		}
		for _, s := range slices.Backward(sockets) {
			require.Equal(t, []int{0}, <-s.flushes)
			require.Equal(t, []int{1, 2, 3}, <-s.flushes)
		}
	})
}

// counter is a route that acknowledges at once.
type counter struct{ pushes, flushes atomic.Int32 }

func (c *counter) Deliver(_ int, done func(error)) { c.pushes.Add(1); done(nil) }
func (c *counter) Flush()                          { c.flushes.Add(1) }

func TestOnlyASwampedNodeGathersPushes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var senders Senders
		var others, watched counter
		o, key := NewOutbox(&senders, Policy{}, &watched), 0
		// flushes changes a key every 10 ms for a second, beside so many other pushes.
		flushes := func(load int) int32 {
			before := watched.flushes.Load()
			for range 100 {
				key++
				o.MarkStale(key)
				senders.countPushes(load / 100)
				time.Sleep(10 * time.Millisecond)
			}
			return watched.flushes.Load() - before
		}
		limit := overloadAt * runtime.GOMAXPROCS(0)
		require.EqualValues(t, 100, flushes(limit/2))
		flushes(2 * limit)
		require.InDelta(t, 20, flushes(2*limit), 1)

		NewOutbox(&senders, Policy{}, &others).MarkStale(1)
		synctest.Wait()
		require.EqualValues(t, 1, others.pushes.Load(), "a client that has had no push lately waits for nothing")

		flushes(0)
		require.EqualValues(t, 100, flushes(0))
		require.EqualValues(t, key, watched.pushes.Load())
	})
}

func TestKeysThatAStuckClientForgetsTakeNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &socket{flushes: make(chan []int)}
		o := NewOutbox(new(Senders), Policy{}, s)
		o.MarkStale(0)
		synctest.Wait()
		o.MarkStale(1)
		for key := range 10_000 {
			o.MarkStale(2 + key%100)
			o.Forget(2 + key%100)
		}
		o.MarkStale(2)
		require.Len(t, o.keys, 2)
		require.Less(t, o.queue.len(), 5)
		require.Equal(t, []int{0}, <-s.flushes)
		require.Equal(t, []int{1, 2}, <-s.flushes)
	})
}
