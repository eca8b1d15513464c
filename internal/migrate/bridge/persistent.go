package bridge

import (
	"fmt"
	"maps"
	"time"

	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
)

// agreed is a persistent instance as both servers had it.
type agreed struct {
	Fingerprint string `json:"fingerprint"`
	// Since is that of each server then, Nacos's first.
	Since [2]int64 `json:"since"`
}

// A pairing keeps persistent instances equal on both servers. They belong to no
// client and must stay after the bridge, so they are copied, not mirrored: the
// server that has changed since the two last agreed is right.
type pairing struct {
	agreed map[string]agreed
	tried  map[spot]*copying
}

// A copying is the last write for a spot on which the servers differ.
type copying struct {
	attempt
	// fingerprint was written to the server with the index to.
	fingerprint string
	to          int
	// removing is set if a deregistration is due on that server instead.
	removing bool
}

// arrived reports whether the server shows the change, whichever bridge made it.
func (c *copying) arrived(has [2]string) bool {
	return c != nil && (c.removing || c.fingerprint != "") && has[c.to] == c.fingerprint
}

// plan returns the actions for Nacos and for Rollcall.
func (p *pairing) plan(now time.Time, views [2]*view, found problems) (actions [2][]action) {
	spots := map[string]spot{}
	for _, v := range views {
		for at := range v.persistent {
			spots[at.String()] = at
		}
	}
	p.forget(spots, views)
	for name, at := range spots {
		if !views[0].covers(at) || !views[1].covers(at) {
			continue
		}
		var has [2]string
		for i, v := range views {
			if instance, exists := v.persistent[at]; exists {
				has[i] = fingerprint(instance)
			}
		}
		since := [2]int64{views[0].since, views[1].since}
		if c := p.tried[at]; has[0] == has[1] {
			p.agreed[name] = agreed{has[0], since}
			delete(p.tried, at)
			continue
		} else if c.arrived(has) { // Its original has changed again, or has come back.
			p.agreed[name] = agreed{c.fingerprint, since}
			delete(p.tried, at)
		}
		to, a, problem := p.decide(at, has, views)
		if problem != "" {
			found[name] = problem
			continue
		}
		a, due := p.try(now, a, to, has[1-to], found)
		if due {
			actions[to] = append(actions[to], a)
		}
	}
	return actions
}

// forget drops what is known of instances that neither server has.
func (p *pairing) forget(spots map[string]spot, views [2]*view) {
	gone := func(name string) bool { return spots[name] == spot{} }
	if len(views[0].Unread)+len(views[1].Unread) == 0 {
		maps.DeleteFunc(p.agreed, func(name string, _ agreed) bool { return gone(name) })
	}
	maps.DeleteFunc(p.tried, func(at spot, _ *copying) bool { return gone(at.String()) })
}

func (p *pairing) decide(at spot, has [2]string, views [2]*view) (to int, a action, problem string) {
	base := p.agreed[at.String()]
	if has[1] == base.Fingerprint {
		to = 1
	} else if has[0] != base.Fingerprint {
		return 0, a, "the persistent instance differs between the servers, and it is not known which is right: make them equal"
	}
	from := 1 - to
	current, exists := views[to].persistent[at]
	switch {
	case has[from] != "":
		return to, copyOf(at, views[from].persistent[at], current, exists), ""
	case base.Since[from] != views[from].since: // It may have lost its data, or not have loaded it yet.
		return 0, a, fmt.Sprintf("the persistent instance is missing on %s, which may have restarted: register it there, or deregister it on the other",
			[]string{"Nacos", "Rollcall"}[from])
	}
	return to, action{verb: deregister, at: at, instance: current}, ""
}

func copyOf(at spot, want, current importer.Registration, exists bool) action {
	exists = exists && current.Cluster == want.Cluster
	if exists {
		want.Healthy = current.Healthy // Each server checks that by itself.
	}
	return action{verb: register, at: at, instance: want, adjust: exists && (want.Weight != current.Weight || want.Enabled != current.Enabled)}
}

func (p *pairing) try(now time.Time, a action, to int, fingerprint string, found problems) (_ action, due bool) {
	c := p.tried[a.at]
	if removing := a.verb == deregister; c == nil || c.removing != removing || c.to != to {
		c = &copying{to: to, removing: removing}
		// A deregistration waits for a second reading, so that any other bridge has
		// seen the first absence, and does not take this one for an operator's.
		p.tried[a.at] = c
		if removing {
			return a, false
		}
	}
	a.done = func(err error) {
		repeated := c.what == a.what()
		c.note(now, a, err)
		if err == nil {
			c.fingerprint = fingerprint
		}
		if err == nil && repeated {
			c.again, c.problem = now.Add(retryTime), "the other server does not show the change of the persistent instance: an operator's edit there may hide it"
		}
	}
	return a, c.due(now, a, found)
}
