package listen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/config"
)

const (
	// fetchLifetime outlasts the five minutes after which every SDK has listened
	// again, which is better evidence.
	fetchLifetime = 6 * time.Minute
	// pollLifetime is how long a client counts as listening between long polls.
	pollLifetime = time.Minute
	// lostLifetime is how long a client that stopped answering stays behind after
	// its connection was closed. It may be frozen, and run the old text again.
	lostLifetime = 5 * time.Minute
	// reconnectTime is how long a client gets to listen again after its connection
	// closed. SDKs pause for up to 5 s between tries, and as long before a listen.
	reconnectTime = 15 * time.Second
)

// State is the best evidence that a listener has the version meant for it.
type State int

// The states, from the worst up.
const (
	Rejected   State = iota // The application said that it refuses the version.
	Overridden              // The application said that it runs a local file.
	Pending                 // Nothing shows that it knows of the version.
	Notified                // It was told of a change.
	Fetched                 // The content was sent to it.
	Holds                   // Its SDK reported the md5.
	Applied                 // The application said that it runs the version.
)

var stateNames = []string{"rejected", "overridden", "pending", "notified", "fetched", "holds", "applied"}

func (s State) String() string { return stateNames[s] }

// MarshalText implements encoding.TextMarshaler.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *State) UnmarshalText(text []byte) error {
	i := slices.Index(stateNames, string(text))
	if i < 0 {
		return fmt.Errorf("unknown state %q", text)
	}
	*s = State(i)
	return nil
}

// Source is where a piece of evidence comes from.
type Source string

// The sources.
const (
	Listening Source = "listening" // An open connection or long poll.
	Polled    Source = "polled"    // A long poll that was answered a moment ago.
	Lost      Source = "lost"      // A connection that closed a moment ago, or while it ignored a push.
	Read      Source = "read"      // A read on a connection that does not listen to the key.
	Restarted Source = "restarted" // No client, but a node whose listeners may not all be back.
)

// Evidence is what one node knows of one client and one config.
type Evidence struct {
	Source Source        `json:"source"`
	Key    config.Key    `json:"key"`
	Reader config.Reader `json:"reader"`
	Agent  string        `json:"agent,omitempty"`
	User   string        `json:"user,omitempty"`
	// Client is the reader's identity. For a Read, Reader is empty.
	Client string `json:"client"`
	// Held is the md5 that the client last reported.
	Held string `json:"held,omitempty"`
	// State is about the content with the md5 Expected, which the client has
	// been due since Time. For a Read, Time is that of the read.
	State    State     `json:"state"`
	Expected string    `json:"expected,omitempty"`
	Time     time.Time `json:"time"`
	Unacked  bool      `json:"unacked,omitempty"`
	// Node is filled in by the node that asked.
	Node string `json:"-"`
}

// Query selects evidence by config, or else by the address of the client.
type Query struct {
	Keys []config.Key `json:"keys,omitempty"`
	IP   string       `json:"ip,omitempty"`
	// Restarts asks for evidence of the source Restarted too.
	Restarts bool `json:"restarts,omitempty"`
}

// A fetch is what was sent on a connection that does not listen, and to which user.
type fetch struct{ md5, user string }

// Fetch is Store.Serve, and notes what was sent to the client on the connection with that ID, if any.
func (h *Hub) Fetch(ctx context.Context, connID, user string, key config.Key, reader config.Reader, onlyTag bool) (*config.Served, error) {
	doc, err := h.store.Serve(ctx, key, reader, onlyTag)
	if err != nil && !errors.Is(err, config.ErrNotFound) || reader.Validate() != nil {
		return doc, err
	}
	s, client := h.sessionOf(connID), reader.String()
	h.mu.Lock()
	defer h.mu.Unlock()
	if s == nil || s.watches[key] == nil {
		h.fetches.put(key, client, fetch{doc.MD5, user})
	} else if w := s.watches[key]; w.expected == doc.MD5 {
		w.state = max(w.state, Fetched)
	}
	return doc, err
}

func (w *watch) evidence(source Source) Evidence {
	return Evidence{
		Source: source, Key: w.Key, Reader: w.client.Reader, Agent: w.client.Agent, User: w.client.User, Client: w.client.String(),
		Held: w.MD5, State: w.state, Expected: w.expected, Time: w.since, Unacked: w.unacked,
	}
}

