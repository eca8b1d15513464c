package ephemeral

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// maxProbes bounds the probes under way.
	maxProbes  = 1024
	probeEvery = time.Second
	// A dying process closes its connection and its port in either order, so
	// during the first second of a loss the port is asked more often.
	earlyProbeEvery = 200 * time.Millisecond
	// calmProbeEvery is for an address that is only compared with.
	calmProbeEvery = 5 * time.Second
	// lapse is how long a server that responded is forgiven a slow or lost answer.
	lapse = 3 * time.Second
)

// A probe is the state of asking one address. Times are on the Ran clock.
type probe struct {
	addr catalog.Addr
	// answer is that of the probe begun at answered.
	answer   eviction.Answer
	answered time.Duration
	// responded is when the latest probe that got a response began, or 0.
	responded time.Duration
	// begun is when the latest probe began, and paused the node's pauses by then.
	begun, paused time.Duration
	busy          bool
	// every is how often it is wanted as of this tick, or 0.
	every time.Duration
	// latestLoss is when the most recent loss at this address was noticed.
	latestLoss time.Duration
}

// wantProbe keeps an address probed for this tick, for a loss noticed then.
func (r *Registry) wantProbe(addr catalog.Addr, noticed time.Duration) {
	p := r.probeOf(addr)
	p.every, p.latestLoss = probeEvery, max(p.latestLoss, noticed)
	if p.begun-p.latestLoss < probeEvery {
		p.every = earlyProbeEvery
	}
}

// sample keeps an address probed calmly for this tick, and returns its latest answer.
func (r *Registry) sample(addr catalog.Addr) eviction.Answer {
	p := r.probeOf(addr)
	p.every = cmp.Or(p.every, calmProbeEvery)
	return p.answer
}

func (r *Registry) probeOf(addr catalog.Addr) *probe {
	p := r.probes[addr]
	if p == nil {
		p = &probe{addr: addr, begun: -calmProbeEvery}
		r.probes[addr] = p
	}
	return p
}

// answerSince returns what addr last answered to a probe begun no earlier than since.
func (r *Registry) answerSince(addr catalog.Addr, since time.Duration) eviction.Answer {
	switch p := r.probes[addr]; {
	case p == nil || p.answered < since:
		return eviction.Unknown
	case p.answer != eviction.Refused && p.responded >= max(since, 1) && p.answered-p.responded < lapse:
		return eviction.Responded
	default:
		return p.answer
	}
}

// dueProbes starts the probes that have waited longest.
func (r *Registry) dueProbes() []catalog.Addr {
	var due []*probe
	room := maxProbes
	for addr, p := range r.probes {
		switch {
		case p.busy:
			room--
		case p.every == 0:
			delete(r.probes, addr)
		case r.now.Ran-p.begun >= p.every:
			due = append(due, p)
		}
		p.every = 0
		r.Spend(1)
	}
	if room == 0 {
		return nil
	}
	slices.SortFunc(due, func(a, b *probe) int {
		r.Spend(1)
		if a.begun != b.begun {
			return cmp.Compare(a.begun, b.begun)
		}
		return a.addr.Compare(b.addr)
	})
	addrs := make([]catalog.Addr, min(room, len(due)))
	for i, p := range due[:len(addrs)] {
		p.busy, p.begun, p.paused = true, r.now.Ran, r.now.Paused()
		addrs[i] = p.addr
	}
	return addrs
}

// Probed takes the answer to a probe that Tick asked for.
func (r *Registry) Probed(addr catalog.Addr, answer eviction.Answer) {
	p := r.probes[addr]
	p.busy = false
	// A probe that the node slept through timed out by no fault of the port's.
	if answer != eviction.Unknown && p.paused == r.now.Paused() {
		p.answer, p.answered = answer, p.begun
		if answer == eviction.Responded {
			p.responded = p.begun
		}
	}
}
