package ops

import (
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/plan"
)

// ListMembers lists the nodes, and asks none of them.
var ListMembers = declare(Spec{Access: Filtered}, func(c call, _ None) ([]cluster.Presence, error) {
	return c.Cluster.Presences(), nil
})

// Verification asks for the state of the cluster.
type Verification struct {
	Verify Duration `query:"verify" doc:"Have every node read its files whole first, and wait up to this long for that: 10m at most."`
}

// Waits implements Waiter.
func (v Verification) Waits() time.Duration { return min(v.Verify.Duration, cluster.MaxVerifyWait) }

// ClusterStatus asks every node how it is.
var ClusterStatus = declare(Spec{
	Access: Admin, Route: "GET /cluster", ID: "cluster-status", Summary: "Show the members, their links, and whether they agree",
	Description: "Works without a quorum. `problems` is empty when all is well.",
}, func(c call, in Verification) (cluster.Status, error) {
	if in.Waits() > 0 {
		return c.Cluster.Verify(c, in.Waits()), nil
	}
	return c.Cluster.Status(c), nil
})

// ClusterHealth gives any user the verdicts of ClusterStatus.
var ClusterHealth = declare(Spec{
	Access: Filtered, Route: "GET /cluster/health", ID: "cluster-health",
	Summary: "Say whether there is a leader, and whether the members answer and agree",
}, func(c call, in Verification) (cluster.Health, error) {
	if in.Waits() > 0 {
		return c.Cluster.Verify(c, in.Waits()).Health(), nil
	}
	return c.Cluster.Health(c)
})

// Node says who answered a call.
type Node struct {
	peer.Member
	Cluster string    `json:"cluster" doc:"Empty until the node has founded a cluster or chosen one to join."`
	Version string    `json:"version"`
	Time    time.Time `json:"time" doc:"The node's clock."`
}

// DescribeNode describes the node that is asked.
var DescribeNode = declare(Spec{
	Access: Filtered, Route: "GET /node", ID: "describe-node", Summary: "Name the node that answers, its cluster and its time",
}, func(c call, _ None) (Node, error) {
	return Node{Member: c.Cluster.Net().Self(), Cluster: c.Cluster.ID(), Version: version.String(), Time: time.Now()}, nil
})

// MemberName names a node to remove.
type MemberName struct {
	Node string `query:"node" required:"true" arg:"" doc:"ID or address of the node, as in cluster status."`
	plan.Review
}

// RemoveMember takes a node out of the cluster.
var RemoveMember = declare(Spec{
	Access: Admin, Route: "DELETE /cluster/member", ID: "remove-member", Summary: "Take a node out of the cluster",
	Description: "Refused if the voters that are left would have no quorum.",
}, func(c call, in MemberName) (cluster.Removed, error) {
	return c.Cluster.Remove(c, in.Node, c.who.Name(), in.Review)
})

// Rebalancing is the request of Rebalance.
type Rebalancing struct{}

// Waits implements Waiter.
func (Rebalancing) Waits() time.Duration { return cluster.BalanceTimeout }

// Rebalance evens out the SDK connections.
var Rebalance = declare(Spec{
	Access: Admin, Route: "POST /cluster/rebalance", ID: "rebalance", Summary: "Even out the SDK connections",
	Description: "Answers when they are even or no longer move, within two minutes.",
}, func(c call, _ Rebalancing) (cluster.Balance, error) {
	return c.Cluster.Rebalance(c, c.who.Name()), nil
})

// BackupRequest is the request of DownloadBackup.
type BackupRequest struct {
	AllowStale bool `query:"allowStale" doc:"Take the node's data even if it is out of touch with the leader."`
}

// Waits implements Waiter: the node reads and checks its data before it answers.
func (BackupRequest) Waits() time.Duration { return 4 * time.Minute }

// DownloadBackup hands out the durable data, secrets included. The file must be written once.
var DownloadBackup = declare(Spec{
	Access: Admin, Route: "GET /backup", ID: "download-backup", Summary: "Download a backup of the durable data",
	Description: "The file holds every secret of the cluster. A reader that stalls for a minute is cut off.",
}, func(c call, in BackupRequest) (File, error) {
	write, err := c.Backups.Download(c, in.AllowStale, c.Events)
	return File{Name: "rollcall.backup", Type: "application/octet-stream", Write: write}, err
})
