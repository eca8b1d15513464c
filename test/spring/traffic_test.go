package spring_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// frameworkCache is how long Spring Cloud LoadBalancer keeps a list by default.
const frameworkCache = 35 * time.Second

type call struct {
	sent   time.Time
	answer string
	err    error
}

func answered(provider *app, calls []call) bool {
	return slices.ContainsFunc(calls, func(c call) bool { return strings.HasSuffix(c.answer, " "+provider.addr) })
}

func failuresOf(calls []call) []call {
	return slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.err == nil })
}

// traffic is the record of the calls that have ended.
type traffic struct {
	mu    sync.Mutex
	calls []call
}

// startTraffic gets each path, one call at a time and at most once in each interval, until the test ends.
func startTraffic(t *testing.T, from *app, interval time.Duration, paths ...string) *traffic {
	r := &traffic{}
	var calling sync.WaitGroup
	for _, path := range paths {
		calling.Go(func() { r.run(t.Context(), from, interval, path) })
	}
	t.Cleanup(calling.Wait)
	return r
}

func (r *traffic) run(ctx context.Context, from *app, interval time.Duration, path string) {
	for tick := time.Tick(interval); ctx.Err() == nil; <-tick {
		c := call{sent: time.Now()}
		c.answer, c.err = from.get(ctx, path)
		r.mu.Lock()
		r.calls = append(r.calls, c)
		r.mu.Unlock()
	}
}

// since returns the calls that were sent from start on, in the order in which they ended.
func (r *traffic) since(start time.Time) []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.calls), func(c call) bool { return c.sent.Before(start) })
}

// awaitAnswer waits until provider has answered a call.
func (r *traffic) awaitAnswer(t *testing.T, provider *app) {
	t.Helper()
	harness.Eventually(t, "a call to reach "+provider.addr, func() error {
		if !answered(provider, r.since(time.Time{})) {
			return errors.New("none has")
		}
		return nil
	})
}
