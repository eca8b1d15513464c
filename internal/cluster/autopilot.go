package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/parallel"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

const (
	maxMembers = 64
	// changeTimeout bounds one change of membership, an election included.
	changeTimeout = 8 * time.Second
)

// joinRequest is a node's request for a place in the cluster.
type joinRequest struct {
	entry
	NonVoter bool `json:"nonVoter,omitempty"`
	// MayJoin is false for a node that would be undoing its removal.
	MayJoin bool `json:"mayJoin,omitempty"`
	// New is true for a node that started with an empty directory.
	New      bool `json:"new,omitempty"`
	CaughtUp bool `json:"caughtUp,omitempty"`
}

// joinAnswer is the leader's answer to a joinRequest.
type joinAnswer struct {
	Member bool `json:"member"`
	// Index is the entry that the member has to reach to have caught up.
	Index   uint64            `json:"index"`
	Lineage raftstore.Lineage `json:"lineage,omitzero"`
}

type removal struct {
	ID    peer.ID `json:"id"`
	Actor string  `json:"actor,omitempty"`
	// Members is the membership that the plan rests on. A node of the first release sends none.
	Members string `json:"members,omitempty"`
}

// autopilot makes the changes of membership while this node leads.
type autopilot struct {
	*Cluster
	joins    peer.Method[joinRequest, joinAnswer]
	removals peer.Method[removal, struct{}]
	mu       sync.Mutex // One change at a time, each judged on the last one's result.
}

func newAutopilot(c *Cluster) *autopilot {
	s := &autopilot{Cluster: c}
	s.joins = peer.NewMethod(c.net, "cluster.claim", s.serveJoin)
	s.removals = peer.NewMethod(c.net, "cluster.remove", s.serveRemoval)
	return s
}

