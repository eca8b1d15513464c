package ephemeral_test

import (
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// A filter is what stands between the nodes and the providers' ports.
type filter string

const (
	open      filter = ""
	dropping  filter = "drop"
	rejecting filter = "reject"
	sidecar   filter = "accept-all"
)

// pass returns what a probe gets from a port that answers so.
func (f filter) pass(port eviction.Answer) eviction.Answer {
	switch f {
	case dropping:
		return eviction.NoAnswer
	case rejecting:
		return eviction.Refused
	case sidecar:
		return eviction.Intercepted
	default:
		return port
	}
}

// deaths are the ways in which a provider ends without deregistering.
var deaths = []func(*client){(*client).freeze, (*client).loseHost, (*client).crash}

func (c *client) freeze()   { c.vanish(eviction.Accepted) }
func (c *client) loseHost() { c.vanish(eviction.NoAnswer) }
func (c *client) crash()    { c.kill(eviction.Refused) }

// replace starts a provider of c's service on a new address. c never returns.
func (c *client) replace() *client {
	c.replaced = true
	return c.w.enlist(c.service.Name, c.beats, nil)
}

func (w *world) running(service string) []*client {
	return slices.DeleteFunc(slices.Clone(w.clients), func(c *client) bool { return c.service.Name != service || c.silent || !c.wanted })
}

// massDeath ends most or all of a service, at once or one by one. Replacements
// come before or after, or not at all if that does not mean a hold to its limit.
func (w *world) massDeath() time.Duration {
	doomed := w.running([]string{"service1", "service2"}[w.rng.IntN(2)])
	w.rng.Shuffle(len(doomed), func(i, j int) { doomed[i], doomed[j] = doomed[j], doomed[i] })
	spared := w.rng.IntN(1 + len(doomed)/3)
	doomed = doomed[spared:]
	replaced := spared < 2 || w.filter != open || w.rng.IntN(2) == 0
	spread, death := w.upTo(20*time.Second)*time.Duration(w.rng.IntN(2)), w.rng.IntN(len(deaths)+1)
	for i, c := range doomed {
		c.doomed = true
		if death == len(deaths) {
			w.after(5*time.Second+w.upTo(spread), func() { deaths[w.rng.IntN(len(deaths))](c) })
		} else {
			w.after(5*time.Second+w.upTo(spread), func() { deaths[death](c) })
		}
		if replaced && i < 2 {
			w.sometime(50*time.Second, func() { c.replace() })
		}
	}
	return 50 * time.Second
}

// churn replaces one provider again and again, and none of them deregisters.
func (w *world) churn() time.Duration {
	candidates := w.running([]string{"service0", "service1"}[w.rng.IntN(2)])
	if len(candidates) == 0 {
		return 0
	}
	c, every, death := candidates[0], 2*time.Second+w.upTo(8*time.Second), deaths[w.rng.IntN(len(deaths))]
	c.doomed = true
	for i := range 6 {
		w.after(time.Duration(i+1)*every, func() {
			death(c)
			c = c.replace()
		})
	}
	return 6 * every
}
