package raftstore

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	methodReadIndex = "raft.read-index"
	methodTerm      = "raft.term"

	// touchTimeout is how long a node goes without the leader's answer before it
	// counts as out of touch.
	touchTimeout = 500 * time.Millisecond
	// applyTimeout is how long a read then waits for the entries themselves.
	applyTimeout = 2 * time.Second
)

// readRounds lets concurrent reads share one question to the leader. A read
// joins the round that has not begun yet, since an answer that is already on
// its way may be older than the read.
type readRounds struct {
	wake       wake.Signal
	unverified atomic.Uint64 // Counts the calls of Sync that returned false.

	mu   sync.Mutex
	next *readRound
	// failed is the leadership under which the last round failed, or nil.
	failed *leadership
}

type readRound struct {
	done chan struct{}
	ok   bool
}

// Sync implements durable.Log.
func (s *Store) Sync(ctx context.Context) bool {
	inTouch := s.Damage() == nil && (s.alone() || s.awaitRound(ctx))
	if !inTouch {
		s.reads.unverified.Add(1)
	}
	return inTouch
}

func (s *Store) awaitRound(ctx context.Context) bool {
	round := s.reads.join(s.leadership())
	if round == nil {
		return false
	}
	select {
	case <-round.done:
		return round.ok
	case <-ctx.Done():
	case <-s.ctx.Done():
	}
	return false
}

// alone reports whether no other node can have acknowledged anything.
func (s *Store) alone() bool {
	_, leads := s.openTerm()
	return leads && len(s.servers()) == 1
}

// Committed returns how much is committed, if this node leads and knows.
func (s *Store) Committed() (index uint64, leads bool) {
	_, leads = s.openTerm()
	return s.raft.CommitIndex(), leads
}

// openTerm returns the current term, and whether this node leads it and has
// applied everything from before it.
func (s *Store) openTerm() (term uint64, leads bool) {
	term = s.raft.CurrentTerm()
	return term, s.Leading() && s.state.position().Term == term
}

// join returns nil if the node is out of touch and has no new leader to try.
func (r *readRounds) join(now leadership) *readRound {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hopeless(now) {
		return nil
	}
	if r.next == nil {
		r.next = &readRound{done: make(chan struct{})}
		r.wake.Send()
	}
	return r.next
}

func (r *readRounds) hopeless(now leadership) bool {
	return r.failed != nil && (now.leader == "" || now == *r.failed)
}

func (r *readRounds) take() *readRound {
	r.mu.Lock()
	defer r.mu.Unlock()
	round := r.next
	r.next = nil
	return round
}

// finish ends a round, and with a failed one the next too if it would fail alike.
func (r *readRounds) finish(round *readRound, ok bool, began, now leadership) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed = nil
	if !ok {
		r.failed = &began
	}
	if round != nil {
		round.ok = ok
		close(round.done)
	}
	if r.next != nil && r.hopeless(now) {
		close(r.next.done)
		r.next = nil
	}
}

// runReadRounds asks when a read waits, and keeps asking while out of touch.
func (s *Store) runReadRounds() {
	var again <-chan time.Time
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.reads.wake:
		case <-again:
		}
		round, began := s.reads.take(), s.leadership()
		ok := s.catchUp()
		s.reads.finish(round, ok, began, s.leadership())
		again = nil
		if !ok {
			again = time.After(retryPause)
		}
	}
}

func (s *Store) catchUp() bool {
	index, ok := s.readIndex()
	return ok && s.waitUntil(s.ctx, applyTimeout, func(context.Context) bool { return s.state.position().Index >= index })
}

// AwaitIndex reports whether this node has replicated and applied index within the timeout.
func (s *Store) AwaitIndex(ctx context.Context, index uint64, timeout time.Duration) bool {
	return s.waitUntil(ctx, timeout, func(context.Context) bool { return s.Replicated() >= index })
}

func (s *Store) waitUntil(ctx context.Context, timeout time.Duration, reached func(context.Context) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		changed := s.changed.Next()
		if reached(ctx) {
			return true
		}
		if !s.pause(ctx, changed) {
			return false
		}
	}
}

// readIndex learns from a verified leader how much has been committed.
func (s *Store) readIndex() (index uint64, ok bool) {
	ok = s.waitUntil(s.ctx, touchTimeout, func(ctx context.Context) bool {
		lead := s.leadership()
		if lead.leader == "" {
			return false
		}
		var err error
		index, err = s.askNumber(ctx, lead.leader, methodReadIndex, encodeNumber(lead.term))
		return err == nil
	})
	return index, ok
}

// serveReadIndex answers once a majority of the voters is known to have been
// in this term after the read began. The asker is one witness, so among three
// nodes a follower's read takes a single round trip.
//
// Raft's VerifyLeader would not do: it counts non-voters, and heartbeats that
// were sent before the question.
func (s *Store) serveReadIndex(ctx context.Context, from peer.ID, request []byte) ([]byte, error) {
	askerTerm, err := decodeNumber(request)
	if err != nil {
		return nil, err
	}
	term, leads := s.openTerm()
	index := s.raft.CommitIndex()
	if !leads || askerTerm > term || !s.stillLeads(ctx, term, from) {
		return nil, ErrNotLeader
	}
	return encodeNumber(index), nil
}

func (s *Store) stillLeads(ctx context.Context, term uint64, witness peer.ID) bool {
	voters := s.Voters()
	others := slices.DeleteFunc(slices.Clone(voters), func(id peer.ID) bool { return id == witness || id == s.ID() })
	missing := len(voters)/2 + 1 - (len(voters) - len(others))
	if missing <= 0 {
		return true
	}
	answers := make(chan bool, len(others))
	for _, id := range others {
		go func() {
			ctx, cancel := context.WithTimeout(s.ctx, touchTimeout)
			defer cancel()
			theirs, err := s.askNumber(ctx, id, methodTerm, nil)
			answers <- err == nil && theirs <= term
		}()
	}
	for range others {
		select {
		case agrees := <-answers:
			if agrees {
				missing--
			}
		case <-ctx.Done():
			return false
		}
		if missing == 0 {
			return true
		}
	}
	return false
}

func (s *Store) serveTerm(context.Context, peer.ID, []byte) ([]byte, error) {
	return encodeNumber(s.raft.CurrentTerm()), nil
}

func (s *Store) askNumber(ctx context.Context, to peer.ID, method string, request []byte) (uint64, error) {
	reply, err := s.net.Call(ctx, to, method, request)
	if err != nil {
		return 0, err
	}
	return decodeNumber(reply)
}

func encodeNumber(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func decodeNumber(raw []byte) (uint64, error) {
	if len(raw) != 8 {
		return 0, errors.New("expected a number of eight bytes")
	}
	return binary.BigEndian.Uint64(raw), nil
}
