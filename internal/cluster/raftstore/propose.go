package raftstore

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	// methodSubmitEntry carries the length of an origin, the origin and a command. The
	// first release knows only methodSubmit, which carries the command.
	methodSubmitEntry = "raft.submit-entry"
	methodSubmit      = "raft.submit"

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
	ErrNotLeader = fault.Define(fault.Unavailable, "not-leader")

	errLost = errors.New("the command did not enter the log")
	errBusy = fault.Define(fault.Throttled, "too-many-writes")
)

// Propose implements durable.Log. A command is applied at most once, however
// often the leader changes under it.
func (s *Store) Propose(ctx context.Context, kind string, payload []byte) ([]byte, error) {
	began := time.Now()
	result, err := s.propose(ctx, kind, payload)
	s.writes.seconds.Observe(time.Since(began).Seconds())
	// A write in doubt counts as failed only when it turns out to be lost.
	if fault.KindOf(err) == fault.Unavailable && !errors.Is(err, durable.ErrInDoubt) && !errors.Is(ctx.Err(), context.Canceled) {
		s.writes.failures.Inc()
	}
	return result, err
}

func (s *Store) propose(ctx context.Context, kind string, payload []byte) ([]byte, error) {
	if _, known := s.machine.handlers[kind]; !known {
		return nil, fault.New(fault.Internal, "store.no-command", kind)
	}
	if len(payload) > maxCommandBytes {
		return nil, fault.New(fault.TooLarge, "store.write-too-large", len(payload), maxCommandBytes)
	}
	if err := s.admits(len(payload), func() []byte { return s.encodeOrigin(ctx) }); err != nil {
		return nil, err
	}
	p, err := s.proposals.add(len(payload), s.encodeOrigin(ctx))
	if err != nil {
		return nil, err
	}
	defer s.proposals.remove(p)

	c := command{id: p.id, time: time.Now(), kind: kind, payload: payload}
	for ctx.Err() == nil {
		changed := s.changed.Next()
		if lead := s.leadership(); lead.leader != "" {
			c.term = lead.term
			result, err := s.attempt(ctx, lead.leader, c, p)
			if errors.Is(err, durable.ErrInDoubt) {
				p.term = c.term
			}
			if !errors.Is(err, errLost) {
				return result, err
			}
		}
		if time.Since(c.time) > electionWait || !s.pause(ctx, changed) {
			break
		}
	}
	return nil, durable.ErrNoQuorum
}

// untilOutcome bounds the wait for a command that a leader may have. A client that hangs
// up does not end it, so that the operation ends, and is counted, as the command did.
func untilOutcome(ctx context.Context, c command) (context.Context, context.CancelFunc) {
	deadline := c.time.Add(commitWait)
	if own, has := ctx.Deadline(); has && own.Before(deadline) {
		deadline = own
	}
	if durable.OriginOf(ctx).Client != "" {
		ctx = context.WithoutCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline)
}

// attempt hands c to the leader and watches this node's own log for it.
func (s *Store) attempt(ctx context.Context, leader peer.ID, c command, p *proposal) ([]byte, error) {
	ctx, cancel := untilOutcome(ctx, c)
	defer cancel()
	submitted := make(chan error, 1)
	if entry := (raft.Log{Data: c.encode(), Extensions: p.origin}); leader == s.ID() {
		s.appendLater(ctx, entry, submitted)
	} else {
		go func() { submitted <- s.submit(leader, entry) }()
	}
	patience := time.NewTimer(electionWait - time.Since(c.time))
	defer patience.Stop()
	for {
		changed := s.changed.Next()
		// Outcomes are settled before the position moves, so look in this order.
		if s.state.position().Term > c.term && len(p.done) == 0 {
			return nil, errLost
		}
		if time.Since(c.time) >= electionWait && s.Leader() == "" && len(p.done)+len(submitted) == 0 {
			return nil, durable.ErrInDoubt
		}
		select {
		case o := <-p.done:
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
			return nil, durable.ErrInDoubt
		case <-s.ctx.Done():
			return nil, durable.ErrInDoubt
		}
	}
}

func (s *Store) submit(leader peer.ID, entry raft.Log) error {
	// The call outlives the write, which may be applied here before the answer
	// arrives. Cancelling it each time would cost a reset stream per write.
	ctx, cancel := context.WithTimeout(s.ctx, commitWait)
	defer cancel()
	request := slices.Concat(encodeNumber(uint64(len(entry.Extensions))), entry.Extensions, entry.Data)
	_, err := s.net.Call(ctx, leader, methodSubmitEntry, request)
	if fault.KindOf(err) == fault.Unsupported {
		_, err = s.net.Call(ctx, leader, methodSubmit, entry.Data)
	}
	return err
}

func (s *Store) serveSubmit(ctx context.Context, _ peer.ID, raw []byte) ([]byte, error) {
	return nil, s.accept(ctx, raft.Log{Data: raw})
}

func (s *Store) serveSubmitEntry(ctx context.Context, _ peer.ID, request []byte) ([]byte, error) {
	if len(request) < 8 || binary.BigEndian.Uint64(request) > uint64(len(request)-8) {
		return nil, errStalled.With("store.unreadable-write", errShortCommand)
	}
	end := 8 + binary.BigEndian.Uint64(request)
	return nil, s.accept(ctx, raft.Log{Extensions: request[8:end], Data: request[end:]})
}

// accept appends another node's command.
func (s *Store) accept(ctx context.Context, entry raft.Log) error {
	c, err := decodeCommand(entry.Data)
	if err != nil {
		return errStalled.With("store.unreadable-write", err)
	}
	if _, known := s.machine.handlers[c.kind]; !known {
		return errStalled.With("store.leader-too-old", c.kind)
	}
	if c.term != s.raft.CurrentTerm() {
		return ErrNotLeader
	}
	if err := s.admits(len(entry.Data), func() []byte { return entry.Extensions }); err != nil {
		return fault.From(err).With("store.on-leader", err)
	}
	return s.append(ctx, entry)
}

func notLeader(err error) error {
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return ErrNotLeader
	}
	return err
}
