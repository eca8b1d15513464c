package naming

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// runEviction has the guard judge the lost instances at each tick, and makes the probes that
// it asks for. eviction.Judge has the rules, and ephemeral/evict.go carries its verdicts out.
func (r *Instances) runEviction(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	clock.Every(ctx, ephemeral.TickEvery, func() {
		r.advanceRefill(func() bool { return false })
		due, took := r.tick()
		for _, addr := range due {
			probes.Go(func() {
				answer := r.Probe(ctx, addr)
				r.update(func() { r.ephemeral.Probed(addr, answer) })
			})
		}
		// After a mass loss a tick is long, and the clients that return need the cores.
		clock.Sleep(ctx, min(2*took, time.Second))
	})
}

// tick returns the addresses to probe, and how long it took.
func (r *Instances) tick() (due []catalog.Addr, took time.Duration) {
	r.merging.Lock()
	defer r.merging.Unlock()
	r.walk(func() {
		began := r.now.Ran
		due = r.ephemeral.Tick()
		took = r.opts.Clock.Now().Ran - began
	})
	return due, took
}

// Probe asks a port whether it is open, as the guard does.
func (r *Instances) Probe(ctx context.Context, addr catalog.Addr) eviction.Answer {
	answer := r.opts.Probe(ctx, addr)
	if answer != eviction.Unknown {
		r.probes.WithLabelValues(string(answer)).Inc()
	}
	return answer
}

// Freeze stops all eviction for d, or ends a freeze if d is 0. It needs no
// quorum, and reaches the other nodes with the next heartbeat.
func (r *Instances) Freeze(d time.Duration) { r.update(func() { r.ephemeral.Freeze(d) }) }

// FrozenUntil returns when the freeze ends, or the zero time if there is none.
func (r *Instances) FrozenUntil() time.Time { return read(r.registry, r.ephemeral.FrozenUntil) }

// Holds returns the held instances of the whole cluster.
func (r *Instances) Holds() []ephemeral.Status {
	return r.Claims(func(_ *ephemeral.Claim, held bool) bool { return held })
}

// Release removes held instances and returns those that were held. The removals
// go on the timeline.
func (r *Instances) Release(by ephemeral.Publisher, pairs []Pair) []Pair {
	return collect(r, slices.Values(pairs), func(p Pair) (Pair, bool) { return p, r.ephemeral.Release(by, p.Service, p.Addr) })
}
