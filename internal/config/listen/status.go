package listen

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/config"
)

// Listener is what is known of one client and one config.
type Listener struct {
	config.Reader
	// Client is the identity on one line.
	Client string `json:"client"`
	// Registers stands in for the name of an application that gives none. It is no part of the identity.
	Registers string `json:"registers,omitempty"`
	Agent     string `json:"agent,omitempty"`
	User      string `json:"user,omitempty"`
	Node      string `json:"node,omitempty"`
	// Connections counts the processes that share the identity. The rest is
	// about the one that is furthest behind. It is 0 for a client that has gone.
	Connections int   `json:"connections"`
	State       State `json:"state" enum:"rejected,overridden,pending,notified,fetched,holds,applied"`
	// Version is the one meant for this client, 0 if there is none, and Gray
	// its name unless it is the main one.
	Version int    `json:"version"`
	Gray    string `json:"gray,omitempty"`
	// Held is the version whose md5 the SDK last reported, and Running the one
	// that the application last applied. Either is 0 if not known.
	Held    int    `json:"held,omitempty"`
	Running int    `json:"running,omitempty"`
	Error   string `json:"error,omitempty"`
	// MaybeCancelled marks a Go SDK that ignores pushes, which is also what it
	// does after the application cancelled the listener.
	MaybeCancelled bool `json:"maybeCancelled,omitempty"`
	// GivesVerdicts marks an application that has reported on this config before,
	// so that to have fetched its version is not enough.
	GivesVerdicts bool `json:"givesVerdicts,omitempty"`
	// Report is the last one that speaks for it, if any.
	Report config.Report `json:"-"`
}

// Needs returns the state that the listener must reach where others must reach need.
func (l Listener) Needs(need State) State {
	if l.GivesVerdicts && l.Connections > 0 {
		return Applied
	}
	return need
}

// OwesVerdict reports whether the application has its version and is yet to say what it makes of it.
func (l Listener) OwesVerdict() bool { return l.State >= Fetched && l.State < l.Needs(Fetched) }

// Status is how far a config has got.
type Status struct {
	config.Key
	// Version is the number of the main version, or 0.
	Version int `json:"version"`
	// Listeners has those that are furthest behind first.
	Listeners []Listener `json:"listeners"`
	// Strays reported, but no listener has their identity and their user.
	Strays []string `json:"strays,omitempty"`
	// Silent are the nodes that did not answer.
	Silent []string `json:"silent,omitempty"`
	// Restarted are the nodes that started a moment ago, whose listeners may not all be back.
	Restarted  []string `json:"restarted,omitempty"`
	OutOfTouch bool     `json:"outOfTouch,omitempty"`
}

// Behind returns the listeners that are not as far as they need to be.
func (s Status) Behind(need State) []Listener {
	return slices.DeleteFunc(slices.Clone(s.Listeners), func(l Listener) bool { return l.State >= l.Needs(need) })
}

// Doubt says why the status may lack listeners or a version, if it may.
func (s Status) Doubt() message.Message {
	switch {
	case len(s.Silent) > 0:
		return message.New("listen.no-answer", strings.Join(s.Silent, ", "))
	case s.OutOfTouch:
		return message.New("listen.out-of-touch")
	case len(s.Restarted) > 0:
		return message.New("listen.restarted", strings.Join(s.Restarted, ", "))
	}
	return message.Message{}
}

// Statuses asks all nodes about configs, and returns a status for each in order.
func (h *Hub) Statuses(ctx context.Context, keys []config.Key) ([]Status, error) {
	found, silent := h.gather(ctx, Query{Keys: keys, Restarts: true})
	inTouch := h.store.Sync(ctx)
	byKey := map[config.Key][]Evidence{}
	var restarted []string
	for _, e := range found {
		if e.Source == Restarted {
			restarted = append(restarted, e.Node)
		} else {
			byKey[e.Key] = append(byKey[e.Key], e)
		}
	}
	statuses := make([]Status, len(keys))
	for i, key := range keys {
		j, err := h.newJudge(key)
		if err != nil {
			return nil, err
		}
		statuses[i] = j.status(byKey[key])
		h.name(statuses[i].Listeners)
		statuses[i].Key, statuses[i].Silent, statuses[i].Restarted, statuses[i].OutOfTouch = key, silent, restarted, !inTouch
	}
	return statuses, nil
}

