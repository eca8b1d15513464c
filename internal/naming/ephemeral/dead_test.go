package ephemeral_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// deadLimit is how long a dead address may be listed beside a live one.
	deadLimit = 35 * time.Second
	// blindDisplacedLimit replaces it if its node was lost and probes tell nothing.
	blindDisplacedLimit = 50 * time.Second
)

// A standing says how the limit applies to a dead address at some moment.
type standing int

const (
	// bound: the registry and the way to it are sound, and there is evidence.
	bound standing = iota
	// disturbed: a node or a link has failed since it died. The limit counts from the repair.
	disturbed
	// unproven: for a time nothing was live, or it could not be told from one that runs.
	// The limit counts from the end of that.
	unproven
	standings
)

// A corpse is a dead provider's account on one node.
type corpse struct {
	// served is the whole time for which it was listed beside a live one, and owed
	// the part of that since the limit last began to apply.
	served, owed time.Duration
	worst        standing
}

// longest has the longest times for which dead addresses were listed beside live ones.
type longest struct {
	sync.Mutex
	times [standings]time.Duration
	seeds [standings]uint64
}

func (l *longest) add(seed uint64, times [standings]time.Duration) {
	l.Lock()
	defer l.Unlock()
	for s, d := range times {
		if d > l.times[s] {
			l.times[s], l.seeds[s] = d, seed
		}
	}
}

func (l *longest) String() string {
	lines := []string{"the longest that a dead address was listed beside a live one:"}
	for s, when := range []string{"with a sound registry", "across faults of the registry", "where for a time nothing was live, or told it from one that runs"} {
		lines = append(lines, fmt.Sprintf("  %v %s (seed %d)", l.times[s], when, l.seeds[s]))
	}
	return strings.Join(lines, "\n")
}

func (w *world) sound() bool {
	return !w.firewall && w.cut == [5][5]bool{} && !slices.ContainsFunc(w.nodes, func(n *node) bool { return !n.serving() })
}

// boundTheDead checks no-dead-beside-live. It goes by what the world knows and
// what the nodes list, never by what the guard believes.
func (w *world) boundTheDead() {
	if !w.sound() {
		w.repaired = w.now
	}
	listed := make([]*client, 0, 32)
	for _, n := range w.nodes {
		if !n.serving() || !slices.ContainsFunc(w.clients, func(c *client) bool { return c.silent && n.lists(c) }) {
			continue
		}
		listed = slices.DeleteFunc(append(listed[:0], w.clients...), func(c *client) bool { return !n.lists(c) })
		for _, c := range listed {
			if c.silent {
				w.charge(n, c, listed)
			}
		}
	}
}

func (w *world) charge(n *node, dead *client, listed []*client) {
	var live, lost, liveAnywhere int
	newcomer := false
	for _, c := range listed {
		sibling, runs := c.service == dead.service, !c.silent && c.wanted
		if runs {
			liveAnywhere++
		}
		if sibling && !runs {
			lost++
		} else if sibling {
			live, newcomer = live+1, newcomer || c.since > dead.died
		}
	}
	account := &dead.corpse[n.index]
	if live == 0 {
		account.owed = 0
		if account.served > 0 {
			account.worst = unproven
		}
		return
	}
	account.served += tick
	account.owed = min(account.owed+tick, w.now-w.repaired)
	limit := deadLimit
	// A loss of the node shortly before its death leaves it displaced as well.
	if w.repaired > dead.died-10*time.Second {
		account.worst = max(account.worst, disturbed)
		if w.filter != open || dead.died-dead.since < 10*time.Second {
			limit = blindDisplacedLimit
		}
	}
	switch {
	case lost > live && !newcomer && (w.filter != open || 4*liveAnywhere < len(listed)):
		account.owed, account.worst = 0, unproven
	case account.owed > limit, account.worst == bound && account.served > limit:
		w.fail("no-dead-beside-live: %s has listed %v for %v", n.id(), dead.instance.Addr, account.served)
	}
	w.longest[account.worst] = max(w.longest[account.worst], account.served)
}
