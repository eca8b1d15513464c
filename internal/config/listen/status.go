package listen

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/config"
)

const (
	// overrideLifetime is how long a report of an override holds unless it is
	// repeated: a process that starts again without the file cannot know of it.
	overrideLifetime = 3 * time.Minute
	// rejectionLifetime is how long a rejection counts after its client has
	// stopped listening, as one does that the change made exit.
	rejectionLifetime = 10 * time.Minute
)

// Listener is what is known of one client and one config.
type Listener struct {
	config.Reader
	// Client is the identity on one line.
	Client string `json:"client"`
	Agent  string `json:"agent,omitempty"`
	Node   string `json:"node,omitempty"`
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
	// ReportID orders the report that decided State against versions.
	ReportID uint64 `json:"-"`
}

// Status is how far a config has got.
type Status struct {
	config.Key
	// Version is the number of the main version, or 0.
	Version int `json:"version"`
	// Listeners has those that are furthest behind first.
	Listeners []Listener `json:"listeners"`
	// Strays said that they applied the config, but no listener has their identity.
	Strays []string `json:"strays,omitempty"`
	// Silent are the nodes that did not answer.
	Silent     []string `json:"silent,omitempty"`
	OutOfTouch bool     `json:"outOfTouch,omitempty"`
}

// Behind returns the listeners whose state is below need.
func (s Status) Behind(need State) []Listener {
	return slices.DeleteFunc(slices.Clone(s.Listeners), func(l Listener) bool { return l.State >= need })
}

// Reached reports whether it is certain that there are listeners, and that all
// have got as far as need.
func (s Status) Reached(need State) bool {
	return len(s.Listeners) > 0 && len(s.Behind(need)) == 0 && len(s.Silent) == 0 && !s.OutOfTouch
}

// Statuses asks all nodes about configs, and returns a status for each in order.
func (h *Hub) Statuses(ctx context.Context, keys []config.Key) ([]Status, error) {
	found, silent := h.Gather(ctx, Query{Keys: keys})
	inTouch := h.store.Sync(ctx)
	byKey := map[config.Key][]Evidence{}
	for _, e := range found {
		byKey[e.Key] = append(byKey[e.Key], e)
	}
	statuses := make([]Status, len(keys))
	for i, key := range keys {
		j, err := h.newJudge(key)
		if err != nil {
			return nil, err
		}
		statuses[i] = j.status(byKey[key])
		statuses[i].Key, statuses[i].Silent, statuses[i].OutOfTouch = key, silent, !inTouch
	}
	return statuses, nil
}

// A judge weighs the evidence on one config.
type judge struct {
	config  *config.Config
	numbers map[string]int           // The newest version with each md5.
	reports map[string]config.Report // By client.
}

func (h *Hub) newJudge(key config.Key) (judge, error) {
	j := judge{config: h.store.Lookup(key), numbers: map[string]int{}, reports: map[string]config.Report{}}
	history, err := h.store.History(key)
	if err != nil {
		return j, err
	}
	for _, v := range slices.Backward(history) {
		j.numbers[v.MD5] = v.Number
	}
	delete(j.numbers, "")
	reports, err := h.store.Reports(key)
	for _, r := range reports {
		j.reports[r.Client.String()] = r
	}
	return j, err
}

func (j judge) status(found []Evidence) Status {
	byClient := map[string][]Evidence{}
	for _, e := range found {
		byClient[e.Client] = append(byClient[e.Client], e)
	}
	listeners := map[string]Listener{}
	for client, evidence := range byClient {
		if l, ok := j.listener(evidence); ok {
			listeners[client] = l
		}
	}
	var s Status
	for client, r := range j.reports {
		if _, listens := listeners[client]; listens || time.Since(r.Time) > rejectionLifetime {
			continue
		}
		if l := j.weigh(Evidence{Client: client, Reader: config.Reader{Identity: r.Client}, State: Pending}, nil); l.State < Pending {
			listeners[client] = l
		} else if r.Outcome == config.Applied && r.MD5 == j.config.MD5(l.Reader) {
			s.Strays = append(s.Strays, client)
		}
	}
	if v := j.config.Current(""); v != nil {
		s.Version = v.Number
	}
	slices.Sort(s.Strays)
	s.Listeners = slices.AppendSeq([]Listener{}, maps.Values(listeners))
	slices.SortFunc(s.Listeners, func(a, b Listener) int { return cmp.Or(byState(a, b), cmp.Compare(a.Client, b.Client)) })
	return s
}

func byState(a, b Listener) int { return cmp.Compare(a.State, b.State) }

// listener sums up the evidence on one client, if it shows that the client listens.
func (j judge) listener(evidence []Evidence) (Listener, bool) {
	bySource := map[Source][]Listener{}
	for _, e := range evidence {
		if e.Source != Read {
			bySource[e.Source] = append(bySource[e.Source], j.weigh(e, evidence))
		}
	}
	if open := bySource[Listening]; len(open) > 0 {
		l := slices.MinFunc(open, byState)
		l.Connections = len(open)
		return l, true
	}
	// Answered polls on several nodes are one client that a balancer moved.
	if polled := bySource[Polled]; len(polled) > 0 {
		l := slices.MaxFunc(polled, byState)
		l.Connections = 1
		return l, true
	}
	if lost := bySource[Lost]; len(lost) > 0 {
		return slices.MaxFunc(lost, byState), true
	}
	return Listener{}, false
}

// weigh judges one connection, given all evidence on its client.
func (j judge) weigh(e Evidence, all []Evidence) Listener {
	l := Listener{Reader: e.Reader, Client: e.Client, Agent: e.Agent, Node: e.Node, State: Pending}
	due := ""
	if v := j.config.Serve(e.Reader); v != nil {
		due, l.Version, l.Gray = v.MD5, v.Number, v.Gray
	}
	if e.Expected == due {
		l.State = e.State
	}
	if slices.ContainsFunc(all, func(r Evidence) bool { return r.Source == Read && r.Expected == due && !r.Time.Before(e.Time) }) {
		l.State = max(l.State, Fetched)
	}
	l.MaybeCancelled = e.Unacked && l.State < Fetched && strings.HasPrefix(e.Agent, "Nacos-Go-Client")

	r := j.reports[e.Client]
	number := func(md5 string) int {
		if md5 == due {
			return l.Version
		}
		return j.numbers[md5]
	}
	l.Held, l.Running, l.ReportID = number(e.Held), number(r.Running), r.ID
	switch {
	case r.Outcome == config.Overridden && time.Since(r.Time) <= overrideLifetime:
		l.State, l.Error = Overridden, r.Error
	case r.Outcome == config.Rejected && r.MD5 == due:
		l.State, l.Error = Rejected, r.Error
	case r.Running == due && due != "" && l.State >= Fetched:
		// Without a fetch, the report is that of an earlier or another process.
		l.State = Applied
	}
	return l
}

// Audience returns each client that listens to any of the configs, once, leaving
// out those that a beta or tagged version keeps from all of them.
func (h *Hub) Audience(ctx context.Context, keys []config.Key) (readers []config.Reader, silent []string) {
	found, silent := h.Gather(ctx, Query{Keys: keys})
	byClient := map[string]config.Reader{}
	for _, e := range found {
		v := h.store.Lookup(e.Key).Serve(e.Reader)
		if e.Source != Read && e.Source != Lost && (v == nil || v.Gray == "" || v.Gray == config.Staged) {
			byClient[e.Client] = e.Reader
		}
	}
	for _, client := range slices.Sorted(maps.Keys(byClient)) {
		readers = append(readers, byClient[client])
	}
	return readers, silent
}