func (h *Hub) answer(ctx context.Context, _ peer.ID, q Query) ([]Evidence, error) {
	h.store.Sync(ctx) // Evidence names the md5 it is about, so a stale answer misleads nobody.
	var found timeslice.List[Evidence]
	if q.Restarts && h.restarted() {
		found.Add(Evidence{Source: Restarted})
	}
	timeslice.Holding(&h.mu, func(p *timeslice.Pacer) {
		if q.IP != "" {
			h.findByAddress(q.IP, &found, p)
			return
		}
		for _, key := range q.Keys {
			h.findByKey(key, &found, p)
			p.Spend(1)
		}
	})
	return found.Slice(), nil
}

func (h *Hub) findByAddress(ip string, found *timeslice.List[Evidence], p *timeslice.Pacer) {
	for _, watches := range h.watches {
		for w := range watches {
			if w.client.IP == ip {
				found.Add(w.evidence(Listening))
			}
			p.Spend(1)
		}
	}
}

// arrivals are the watches of a config that began while its evidence was being read.
type arrivals struct {
	key     config.Key
	watches map[*watch]struct{}
}

// findByKey misses no client, though they come and go meanwhile, for a rollout rests
// on it. A watch that ends leaves a note, and those are read later. A note that goes
// has become a watch, and those are among the arrivals.
func (h *Hub) findByKey(key config.Key, found *timeslice.List[Evidence], p *timeslice.Pacer) {
	arrived := &arrivals{key: key, watches: map[*watch]struct{}{}}
	h.reading = append(h.reading, arrived)
	for w := range h.watches[key] {
		if _, late := arrived.watches[w]; !late {
			found.Add(w.evidence(Listening))
		}
		p.Spend(1)
	}
	for _, ended := range []*recent[Evidence]{&h.polls, &h.closed, &h.lost} {
		for _, n := range ended.of(key, p) {
			found.Add(n.value)
		}
	}
	h.reading = slices.DeleteFunc(h.reading, func(a *arrivals) bool { return a == arrived })
	for w := range arrived.watches {
		found.Add(w.evidence(Listening))
		p.Spend(1)
	}
	for client, n := range h.fetches.of(key, p) {
		found.Add(Evidence{Source: Read, Key: key, Client: client, User: n.value.user, State: Fetched, Expected: n.value.md5, Time: n.at})
	}
}

// restarted reports whether clients of the node's last run may still be on their
// way back. A node that is older than every config had no such run to speak of.
func (h *Hub) restarted() bool {
	serving := h.serving.Load()
	settled := serving != nil && time.Since(*serving) >= reconnectTime
	return !settled && slices.ContainsFunc(h.store.All(), func(c *config.Config) bool { return c.Created.Before(h.started) })
}

// Listeners returns those that listen now to a config that someone may read, on all nodes that answer, by key and client.
func (h *Hub) Listeners(ctx context.Context, q Query, who auth.Principal) []Evidence {
	found, _ := h.gather(ctx, q)
	visible := h.store.ReadableBy(who)
	found = slices.DeleteFunc(found, func(e Evidence) bool { return e.Source != Listening || !visible(e.Key) })
	hidesPast := map[config.Key]bool{}
	for i, e := range found {
		if e.Held == h.store.Lookup(e.Key).MD5(e.Reader) {
			continue
		}
		if _, known := hidesPast[e.Key]; !known {
			hidesPast[e.Key] = h.store.HidesPast(who, e.Key)
		}
		if hidesPast[e.Key] {
			found[i].Held = ""
		}
	}
	slices.SortFunc(found, func(a, b Evidence) int { return cmp.Or(a.Key.Compare(b.Key), cmp.Compare(a.Client, b.Client)) })
	return found
}

// gather collects the evidence of all nodes, and names those that did not answer.
func (h *Hub) gather(ctx context.Context, q Query) (found []Evidence, silent []string) {
	for _, reply := range h.ask.Gather(ctx, q) {
		if reply.Err != nil {
			silent = append(silent, reply.Member.Address)
		}
		found = slices.Grow(found, len(reply.Answer))
		for e := range timeslice.Values(reply.Answer, 1) {
			e.Node = reply.Member.Address
			found = append(found, e)
		}
	}
	return found, silent
}
