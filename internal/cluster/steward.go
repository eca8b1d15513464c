package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	maxMembers = 64
	// changeTimeout bounds one change of membership, an election included.
	changeTimeout = 8 * time.Second
)

// claim is a node's request for a place in the cluster.
type claim struct {
	entry
	NonVoter bool `json:"nonVoter,omitempty"`
	// MayJoin is false for a node that would be undoing its removal.
	MayJoin bool `json:"mayJoin,omitempty"`
	// New is true for a node that started with an empty directory.
	New      bool `json:"new,omitempty"`
	CaughtUp bool `json:"caughtUp,omitempty"`
}

type grant struct {
	Member bool `json:"member"`
	// Index is the entry that the member has to reach to have caught up.
	Index   uint64            `json:"index"`
	Lineage raftstore.Lineage `json:"lineage,omitzero"`
}

type removal struct {
	ID    peer.ID `json:"id"`
	Actor string  `json:"actor,omitempty"`
}

// steward makes the changes of membership while this node leads.
type steward struct {
	*Cluster
	claims   peer.Method[claim, grant]
	removals peer.Method[removal, struct{}]
	mu       sync.Mutex // One change at a time, each judged on the last one's result.
}

func newSteward(c *Cluster) *steward {
	s := &steward{Cluster: c}
	s.claims = peer.NewMethod(c.net, "cluster.claim", s.serveClaim)
	s.removals = peer.NewMethod(c.net, "cluster.remove", s.serveRemoval)
	return s
}