func (h *Hub) name(listeners []Listener) {
	var pacer timeslice.Pacer
	for i, l := range listeners {
		if h.NameOn != nil && auth.Unnamed(l.App) {
			listeners[i].Registers = h.NameOn(l.IP, l.Connections)
		}
		pacer.Spend(1)
	}
}

// Audience asks all nodes who listens to any of the configs. It returns each client once, but for
// those that a beta or tagged version keeps from all of the configs; the users as whom any client
// listens, or did a moment ago; and the nodes that did not answer.
func (h *Hub) Audience(ctx context.Context, keys []config.Key) (readers []config.Reader, users, silent []string) {
	found, silent := h.gather(ctx, Query{Keys: keys})
	byClient, byUser := map[string]config.Reader{}, map[string]bool{}
	for _, e := range found {
		if e.Source != Read && e.User != "" {
			byUser[e.User] = true
		}
		v := h.store.Lookup(e.Key).Serve(e.Reader)
		if e.Source != Read && e.Source != Lost && (v == nil || v.Gray == "" || v.Gray == config.Staged) {
			byClient[e.Client] = e.Reader
		}
	}
	for _, client := range slices.Sorted(maps.Keys(byClient)) {
		readers = append(readers, byClient[client])
	}
	return readers, slices.Sorted(maps.Keys(byUser)), silent
}

// Readers asks all nodes who listens to each of the configs now, by client. doubt says why there may be more.
func (h *Hub) Readers(ctx context.Context, keys []config.Key) (readers map[config.Key]map[string]config.Reader, doubt message.Message) {
	found, silent := h.gather(ctx, Query{Keys: keys, Restarts: true})
	readers, status := map[config.Key]map[string]config.Reader{}, Status{Silent: silent}
	for _, e := range found {
		switch e.Source {
		case Restarted:
			status.Restarted = append(status.Restarted, e.Node)
		case Listening, Polled:
			if readers[e.Key] == nil {
				readers[e.Key] = map[string]config.Reader{}
			}
			readers[e.Key][e.Client] = e.Reader
		case Lost, Read:
		}
	}
	return readers, status.Doubt()
}

const (
	statusEvery = 250 * time.Millisecond
	longestWait = time.Hour
)

// Progress is which listener has which version, on all nodes, and whether that is enough.
type Progress struct {
	Status
	// Done means that there are listeners, that every node answered, and that
	// each listener has got as far as Need with the version meant for it,
	// or has applied it if it gives verdicts.
	Done bool  `json:"done"`
	Need State `json:"need"`
	// Unreported counts the listeners that have their version, but whose
	// application has not said whether it applied it.
	Unreported int `json:"unreported"`
}

func (s Status) progress(need State) Progress {
	connected := slices.ContainsFunc(s.Listeners, func(l Listener) bool { return l.Connections > 0 })
	p := Progress{Status: s, Need: need, Done: connected && len(s.Behind(need)) == 0 && s.Doubt().IsZero()}
	for _, l := range s.Listeners {
		if l.Version > 0 && (l.State == Fetched || l.State == Holds) {
			p.Unreported++
		}
	}
	return p
}

// Await gathers the status of a config until it is done, a listener rejects its version or
// the wait is over. It asks authorise after each round, since a right may go meanwhile.
func (h *Hub) Await(ctx context.Context, key config.Key, need State, wait time.Duration, authorise func() error) (Progress, error) {
	if wait < 0 || wait > longestWait {
		return Progress{}, fault.New(fault.Invalid, "listen.wait-too-long", longestWait)
	}
	for deadline := time.Now().Add(wait); ; {
		statuses, err := h.Statuses(ctx, []config.Key{key})
		if err := cmp.Or(err, authorise()); err != nil {
			return Progress{}, err
		}
		p := statuses[0].progress(need)
		rejected := len(p.Listeners) > 0 && p.Listeners[0].State == Rejected
		if p.Done || rejected || !time.Now().Before(deadline) {
			return p, nil
		}
		if !clock.Sleep(ctx, statusEvery) {
			return p, ctx.Err()
		}
	}
}
