package cluster

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// Removed is a member that was taken out of the cluster, or would be.
type Removed struct {
	peer.Member
	Plan *plan.Plan `json:"plan,omitempty"`
}

// Remove takes the member with the given ID or address out of the cluster.
func (c *Cluster) Remove(ctx context.Context, node, actor string, review plan.Review) (Removed, error) {
	c.store.Sync(ctx) // Without a leader the removal itself fails.
	member, err := c.find(node)
	if err != nil {
		return Removed{}, err
	}
	votes := c.store.Nodes()
	r := removal{ID: member.ID, Actor: actor, Members: namesAndVotes(votes)}
	item := plan.Item{Action: plan.Delete, Kind: plan.Node, Name: member.Address, Basis: string(r.ID) + r.Members}
	var warnings []message.Message
	if votes[r.ID] {
		left := countVoters(votes) - 1
		item.Attributes = []plan.Change{{Name: "voters", From: strconv.Itoa(left + 1), To: strconv.Itoa(left)}}
		switch left {
		case 1:
			warnings = append(warnings, message.New("cluster.one-voter-left"))
		case 2:
			warnings = append(warnings, message.New("cluster.two-voters-left"))
		}
	}
	if review.DryRun { // These ask the other nodes. For a real removal the leader does.
		warnings = c.foresee(ctx, r.ID, &item, warnings)
	}
	p := plan.New([]plan.Item{item}, warnings...)
	return Removed{member, p}, review.Apply(p, func() error { return c.askLeaderToRemove(ctx, r) })
}

// foresee adds to a member's item and the warnings what its removal would cost now.
// If the leader would refuse it, that is the only warning.
func (c *Cluster) foresee(ctx context.Context, id peer.ID, item *plan.Item, warnings []message.Message) []message.Message {
	if err := c.autopilot.checkQuorumWithout(id); err != nil {
		item.Action = plan.Conflict
		return []message.Message{fault.From(err).Worded()}
	}
	nodes := c.Status(ctx).Nodes
	for _, node := range slices.DeleteFunc(nodes, func(n NodeStatus) bool { return n.ID != id }) {
		if node.Connections > 0 {
			item.Notes = append(item.Notes, message.New("cluster.connections-move", node.Connections))
		}
		if !node.SafeToStop {
			warnings = append(warnings, message.New("cluster.removal-risk", node.Risk))
		}
	}
	item.Notes = append(item.Notes, message.New("cluster.keep-stopped"))
	return warnings
}

// namesAndVotes spells a membership. Maps print in the order of their keys.
func namesAndVotes(votes map[peer.ID]bool) string { return fmt.Sprint(votes) }

func countVoters(votes map[peer.ID]bool) (voters int) {
	for _, votes := range votes {
		if votes {
			voters++
		}
	}
	return voters
}