func (s *steward) serveClaim(ctx context.Context, from peer.ID, c claim) (grant, error) {
	if leader := s.store.Leader(); leader != "" && leader != s.net.id && from == c.ID {
		return s.claims.Call(ctx, leader, c)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, leads := s.store.Committed(); !leads {
		return grant{}, errNoLeader
	}
	if _, member := s.store.Nodes()[c.ID]; !member {
		if !c.MayJoin {
			if !s.store.Sync(ctx) { // A deposed leader's list may be out of date.
				return grant{}, errNoLeader
			}
			return grant{}, nil
		}
		if err := s.admit(ctx, c); err != nil {
			return grant{}, err
		}
	}
	var err error
	if c.CaughtUp {
		err = s.settle(ctx, c)
	}
	index, _ := s.store.Committed()
	return grant{Member: true, Index: index, Lineage: s.succession.own()}, err
}

// admit adds a node without a vote. A wiped node has a new ID, so it cannot
// vote on the strength of entries that it has lost.
func (s *steward) admit(ctx context.Context, c claim) error {
	if len(s.store.Nodes()) >= maxMembers {
		return fault.Errorf(fault.TooLarge, "the cluster has %d nodes already", maxMembers)
	}
	s.net.learn(c.ID, fromItself, c.Location)
	if _, err := s.links.ping(ctx, c.ID); err != nil {
		return fault.Errorf(fault.Unavailable, "the leader cannot reach this node at %s (%v): see --advertise", c.PeerAddress, err)
	}
	if err := s.store.SetVote(durable.Because(ctx, "joined", message.Detail{Text: s.describe(c.ID) + " joined, without a vote"}), c.ID, false); err != nil {
		return err
	}
	return s.roster.save(ctx, &c.entry)
}

// settle gives a member that has caught up its address and its role.
func (s *steward) settle(ctx context.Context, c claim) error {
	if err := s.relocate(ctx, c.entry); err != nil {
		return err
	}
	if c.New {
		for _, id := range s.predecessors(ctx, c) {
			if err := s.expel(ctx, id, "replaced", "was replaced by "+s.describe(c.ID)); err != nil {
				return err
			}
		}
	}
	votes := s.store.Nodes()[c.ID]
	indispensable := votes && c.NonVoter && s.survivesWithout(c.ID) != nil
	if votes != c.NonVoter || indispensable {
		return nil
	}
	if votes {
		return s.store.SetVote(durable.Because(ctx, "demoted", message.Detail{Text: s.describe(c.ID) + " no longer votes"}), c.ID, false)
	}
	return s.store.SetVote(durable.Because(ctx, "promoted", message.Detail{Text: s.describe(c.ID) + " has caught up and votes"}), c.ID, true)
}

func (s *steward) relocate(ctx context.Context, e entry) error {
	old, err := s.roster.stored(e.ID)
	if err != nil || old == e.Location {
		return err
	}
	return s.roster.save(ctx, &e)
}

// predecessors lists the silent members in whose place a new node stands.
func (s *steward) predecessors(ctx context.Context, c claim) []peer.ID {
	var mu sync.Mutex
	var found []peer.ID
	var wg sync.WaitGroup
	for id := range s.store.Nodes() {
		if id == c.ID || id == s.net.id {
			continue
		}
		wg.Go(func() {
			if _, err := s.links.ping(ctx, id); err != nil && s.standsAt(ctx, c, s.net.locations(id)) {
				mu.Lock()
				defer mu.Unlock()
				found = append(found, id)
			}
		})
	}
	wg.Wait()
	return found
}

// standsAt asks the first of the locations too, since one place has many names.
func (s *steward) standsAt(ctx context.Context, c claim, locations []Location) bool {
	if len(locations) == 0 || slices.Contains(locations, c.Location) {
		return len(locations) > 0
	}
	client := s.seeds.stranger(locations[0].PeerAddress)
	defer client.Close()
	answer, err := s.seeds.greet(ctx, client, nil)
	return err == nil && answer.ID == c.ID
}

func (s *steward) expel(ctx context.Context, id peer.ID, cause, what string) error {
	if err := s.store.Remove(durable.Because(ctx, cause, message.Detail{Text: s.describe(id) + " " + what}), id); err != nil {
		return err
	}
	_ = s.roster.save(ctx, nil) // The node is out. If this fails, the next change drops its address.
	return nil
}

func (s *steward) serveRemoval(ctx context.Context, _ peer.ID, r removal) (struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.store.Leading() {
		return struct{}{}, raftstore.ErrNotLeader
	}
	if _, member := s.store.Nodes()[r.ID]; !member {
		return struct{}{}, nil // An earlier attempt got through.
	}
	if err := s.survivesWithout(r.ID); err != nil {
		return struct{}{}, err
	}
	if r.ID == s.net.id {
		return struct{}{}, errors.Join(raftstore.ErrNotLeader, s.handOver(ctx, "the leader is being removed"))
	}
	return struct{}{}, s.expel(durable.By(ctx, r.Actor, ""), r.ID, "removed", "was removed")
}

// survivesWithout says why the voters but id would be short of a quorum.
func (s *steward) survivesWithout(id peer.ID) error {
	voters := slices.DeleteFunc(s.store.Voters(), func(voter peer.ID) bool { return voter == id })
	if len(voters) == 0 {
		return fault.Errorf(fault.Conflict, "%s is the only voter", s.net.name(id))
	}
	up := 0
	for _, voter := range voters {
		if _, err := s.links.ping(s.ctx, voter); err == nil {
			up++
		}
	}
	if up < quorum(len(voters)) {
		return fault.Errorf(fault.Conflict, "without %s only %d of %d voters would be up, which is no quorum: remove those that are down first",
			s.net.name(id), up, len(voters))
	}
	return nil
}

func quorum(voters int) int { return voters/2 + 1 }

// handOver passes the leadership to a voter that is fit for it.
func (s *steward) handOver(ctx context.Context, why string) error {
	err := errors.New("no other voter is fit to lead")
	for _, id := range s.store.Voters() {
		if id == s.net.id || s.links.failure(id) != nil {
			continue
		}
		if p, pingErr := s.links.ping(ctx, id); pingErr != nil || !p.fitToLead() {
			continue
		}
		if err = s.store.HandOver(ctx, id); !s.store.Leading() {
			s.record(timeline.Membership, "handed-over", "", why+", and handed over to "+s.describe(id))
			return nil
		}
	}
	return err
}

// run notes elections, and steps aside when this node cannot take writes.
func (s *steward) run() {
	var noted uint64
	clock.Every(s.ctx, pingPeriod, func() {
		status := s.store.Status()
		if status.Leader != s.net.id || len(s.store.Voters()) == 1 {
			return
		}
		if status.Term != noted {
			noted = status.Term
			s.record(timeline.Membership, "elected", "", fmt.Sprintf("%s leads in term %d", s.describe(s.net.id), status.Term))
		}
		if status.Refusal != "" {
			_ = s.handOver(s.ctx, "the leader cannot write ("+status.Refusal+")") // It is tried again shortly.
		}
	})
}

func (s *steward) describe(id peer.ID) string {
	return fmt.Sprintf("%s (node %s)", s.net.name(id), id)
}

// Remove takes the member with the given ID or address out of the cluster.
func (c *Cluster) Remove(ctx context.Context, node, actor string) (peer.Member, error) {
	c.store.Sync(ctx) // Without a leader the removal itself fails, below.
	member, err := c.find(node)
	if err != nil {
		return peer.Member{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	failure := durable.ErrNoQuorum.Withf("a node cannot be removed without a quorum; if that is lost for good, see rollcall cluster recover")
	for {
		if leader := c.store.Leader(); leader != "" {
			switch _, err := c.steward.removals.Call(ctx, leader, removal{ID: member.ID, Actor: actor}); {
			case errors.Is(err, raftstore.ErrNotLeader), errors.Is(err, peer.ErrNotSent):
			case errors.Is(err, durable.ErrInDoubt), errors.Is(err, peer.ErrUnreachable):
				failure = durable.ErrInDoubt
			default:
				return member, err
			}
		}
		if !clock.Sleep(ctx, eagerClaim) {
			return member, failure
		}
	}
}

func (c *Cluster) find(node string) (peer.Member, error) {
	if node == "" {
		return peer.Member{}, fault.Errorf(fault.Invalid, "name a node by its ID or address")
	}
	c.roster.refresh()
	matches := slices.DeleteFunc(c.net.Members(), func(m peer.Member) bool { return string(m.ID) != node && m.Address != node })
	switch len(matches) {
	case 0:
		return peer.Member{}, fault.Errorf(fault.NotFound, "no member has the ID or address %q", node)
	case 1:
		return matches[0], nil
	default:
		return peer.Member{}, fault.Errorf(fault.Conflict, "%d members have the address %q: name one by its ID", len(matches), node)
	}
}
