package ops

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// Cluster shows and changes the set of nodes. The node that makes a change puts
// it on the timeline, under the name of whoever asked.
type Cluster struct {
	gate    auth.Gate
	cluster *cluster.Cluster
}

// NewCluster returns the operations on the cluster.
func NewCluster(gate auth.Gate, c *cluster.Cluster) *Cluster { return &Cluster{gate: gate, cluster: c} }

// Members lists the nodes for any known caller. It asks no other node.
func (c *Cluster) Members(ctx context.Context, caller auth.Caller) ([]cluster.Presence, error) {
	if _, err := loggedIn(ctx, c.gate, caller); err != nil {
		return nil, err
	}
	return c.cluster.Presences(), nil
}

// Status asks every node how it is.
func (c *Cluster) Status(ctx context.Context, caller auth.Caller) (cluster.Status, error) {
	if _, err := administrator(ctx, c.gate, caller); err != nil {
		return cluster.Status{}, err
	}
	return c.cluster.Status(ctx), nil
}

// Verify is Status once every node has read its files, for which they get the time given.
func (c *Cluster) Verify(ctx context.Context, caller auth.Caller, wait time.Duration) (cluster.Status, error) {
	if _, err := administrator(ctx, c.gate, caller); err != nil {
		return cluster.Status{}, err
	}
	return c.cluster.Verify(ctx, wait), nil
}

// Node says who answered a call.
type Node struct {
	peer.Member
	Cluster string    `json:"cluster" doc:"Empty until the node has founded a cluster or chosen one to join."`
	Version string    `json:"version"`
	Time    time.Time `json:"time" doc:"The node's clock."`
}

// Node describes this node to any known caller.
func (c *Cluster) Node(ctx context.Context, caller auth.Caller) (Node, error) {
	if _, err := loggedIn(ctx, c.gate, caller); err != nil {
		return Node{}, err
	}
	return Node{Member: c.cluster.Net().Self(), Cluster: c.cluster.ID(), Version: version.String(), Time: time.Now()}, nil
}

// Health gives any known caller the verdicts of Status, or with a time to wait those of Verify.
func (c *Cluster) Health(ctx context.Context, caller auth.Caller, verify time.Duration) (cluster.Health, error) {
	if _, err := loggedIn(ctx, c.gate, caller); err != nil {
		return cluster.Health{}, err
	}
	if verify > 0 {
		return c.cluster.Verify(ctx, verify).Health(), nil
	}
	return c.cluster.Health(ctx)
}

// Remove takes out the member with the given ID or address.
func (c *Cluster) Remove(ctx context.Context, caller auth.Caller, node string) (peer.Member, error) {
	who, err := administrator(ctx, c.gate, caller)
	if err != nil {
		return peer.Member{}, err
	}
	if node == "" {
		return peer.Member{}, fault.Errorf(fault.Invalid, "name a node by its ID or address")
	}
	return c.cluster.Remove(ctx, node, who.Name())
}

// Rebalance evens out the SDK connections, and returns when it is done.
func (c *Cluster) Rebalance(ctx context.Context, caller auth.Caller) (cluster.Balance, error) {
	who, err := administrator(ctx, c.gate, caller)
	if err != nil {
		return cluster.Balance{}, err
	}
	return c.cluster.Rebalance(ctx, who.Name()), nil
}
