package push

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFirstChangeGoesAtOnceAndABurstCollapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int32
		ack := make(chan error)
		o := NewOutbox(Policy{AckTimeout: time.Hour}, func(context.Context, string) error { sent.Add(1); return <-ack })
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
				o := NewOutbox(Policy{AckTimeout: time.Second, RetryAfter: time.Second, Attempts: c.attempts}, func(ctx context.Context, _ string) error {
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
		o := NewOutbox(Policy{AckTimeout: time.Hour}, func(context.Context, int) error { sent.Add(1); <-ack; return nil })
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
