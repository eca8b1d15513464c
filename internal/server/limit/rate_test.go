package limit_test

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/server/limit"
)

func callerAt(host byte) auth.Caller {
	return auth.Caller{Client: auth.Client{Remote: netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, host}), 1)}}
}

func TestCallsSideBySideShareOneAllowance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := limit.Rate(auth.Open{}, 1000, limit.NewRefusals(nil))
		var passed atomic.Int64
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				for range 500 {
					if _, err := gate.Identify(t.Context(), callerAt(1)); err == nil {
						passed.Add(1)
					}
				}
			})
		}
		callers.Wait()
		require.EqualValues(t, 1000, passed.Load())
	})
}

// BenchmarkRate has one address for each core. The baseline is an LRU cache of x/time/rate's limiters.
func BenchmarkRate(b *testing.B) {
	const perSecond = 1_000_000_000
	measure := func(name string, allow func(auth.Caller) bool) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var hosts atomic.Int32
			b.RunParallel(func(pb *testing.PB) {
				for caller := callerAt(byte(hosts.Add(1))); pb.Next(); {
					if !allow(caller) {
						b.Error("refused")
					}
				}
			})
		})
	}
	gate, ctx := limit.Rate(auth.Open{}, perSecond, limit.NewRefusals(nil)), b.Context()
	measure("gate", func(caller auth.Caller) bool {
		_, err := gate.Identify(ctx, caller)
		return err == nil
	})
	limiters, err := lru.New[netip.Addr, *rate.Limiter](256)
	require.NoError(b, err)
	for host := range 256 {
		limiters.Add(callerAt(byte(host)).Remote.Addr(), rate.NewLimiter(perSecond, perSecond))
	}
	measure("baseline", func(caller auth.Caller) bool {
		limiter, _ := limiters.Get(caller.Remote.Addr())
		return limiter.Allow()
	})
}
