package timeline

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	// chunk is the most events that one call between nodes carries.
	chunk = 1000
	// readTimeout is how long a reader waits for a silent node.
	readTimeout = 3 * time.Second
	// pollTime is how long a follower's call waits for an event.
	pollTime = 10 * time.Second
)

// Page is the newest events that a filter selects, oldest first.
type Page struct {
	Events []Event `json:"events"`
	// More says that older events match too.
	More bool `json:"more,omitempty"`
	// Unreachable names the nodes whose events are missing.
	Unreachable []string `json:"unreachable,omitempty"`

	// Follow goes on after heads, or from readAt on a node that did not answer.
	heads  map[peer.ID]uint64
	readAt time.Time
	// changed is the last log entry whose changes a node had when it was read.
	changed uint64
}

// Merged reads the timelines of all nodes as one. It needs no quorum.
type Merged struct {
	net          peer.Net
	older, newer peer.Method[question, answer]
	subjects     peer.Method[struct{}, []subject]
}

type question struct {
	Filter Filter `json:"filter"`
	Seq    uint64 `json:"seq"`
	// Copies is left out by the first release, which would show a change once for each node.
	Copies bool `json:"copies,omitempty"`
}

func (q *question) matches(e *entry) bool { return (q.Copies || !e.Copy) && q.Filter.matches(&e.Event) }

type answer struct {
	Events []Event `json:"events"`
	// Seq is what to ask next. From older, 0 means that nothing is left.
	Seq uint64 `json:"seq"`
	// Head is the number of the node's latest event.
	Head uint64 `json:"head"`
	// Changed is the log entry of its latest change.
	Changed uint64 `json:"changed,omitempty"`
}

// Merge offers store to the other nodes, and returns the view of them all.
func Merge(store *Store, net peer.Net) *Merged {
	return &Merged{
		net:      net,
		older:    peer.NewMethod(net, "timeline.older", store.older),
		newer:    peer.NewMethod(net, "timeline.newer", store.newer),
		subjects: peer.NewMethod(net, "timeline.subjects", store.subjects),
	}
}

// older answers with the matches up to q.Seq, newest first.
func (s *Store) older(_ context.Context, _ peer.ID, q question) (answer, error) {
	s.mu.Lock()
	entries, a := s.entries, answer{Head: s.seq, Changed: s.changes.index}
	s.mu.Unlock()
	for _, e := range slices.Backward(entries[:position(entries, q.Seq)]) {
		if !q.matches(e) {
			continue
		}
		if len(a.Events) == chunk {
			a.Seq = e.Seq
			break
		}
		a.Events = append(a.Events, e.Event)
	}
	return a, nil
}

// newer answers with the matches after q.Seq, waiting a while for the first.
func (s *Store) newer(ctx context.Context, _ peer.ID, q question) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTime)
	defer cancel()
	a := answer{Seq: q.Seq}
	for len(a.Events) == 0 && ctx.Err() == nil {
		for _, e := range s.await(ctx, a.Seq) {
			if len(a.Events) == chunk {
				break
			}
			a.Seq = e.Seq
			if q.matches(e) {
				a.Events = append(a.Events, e.Event)
			}
		}
	}
	return a, nil
}

// Read returns the newest limit events that match filter and are visible.
// Events of different nodes are ordered by those nodes' clocks.
func (m *Merged) Read(ctx context.Context, filter Filter, limit int, visible func(Event) bool) Page {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	page := Page{Events: []Event{}, heads: map[peer.ID]uint64{}, readAt: time.Now()}
	replies := peer.AskEach(m.net.Members(), func(id peer.ID) (answer, error) { return m.readNode(ctx, id, filter, limit+1, visible) })
	var changes seen
	for _, reply := range replies {
		if reply.Err != nil {
			page.Unreachable = append(page.Unreachable, reply.Member.Address)
			continue
		}
		page.heads[reply.Member.ID] = reply.Answer.Head
		page.changed = max(page.changed, reply.Answer.Changed)
		page.Events = append(page.Events, slices.DeleteFunc(reply.Answer.Events, changes.repeats)...)
	}
	slices.SortStableFunc(page.Events, func(a, b Event) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.index(), b.index())) })
	if extra := len(page.Events) - limit; extra > 0 {
		page.Events, page.More = page.Events[extra:], true
	}
	return page
}

// readNode pages backwards until it has enough visible events, since only the
// asking node knows what its caller may see. A node of the first release overlooks Except.
func (m *Merged) readNode(ctx context.Context, id peer.ID, filter Filter, enough int, visible func(Event) bool) (answer, error) {
	all := answer{Seq: maxSeq}
	for all.Seq != 0 && len(all.Events) < enough {
		a, err := m.older.Call(ctx, id, question{Filter: filter, Seq: all.Seq, Copies: true})
		if err != nil {
			return all, err
		}
		if all.Head == 0 {
			all.Head, all.Changed = a.Head, a.Changed
		}
		all.Seq = a.Seq
		all.Events = append(all.Events, slices.DeleteFunc(a.Events, func(e Event) bool { return !filter.matches(&e) || !visible(e) })...)
	}
	slices.Reverse(all.Events)
	return all, nil
}

// Follow sends each event that comes after page, until ctx ends or send fails.
// A node that was out of reach delivers what it recorded meanwhile.
func (m *Merged) Follow(ctx context.Context, filter Filter, page Page, send func(Event) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	var sending sync.Mutex
	changes := seen{upTo: page.changed}
	for _, e := range page.Events {
		changes.repeats(e)
	}
	deliver := func(e Event) {
		sending.Lock()
		defer sending.Unlock()
		repeated := changes.repeats(e)
		if repeated || ctx.Err() != nil || !filter.matches(&e) {
			return
		}
		if err := send(e); err != nil {
			stop(err)
		}
	}
	var wg sync.WaitGroup
	followed := map[peer.ID]bool{}
	for running := true; running; running = clock.Sleep(ctx, time.Second) {
		for _, member := range m.net.Members() {
			if followed[member.ID] {
				continue
			}
			followed[member.ID] = true
			q := question{Filter: filter, Seq: page.heads[member.ID], Copies: true}
			if q.Seq == 0 {
				q.Filter.Since = page.readAt
			}
			wg.Go(func() { m.followNode(ctx, member.ID, q, deliver) })
		}
	}
	wg.Wait()
	stop(nil)
	return context.Cause(ctx)
}

func (m *Merged) followNode(ctx context.Context, id peer.ID, q question, deliver func(Event)) {
	for ctx.Err() == nil {
		call, cancel := context.WithTimeout(ctx, pollTime+readTimeout)
		a, err := m.newer.Call(call, id, q)
		cancel()
		if err != nil {
			clock.Sleep(ctx, time.Second)
			continue
		}
		q.Seq = a.Seq
		for _, e := range a.Events {
			deliver(e)
		}
	}
}
