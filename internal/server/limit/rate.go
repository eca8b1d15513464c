// Package limit bounds what clients can make a node spend, whichever door they use.
package limit

import (
	"context"
	"net/netip"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
)

// trackedClients bounds the addresses whose rate is known. The quietest is
// forgotten first, and it was the furthest from its limit.
const trackedClients = 100_000

// Refusals counts what was refused, by the name of the limit.
type Refusals struct{ *prometheus.CounterVec }

// NewRefusals registers the counter.
func NewRefusals(metrics prometheus.Registerer) Refusals {
	return Refusals{promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_limit_refusals_total", Help: "Requests and connections refused for passing a limit.",
	}, []string{"limit"})}
}

type rateGate struct {
	next      auth.Gate
	perSecond int
	clients   *lru.Cache[netip.Addr, *rate.Limiter]
	refused   prometheus.Counter
}

// Rate returns a Gate that lets each address start perSecond operations a
// second, at once if it likes. Every operation passes the Gate, so this holds
// for all doors together.
func Rate(next auth.Gate, perSecond int, refusals Refusals) auth.Gate {
	clients, _ := lru.New[netip.Addr, *rate.Limiter](trackedClients) // It fails only for a size below one.
	return &rateGate{next: next, perSecond: perSecond, clients: clients, refused: refusals.WithLabelValues("request-rate")}
}

func (g *rateGate) Identify(ctx context.Context, caller auth.Caller) (auth.Principal, error) {
	addr := caller.Remote.Addr().Unmap()
	limiter, known := g.clients.Get(addr)
	if !known {
		limiter = rate.NewLimiter(rate.Limit(g.perSecond), g.perSecond)
		if first, raced, _ := g.clients.PeekOrAdd(addr, limiter); raced {
			limiter = first
		}
	}
	if !limiter.Allow() {
		g.refused.Inc()
		return nil, fault.Errorf(fault.Throttled, "%s is over the limit of %d requests a second (--max-request-rate)", addr, g.perSecond)
	}
	return g.next.Identify(ctx, caller)
}
