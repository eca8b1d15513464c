package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

// Instances may differ for a moment while a change is on its way, so nodes that
// differ are asked again.
const (
	instanceLooks = 3
	lookPause     = 200 * time.Millisecond
)

// Agreement says whether the nodes that answer hold the same data.
type Agreement string

// The degrees of agreement.
const (
	Agree    Agreement = "yes"
	Disagree Agreement = "no"
	// Unsettled means that the data was changing, or that a node lags.
	Unsettled Agreement = "unsettled"
	// Unknown means that too few voters answer to speak for the cluster.
	Unknown Agreement = "unknown"
)

// Role is a member's part in Raft.
type Role string

// The roles.
const (
	Leader   Role = "leader"
	Voter    Role = "voter"
	NonVoter Role = "non-voter"
)

// State is how far a node is in its life.
type State string

// The states.
const (
	Starting State = "starting"
	Serving  State = "ready"
	Stopping State = "stopping"
	Damaged  State = "damaged"
	Down     State = "down"
)

// Status is the whole cluster, as one node finds it.
type Status struct {
	Cluster string `json:"cluster"`
	// Self is the node that was asked.
	Self peer.ID `json:"self"`
	// Leader is an address, or empty if no node leads.
	Leader string       `json:"leader"`
	Term   uint64       `json:"term"`
	Nodes  []NodeStatus `json:"nodes"`
	// Durable and Instances say whether the nodes agree on each kind of data.
	Durable   Agreement `json:"durable" enum:"yes,no,unsettled,unknown"`
	Instances Agreement `json:"instances" enum:"yes,no,unsettled,unknown"`
	// Problems is empty when all is well.
	Problems []message.Message `json:"problems"`
	Sealing  Sealing           `json:"sealing" enum:"sealed,keys-differ,unsealed,local"`
	// Warnings are what an operator should put right, though the cluster works.
	Warnings []message.Message `json:"warnings,omitempty"`
}

// NodeStatus is one member. Little is known of one that is down.
type NodeStatus struct {
	peer.Member
	Role    Role   `json:"role" enum:"leader,voter,non-voter"`
	Joining bool   `json:"joining,omitempty" doc:"It is a non-voter only until it has caught up."`
	State   State  `json:"state" enum:"starting,ready,stopping,damaged,down"`
	Version string `json:"version,omitempty"`
	Applied uint64 `json:"applied"`
	// Lag counts the entries that the node has yet to replicate and apply.
	Lag         uint64 `json:"lag"`
	Connections int    `json:"connections"`
	Links       []Link `json:"links"`
	SafeToStop  bool   `json:"safeToStop"`
	// Risk is what stopping the node now would cost.
	Risk message.Message `json:"risk,omitzero"`
	// LastDamage is the latest damage that the node has found in its files or repaired, since its start.
	LastDamage *raftstore.Incident `json:"lastDamage,omitempty"`
	DataKey    string              `json:"dataKey,omitempty" doc:"The ID of the key that its data is sealed with."`

	// exposed says that other machines can reach the node.
	exposed bool
	// dependable says that the node could help to commit a write right now.
	dependable bool
}

// Status asks every node how it is. It works without a quorum.
func (c *Cluster) Status(ctx context.Context) Status {
	c.store.Sync(ctx)
	c.addresses.refresh()
	members, index := c.net.Members(), c.store.Status().Committed
	slices.SortStableFunc(members, func(a, b peer.Member) int { return cmp.Compare(a.Address, b.Address) })
	replies := c.gatherReports(ctx, members, index)

	status := Status{Cluster: c.store.ClusterID(), Self: c.net.id, Problems: []message.Message{}}
	status.describe(replies, c.store.Nodes(), index)
	status.Durable = durableAgreement(replies)
	status.Instances = instanceAgreement(replies, func() []peer.Reply[report] {
		clock.Sleep(ctx, lookPause)
		return c.gatherReports(ctx, members, 0)
	})
	if isClosed(c.Removed()) {
		status.problem("cluster.left")
	}
	status.judge()
	status.judgeSealing()
	c.comparison.note(status)
	return status
}

func (s *Status) problem(code string, args ...any) {
	s.Problems = append(s.Problems, message.New(code, args...))
}

// describe fills in what the nodes say of themselves.
func (s *Status) describe(replies []peer.Reply[report], votes map[peer.ID]bool, index uint64) {
	var leader peer.ID
	var leaderLog raftstore.Status
	for _, r := range replies {
		if log := r.Answer.Log; r.Err == nil && log.Leader == r.Member.ID && log.Term > s.Term {
			leader, leaderLog, s.Leader, s.Term = r.Member.ID, log, r.Member.Address, log.Term
		}
	}
	for _, r := range replies {
		node := NodeStatus{Member: r.Member, Role: NonVoter, State: stateOf(r), Links: []Link{}}
		if r.Member.ID == leader {
			node.Role = Leader
		} else if votes[r.Member.ID] {
			node.Role = Voter
		}
		if a := r.Answer; r.Err == nil {
			node.Version, node.Connections, node.Links, node.LastDamage = a.Version, a.Connections, a.Links, a.LastDamage
			node.DataKey, node.exposed = a.DataKey, a.Exposed
			node.Joining = node.Role == NonVoter && a.WantsVote
			node.Applied, node.Lag = a.Log.Applied.Index, index-min(index, replicated(r, leaderLog))
			node.dependable = node.State == Serving && node.Lag == 0 && a.Log.Refusal == "" && a.Log.Leader != ""
		}
		s.Nodes = append(s.Nodes, node)
		s.noteTrouble(node, r)
	}
}

