package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/durable"
	"github.com/rollcall-registry/rollcall/internal/fault"
	"github.com/rollcall-registry/rollcall/internal/peer"
)

const (
	methodSubmit = "raft.submit"

	// electionWait is how long a write waits for there to be a leader.
	electionWait = 3 * time.Second
	// commitWait bounds a write that a leader has taken.
	commitWait = 10 * time.Second

	// maxCommandBytes leaves room for the largest batch of configs in base64.
	maxCommandBytes = 56 << 20
	// maxPending and maxPendingBytes bound the writes that wait on one node.
	maxPending      = 8192
	maxPendingBytes = 256 << 20
)

var (
	// ErrNotLeader means that a node was asked for what only the leader does.
	ErrNotLeader = fault.Sentinel(fault.Unavailable, "not-leader", "this node does not lead the cluster")

	errLost = errors.New("the command did not enter the log")
	errBusy = fault.Sentinel(fault.Throttled, "too-many-writes", "too many writes are waiting on this node")
)

// outcome is what applying a command gave.
type outcome struct {
	id     proposalID
	result []byte
	err    error
}

// proposals are the commands for which callers on this node wait.
type proposals struct {
	mu      sync.Mutex
	last    proposalID
	bytes   int
	waiting map[proposalID]chan outcome
}

func newProposals() *proposals {
	return &proposals{last: proposalID{run: rand.Uint64()}, waiting: map[proposalID]chan outcome{}}
}

func (p *proposals) add(size int) (proposalID, <-chan outcome, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) >= maxPending || p.bytes+size > maxPendingBytes {
		return proposalID{}, nil, errBusy
	}
	p.last.seq++
	p.bytes += size
	p.waiting[p.last] = make(chan outcome, 1)
	return p.last, p.waiting[p.last], nil
}

func (p *proposals) remove(id proposalID, size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bytes -= size
	delete(p.waiting, id)
}

func (p *proposals) settle(outcomes []outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range outcomes {
		if done, ok := p.waiting[o.id]; ok {
			done <- o
			delete(p.waiting, o.id)
		}
	}
}

// abandon fails all that wait, for a snapshot may have swallowed their commands.
func (p *proposals) abandon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, done := range p.waiting {
		done <- outcome{err: durable.ErrNoQuorum.Withf("this node fell behind and cannot tell whether the write was applied")}
	}
	clear(p.waiting)
}

// Propose implements durable.Log. A command is applied at most once, however
// often the leader changes under it.
func (s *Store) Propose(ctx context.Context, kind string, payload []byte) ([]byte, error) {
	began := time.Now()
	result, err := s.propose(ctx, kind, payload)
	s.writes.seconds.Observe(time.Since(began).Seconds())
	if fault.KindOf(err) == fault.Unavailable {
		s.writes.failures.Inc()
	}
	return result, err
}

func (s *Store) propose(ctx context.Context, kind string, payload []byte) ([]byte, error) {
	if _, known := s.machine.handlers[kind]; !known {
		return nil, fault.Errorf(fault.Internal, "there is no command %q", kind)
	}
	if len(payload) > maxCommandBytes {
		return nil, fault.Errorf(fault.TooLarge, "a write of %d bytes is over the limit of %d", len(payload), maxCommandBytes)
	}
	if err := s.writable(len(payload)); err != nil {
		return nil, err
	}
	id, done, err := s.proposals.add(len(payload))
	if err != nil {
		return nil, err
	}
	defer s.proposals.remove(id, len(payload))
	ctx, cancel := context.WithTimeout(ctx, commitWait)
	defer cancel()

	c := command{id: id, time: time.Now(), kind: kind, payload: payload}
	for {
		changed := s.changed.next()
		if lead := s.leadership(); lead.leader != "" {
			c.term = lead.term
			if result, err := s.attempt(ctx, lead.leader, c, done); !errors.Is(err, errLost) {
				return result, err
			}
		}
		if time.Since(c.time) > electionWait || !s.pause(ctx, changed) {
			return nil, durable.ErrNoQuorum
		}
	}
}

// attempt hands c to the leader and watches this node's own log for it.
func (s *Store) attempt(ctx context.Context, leader peer.ID, c command, done <-chan outcome) ([]byte, error) {
	submitted := make(chan error, 1)
	if leader == s.ID() {
		s.appendLater(ctx, c.encode(), submitted)
	} else {
		go func() { submitted <- s.submit(leader, c) }()
	}
	patience := time.NewTimer(electionWait - time.Since(c.time))
	defer patience.Stop()
	for {
		changed := s.changed.next()
		// Outcomes are settled before the position moves, so look in this order.
		if s.state.position().Term > c.term && len(done) == 0 {
			return nil, errLost
		}
		if time.Since(c.time) >= electionWait && s.Leader() == "" && len(done) == 0 {
			return nil, durable.ErrNoQuorum
		}
		select {
		case o := <-done:
			return o.result, o.err
		case err := <-submitted:
			if errors.Is(err, peer.ErrNotSent) || errors.Is(err, ErrNotLeader) {
				return nil, errLost
			} else if errors.Is(err, ErrDiskFull) || errors.Is(err, errStalled) || errors.Is(err, errBusy) {
				return nil, err
			}
		case <-changed:
		case <-patience.C:
		case <-ctx.Done():
			return nil, durable.ErrNoQuorum
		case <-s.ctx.Done():
			return nil, durable.ErrNoQuorum
		}
	}
}

func (s *Store) submit(leader peer.ID, c command) error {
	// The call outlives the write, which may be applied here before the answer
	// arrives. Cancelling it each time would cost a reset stream per write.
	ctx, cancel := context.WithTimeout(s.ctx, commitWait)
	defer cancel()
	_, err := s.net.Call(ctx, leader, methodSubmit, c.encode())
	return err
}

func (s *Store) serveSubmit(ctx context.Context, _ peer.ID, raw []byte) ([]byte, error) {
	c, err := decodeCommand(raw)
	if err != nil {
		return nil, errStalled.Withf("the leader cannot read the write: %v", err)
	}
	if _, known := s.machine.handlers[c.kind]; !known {
		return nil, errStalled.Withf("the leader does not know the command %q: upgrade it", c.kind)
	}
	if c.term != s.raft.CurrentTerm() {
		return nil, ErrNotLeader
	}
	if err := s.writable(len(raw)); err != nil {
		return nil, fault.From(err).Withf("on the leader, %v", err)
	}
	return nil, s.append(ctx, raw)
}

func notLeader(err error) error {
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return ErrNotLeader
	}
	return err
}