func (s *autopilot) serveJoin(ctx context.Context, from peer.ID, c joinRequest) (joinAnswer, error) {
	if leader := s.store.Leader(); leader != "" && leader != s.net.id && from == c.ID {
		return s.joins.Call(ctx, leader, c)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, leads := s.store.Committed(); !leads {
		return joinAnswer{}, errNoLeader
	}
	if _, member := s.store.Nodes()[c.ID]; !member {
		if !c.MayJoin {
			if !s.store.Sync(ctx) { // A deposed leader's list may be out of date.
				return joinAnswer{}, errNoLeader
			}
			return joinAnswer{}, nil
		}
		if err := s.admit(ctx, c); err != nil {
			return joinAnswer{}, err
		}
	}
	var err error
	if c.CaughtUp {
		err = s.settle(ctx, c)
	}
	index, _ := s.store.Committed()
	return joinAnswer{Member: true, Index: index, Lineage: s.succession.own()}, err
}

// admit adds a node without a vote. A wiped node has a new ID, so it cannot
// vote on the strength of entries that it has lost.
func (s *autopilot) admit(ctx context.Context, c joinRequest) error {
	if len(s.store.Nodes()) >= maxMembers {
		return fault.New(fault.TooLarge, "cluster.full", maxMembers)
	}
	s.net.learn(c.ID, fromItself, c.Location)
	joiner, err := s.links.ping(ctx, c.ID)
	if err != nil {
		return fault.New(fault.Unavailable, "cluster.unreachable-joiner", c.PeerAddress, err)
	}
	if err := s.log.canAudit(joiner); err != nil {
		return err
	}
	if err := s.store.SetVote(durable.Because(ctx, "joined", message.NewDetail("cluster.joined", s.describe(c.ID))), c.ID, false); err != nil {
		return err
	}
	return s.addresses.save(ctx, &c.entry)
}

// settle gives a member that has caught up its address and its role.
func (s *autopilot) settle(ctx context.Context, c joinRequest) error {
	if err := s.relocate(ctx, c.entry); err != nil {
		return err
	}
	if c.New {
		for _, id := range s.predecessors(ctx, c) {
			if err := s.remove(durable.Because(ctx, "replaced", message.NewDetail("cluster.replaced", s.describe(id), s.describe(c.ID))), id); err != nil {
				return err
			}
		}
	}
	votes := s.store.Nodes()[c.ID]
	indispensable := votes && c.NonVoter && s.checkQuorumWithout(c.ID) != nil
	if votes != c.NonVoter || indispensable {
		return nil
	}
	if votes {
		return s.store.SetVote(durable.Because(ctx, "demoted", message.NewDetail("cluster.demoted", s.describe(c.ID))), c.ID, false)
	}
	return s.store.SetVote(durable.Because(ctx, "promoted", message.NewDetail("cluster.promoted", s.describe(c.ID))), c.ID, true)
}

func (s *autopilot) relocate(ctx context.Context, e entry) error {
	old, err := entries.Read(s.store, string(e.ID))
	if err != nil || old.Location == e.Location {
		return err
	}
	return s.addresses.save(ctx, &e)
}

// predecessors lists the members that do not answer and in whose place a new node stands.
func (s *autopilot) predecessors(ctx context.Context, c joinRequest) (found []peer.ID) {
	others := slices.DeleteFunc(slices.Collect(maps.Keys(s.store.Nodes())), func(id peer.ID) bool { return id == c.ID || id == s.net.id })
	replaced := parallel.Map(others, func(id peer.ID) bool {
		_, err := s.links.ping(ctx, id)
		return err != nil && s.standsAt(ctx, c, s.net.locations(id))
	})
	for i, id := range others {
		if replaced[i] {
			found = append(found, id)
		}
	}
	return found
}

// standsAt asks the first of the locations too, since one place has many names.
func (s *autopilot) standsAt(ctx context.Context, c joinRequest, locations []Location) bool {
	if len(locations) == 0 || slices.Contains(locations, c.Location) {
		return len(locations) > 0
	}
	answer, err := s.seeds.greetAt(ctx, locations[0].PeerAddress)
	return err == nil && answer.ID == c.ID
}

func (s *autopilot) remove(ctx context.Context, id peer.ID) error {
	if err := s.store.Remove(ctx, id); err != nil {
		return err
	}
	_ = s.addresses.save(ctx, nil) // The node is out. If this fails, the next change drops its address.
	return nil
}

func (s *autopilot) serveRemoval(ctx context.Context, _ peer.ID, r removal) (struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.store.Leading() {
		return struct{}{}, raftstore.ErrNotLeader
	}
	if _, member := s.store.Nodes()[r.ID]; !member {
		return struct{}{}, nil // An earlier attempt got through.
	}
	if r.Members != "" && r.Members != namesAndVotes(s.store.Nodes()) {
		return struct{}{}, plan.ErrStale
	}
	if err := s.checkQuorumWithout(r.ID); err != nil {
		return struct{}{}, err
	}
	if r.ID == s.net.id {
		return struct{}{}, errors.Join(raftstore.ErrNotLeader, s.handOver(ctx, message.New("cluster.leader-removed")))
	}
	ctx = durable.Because(durable.By(ctx, r.Actor, ""), "removed", message.NewDetail("cluster.member-removed", s.describe(r.ID)))
	return struct{}{}, s.remove(ctx, r.ID)
}

// checkQuorumWithout says why the voters but id would be short of a quorum.
func (s *autopilot) checkQuorumWithout(id peer.ID) error {
	voters := slices.DeleteFunc(s.store.Voters(), func(voter peer.ID) bool { return voter == id })
	if len(voters) == 0 {
		return fault.New(fault.Conflict, "cluster.only-voter", s.net.name(id))
	}
	up := 0
	for _, voter := range voters {
		if _, err := s.links.ping(s.ctx, voter); err == nil {
			up++
		}
	}
	if up < quorum(len(voters)) {
		return fault.New(fault.Conflict, "cluster.would-lose-quorum",
			s.net.name(id), up, len(voters))
	}
	return nil
}

func quorum(voters int) int { return voters/2 + 1 }

// handOver passes the leadership to a voter that is fit for it.
func (s *autopilot) handOver(ctx context.Context, why message.Message) error {
	err := errors.New("no other voter is fit to lead")
	for _, id := range s.store.Voters() {
		if id == s.net.id || s.links.failure(id) != nil {
			continue
		}
		if p, pingErr := s.links.ping(ctx, id); pingErr != nil || !p.fitToLead() {
			continue
		}
		err = s.store.HandOver(ctx, id)
		if !s.store.Leading() {
			s.record("handed-over", "", message.New("cluster.handed-over", why, s.describe(id)))
			return nil
		}
	}
	return err
}

// run notes elections, and steps aside when this node cannot take writes.
func (s *autopilot) run() {
	var noted uint64
	clock.Every(s.ctx, pingPeriod, func() {
		status := s.store.Status()
		if status.Leader != s.net.id || len(s.store.Voters()) == 1 {
			return
		}
		if status.Term != noted {
			noted = status.Term
			s.record("elected", "", message.New("cluster.elected", s.describe(s.net.id), status.Term))
		}
		if status.Refusal != "" {
			_ = s.handOver(s.ctx, message.New("cluster.leader-cannot-write", status.RefusalReason)) // It is tried again shortly.
		}
	})
}

func (c *Cluster) askLeaderToRemove(ctx context.Context, r removal) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	failure := durable.ErrNoQuorum.With("cluster.remove-needs-quorum")
	for {
		if leader := c.store.Leader(); leader != "" {
			_, err := c.autopilot.removals.Call(ctx, leader, r)
			switch {
			case errors.Is(err, raftstore.ErrNotLeader), errors.Is(err, peer.ErrNotSent):
			case errors.Is(err, durable.ErrInDoubt), errors.Is(err, peer.ErrUnreachable):
				failure = durable.ErrInDoubt
			default:
				return err
			}
		}
		if !clock.Sleep(ctx, pollPeriod) {
			return failure
		}
	}
}

func (c *Cluster) find(node string) (peer.Member, error) {
	if node == "" {
		return peer.Member{}, fault.New(fault.Invalid, "cluster.name-a-node")
	}
	c.addresses.refresh()
	matches := slices.DeleteFunc(c.net.Members(), func(m peer.Member) bool { return string(m.ID) != node && m.Address != node })
	switch len(matches) {
	case 0:
		return peer.Member{}, fault.New(fault.NotFound, "cluster.no-member", node)
	case 1:
		return matches[0], nil
	default:
		return peer.Member{}, fault.New(fault.Conflict, "cluster.ambiguous-address", len(matches), node)
	}
}
