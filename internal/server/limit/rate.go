// Package limit bounds what clients can make a node spend, whichever protocol they use.
package limit

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/cache"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
)

// trackedClients bounds the addresses whose rate is known. One that has not called
// lately is forgotten first, and it was far from its limit.
const trackedClients = 100_000

// Refusals counts what was refused, by the name of the limit.
type Refusals struct{ *prometheus.CounterVec }

// NewRefusals registers the counter.
func NewRefusals(metrics prometheus.Registerer) Refusals {
	return Refusals{metric.CounterVec(metrics, "rollcall_limit_refusals_total", "Requests and connections refused for passing a limit.", "limit")}
}

type rateGate struct {
	next      auth.Gate
	perSecond int
	began     time.Time
	// clients has, for each address, when its allowance will be whole again, in nanoseconds since began.
	clients *cache.Cache[netip.Addr, *atomic.Int64]
	refused prometheus.Counter
}

// Rate returns a Gate that lets each address start perSecond operations a
// second, at once if it likes. Every operation passes the Gate, so this holds
// for all protocols together.
func Rate(next auth.Gate, perSecond int, refusals Refusals) auth.Gate {
	return &rateGate{
		next: next, perSecond: perSecond, began: time.Now(),
		clients: cache.New[netip.Addr, *atomic.Int64](trackedClients), refused: refusals.WithLabelValues("request-rate"),
	}
}

func (g *rateGate) Identify(ctx context.Context, caller auth.Caller) (auth.Principal, error) {
	addr := caller.Remote.Addr().Unmap()
	wholeAt, known := g.clients.Get(addr)
	if !known {
		wholeAt = g.clients.Add(addr, new(atomic.Int64))
	}
	allowed := g.spend(wholeAt)
	if !allowed {
		g.refused.Inc()
		return nil, fault.New(fault.Throttled, "limit.request-rate", addr, g.perSecond)
	}
	return g.next.Identify(ctx, caller)
}

// spend is a token bucket in one number (the generic cell rate algorithm), so it needs no lock.
func (g *rateGate) spend(wholeAt *atomic.Int64) bool {
	cost := int64(time.Second) / int64(g.perSecond)
	for swapped := false; !swapped; {
		old := wholeAt.Load()
		now := int64(time.Since(g.began))
		next := max(old, now) + cost
		if next-now > cost*int64(g.perSecond) {
			return false
		}
		swapped = wholeAt.CompareAndSwap(old, next)
	}
	return true
}