// replicated is how far a node has followed the leader. Without a leader it is how far its state has come.
func replicated(r peer.Reply[report], leader raftstore.Status) uint64 {
	switch log := r.Answer.Log; {
	case leader.Leader == "":
		return log.Applied.Index
	case log.Replicated != nil:
		return *log.Replicated
	case leader.Replicated != nil && leader.Leader != r.Member.ID && !slices.Contains(leader.Followers, r.Member.ID):
		return 0
	default:
		return log.Applied.Index
	}
}

func stateOf(r peer.Reply[report]) State {
	switch {
	case r.Err != nil:
		return Down
	case r.Answer.Damaged:
		return Damaged
	case r.Answer.Stopping:
		return Stopping
	case r.Answer.Ready:
		return Serving
	default:
		return Starting
	}
}

func (s *Status) noteTrouble(node NodeStatus, r peer.Reply[report]) {
	switch {
	case r.Err != nil:
		s.problem("cluster.no-answer", node.Address, fault.From(r.Err))
	case r.Answer.Unready.Text != "":
		s.problem("cluster.not-ready", node.Address, r.Answer.Unready)
	case node.State == Starting:
		s.problem("cluster.starting", node.Address)
	case node.State == Stopping:
		s.problem("cluster.stopping", node.Address)
	case node.State == Damaged:
		s.problem("cluster.damaged", node.Address)
	}
	if node.Lag > 0 {
		s.problem("cluster.lagging", node.Address, node.Lag)
	}
	if refusal := r.Answer.Log.Refusal; refusal != "" && !r.Answer.Damaged {
		s.problem("cluster.refuses-writes", node.Address, withCode(refusal, r.Answer.Log.RefusalReason))
	}
	if foreign := r.Answer.Foreign; len(foreign) > 0 {
		s.problem("cluster.foreign-peers", node.Address, strings.Join(foreign, ", "))
	}
}

// judge draws the conclusions that need all nodes.
func (s *Status) judge() {
	if s.Leader == "" {
		s.problem("cluster.no-leader")
	}
	for i, node := range s.Nodes {
		for _, link := range node.Links {
			if !link.Up && s.answers(link.To.ID) {
				s.problem("cluster.link-broken", node.Address, link.To.Address, link.Failure())
			}
			if ahead := time.Duration(link.ClockAheadMs) * time.Millisecond; ahead > MaxClockSkew {
				s.problem("cluster.clock-ahead", link.To.Address, ahead.Round(time.Second), node.Address)
			}
		}
		s.Nodes[i].Risk = s.riskOfStopping(node)
		s.Nodes[i].SafeToStop = s.Nodes[i].Risk.IsZero()
	}
	if s.Durable == Disagree {
		s.problem("cluster.data-differs")
	} else if !s.quorumAnswers() {
		s.Durable = Unknown
	}
	if s.Instances == Disagree {
		s.problem("cluster.instances-differ")
	} else if !s.quorumAnswers() {
		s.Instances = Unknown
	}
}

func (s *Status) quorumAnswers() bool {
	voters := slices.DeleteFunc(slices.Clone(s.Nodes), func(n NodeStatus) bool { return n.Role == NonVoter })
	needed := quorum(len(voters))
	return len(slices.DeleteFunc(voters, func(n NodeStatus) bool { return n.State == Down })) >= needed
}

func (s *Status) answers(id peer.ID) bool {
	return slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return n.ID == id && n.State != Down })
}

func (s *Status) riskOfStopping(node NodeStatus) (risk message.Message) {
	rest := slices.DeleteFunc(slices.Clone(s.Nodes), func(n NodeStatus) bool { return n.ID == node.ID })
	if !slices.ContainsFunc(rest, func(n NodeStatus) bool { return n.State == Serving }) {
		return message.New("cluster.last-node")
	}
	if node.Role == NonVoter {
		return risk
	}
	voters := slices.DeleteFunc(rest, func(n NodeStatus) bool { return n.Role == NonVoter })
	needed := quorum(len(voters) + 1)
	if left := largestFollowing(voters); left < needed {
		return message.New("cluster.quorum-at-risk", needed, left)
	}
	return risk
}

// largestFollowing is the most dependable voters that one of them could lead.
func largestFollowing(voters []NodeStatus) (most int) {
	for _, candidate := range voters {
		following := 0
		for _, voter := range voters {
			if candidate.dependable && voter.dependable && candidate.reaches(voter) && voter.reaches(candidate) {
				following++
			}
		}
		most = max(most, following)
	}
	return most
}

func (n NodeStatus) reaches(other NodeStatus) bool {
	return n.ID == other.ID || slices.ContainsFunc(n.Links, func(l Link) bool { return l.To.ID == other.ID && l.Up })
}

func durableAgreement(replies []peer.Reply[report]) Agreement {
	agreement, digests := Agree, map[uint64]bool{}
	for _, r := range replies {
		if r.Answer.Durable != nil {
			digests[*r.Answer.Durable] = true
		} else if r.Err == nil {
			agreement = Unsettled
		}
	}
	if len(digests) > 1 {
		return Disagree
	}
	return agreement
}

// instanceAgreement finds a disagreement only if it stands still.
func instanceAgreement(replies []peer.Reply[report], lookAgain func() []peer.Reply[report]) Agreement {
	verdict, first := Disagree, instanceDigests(replies)
	for look, digests := 1, first; ; look++ {
		if len(slices.Compact(slices.Clone(digests))) <= 1 {
			return Agree
		}
		if !slices.Equal(digests, first) {
			verdict = Unsettled
		}
		if look == instanceLooks {
			return verdict
		}
		digests = instanceDigests(lookAgain())
	}
}

func instanceDigests(replies []peer.Reply[report]) (digests []uint64) {
	for _, r := range replies {
		if stateOf(r) == Serving {
			digests = append(digests, r.Answer.Instances)
		}
	}
	return digests
}
