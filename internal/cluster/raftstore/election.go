package raftstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// Raft has one set of timers both for missing a dead leader and for putting up
// with a slow one. Short ones make a busy cluster elect leaders without end, so
// they are long, and a voter that misses the leader early finds out by a poll
// whether it is dead. The poll only decides when to stand: safety is Raft's.
const (
	methodPoll = "raft.poll"

	raftTimeout = 2 * time.Second
	// suspectAfter is above the longest gap between heartbeats, raftTimeout/5.
	suspectAfter = 600 * time.Millisecond
	watchPeriod  = 100 * time.Millisecond
	// A poll that has a majority waits for the rest, the leader among them, for
	// leastPollWait, or for slowFactor times as long as the majority took.
	leastPollWait = 300 * time.Millisecond
	slowFactor    = 10
)

// ballot is a voter's answer to a poll.
type ballot struct {
	Voter peer.ID `json:"voter"`
	// Led says that the voter leads, or has just heard from a leader, given its
	// vote or stood itself.
	Led bool `json:"led"`
	// CanStand is false while Raft's own campaign is under way there.
	CanStand  bool   `json:"canStand"`
	LastTerm  uint64 `json:"lastTerm"`
	LastIndex uint64 `json:"lastIndex"`
}

// wins reports whether own would be elected, and is the one of the answering
// voters that should stand. All pick the same, so votes are not split.
func wins(own ballot, others []ballot, voters int) bool {
	votes := 1
	for _, other := range others {
		order := cmp.Or(cmp.Compare(other.LastTerm, own.LastTerm), cmp.Compare(other.LastIndex, own.LastIndex))
		if other.Led || (other.CanStand && cmp.Or(order, cmp.Compare(own.Voter, other.Voter)) > 0) {
			return false
		}
		if order <= 0 {
			votes++
		}
	}
	return votes > voters/2
}

// ballot reports the last log entry as far as it can be read. A mistake costs
// an election at worst.
func (s *Store) ballot() ballot {
	role, voters := s.raft.State(), s.Voters()
	own := ballot{
		Voter: s.ID(), LastIndex: s.raft.LastIndex(), LastTerm: s.state.position().Term,
		Led:      role == raft.Leader || recent(s.raft.LastContact()) || recent(*s.stood.Load()),
		CanStand: role == raft.Follower && slices.Contains(voters, s.ID()) && s.Damage() == nil,
	}
	if own.Led {
		return own
	}
	var last raft.Log
	if err := s.log.GetLog(own.LastIndex, &last); err == nil {
		own.LastTerm = last.Term
	} else if end, err := s.log.end(); err == nil && end < own.LastIndex {
		own.LastIndex, own.CanStand = end, false // Raft would stand on a tail that a snapshot has dropped, and lose.
	}
	return own
}

func recent(t time.Time) bool { return time.Since(t) < suspectAfter }

// watchLeader starts an election as soon as one is needed and can be won.
func (s *Store) watchLeader() {
	for {
		if s.shouldStand() {
			s.stood.Store(new(time.Now()))
			// This is how a leader that hands over tells its successor to stand.
			_, _ = s.transport.deliver(s.ctx, raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}})
		}
		select {
		case <-time.After(watchPeriod):
		case <-s.founded:
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *Store) shouldStand() bool {
	if own := s.ballot(); own.Led || !own.CanStand {
		return false
	}
	term, voters := s.raft.CurrentTerm(), s.Voters()
	others := s.poll(voters)
	own := s.ballot()
	return !own.Led && own.CanStand && term == s.raft.CurrentTerm() && wins(own, others, len(voters))
}

// poll returns the ballots of the other voters that answer.
func (s *Store) poll(voters []peer.ID) (ballots []ballot) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(s.ctx, raftTimeout)
	defer cancel()
	replies := make(chan peer.Reply[ballot], len(voters))
	others := slices.DeleteFunc(slices.Clone(voters), func(id peer.ID) bool { return id == s.ID() })
	for _, id := range others {
		go func() {
			answer, err := s.polls.Call(ctx, id, struct{}{})
			replies <- peer.Reply[ballot]{Answer: answer, Err: err}
		}()
	}
	var enough <-chan time.Time
	for range others {
		select {
		case reply := <-replies:
			if reply.Err == nil {
				ballots = append(ballots, reply.Answer)
			}
		case <-enough:
			return ballots
		case <-ctx.Done():
			return nil
		}
		if enough == nil && len(ballots) == len(voters)/2 {
			enough = time.After(max(leastPollWait, slowFactor*time.Since(began)))
		}
	}
	return ballots
}
