package api

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

func (s *Server) clusterRoutes() {
	handle(s, Route{
		Pattern: "GET /cluster", Access: Admin, ID: "cluster-status",
		Summary:     "Show the members, their links, and whether they agree",
		Description: "Works without a quorum. `problems` is empty when all is well.",
	}, func(ctx context.Context, caller auth.Caller, in *verifyInput) (cluster.Status, error) {
		if in.Verify.Duration > 0 {
			return s.ops.Cluster.Verify(ctx, caller, in.Verify.Duration)
		}
		return s.ops.Cluster.Status(ctx, caller)
	})
	handle(s, Route{
		Pattern: "GET /cluster/health", Access: Filtered, ID: "cluster-health",
		Summary: "Say whether there is a leader, and whether the members answer and agree",
	}, func(ctx context.Context, caller auth.Caller, in *verifyInput) (cluster.Health, error) {
		return s.ops.Cluster.Health(ctx, caller, in.Verify.Duration)
	})
	handle(s, Route{
		Pattern: "GET /node", Access: Filtered, ID: "describe-node", Summary: "Name the node that answers, its cluster and its time",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) (ops.Node, error) {
		return s.ops.Cluster.Node(ctx, caller)
	})
	handle(s, Route{
		Pattern: "DELETE /cluster/member", Access: Admin, ID: "remove-member",
		Summary:     "Take a node out of the cluster",
		Description: "Refused if the voters that are left would have no quorum.",
	}, func(ctx context.Context, caller auth.Caller, in *nodeInput) (peer.Member, error) {
		return s.ops.Cluster.Remove(ctx, caller, in.Node)
	})
	handle(s, Route{
		Pattern: "POST /cluster/rebalance", Access: Admin, ID: "rebalance",
		Summary:     "Even out the SDK connections",
		Description: "Answers when they are even or no longer move, within two minutes.",
	}, func(ctx context.Context, caller auth.Caller, _ *struct{}) (cluster.Balance, error) {
		return s.ops.Cluster.Rebalance(ctx, caller)
	})
}

type verifyInput struct {
	Verify Duration `query:"verify" doc:"Have every node read its files whole first, and wait up to this long for that: 10m at most."`
}

type nodeInput struct {
	Node string `query:"node" required:"true" doc:"The member's ID or address."`
}
