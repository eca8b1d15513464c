package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
	"github.com/rollcall-registry/rollcall/internal/ops"
)

type clusterCmd struct {
	Status    clusterStatusCmd    `cmd:"" help:"Show the members, their links, and whether they agree."`
	CanStop   clusterCanStopCmd   `cmd:"" help:"Succeed only if a node can be stopped without harm."`
	Rebalance clusterRebalanceCmd `cmd:"" help:"Even out the SDK connections."`
	Remove    clusterRemoveCmd    `cmd:"" help:"Take a node out of the cluster."`
	Recover   clusterRecoverCmd   `cmd:"" help:"Make a stopped node a cluster of one, after the quorum is lost for good."`
}

type clusterStatusCmd struct {
	Check bool `help:"Have every node verify its files first, and fail if there is any problem."`
	remote
}

func (c *clusterStatusCmd) Run(ctx context.Context, t *terminal) error {
	var in ops.Verification
	if c.Check {
		in.Verify.Duration = cluster.MaxVerifyWait
	}
	status, err := report(ctx, t, &c.remote, ops.ClusterStatus, in, t.printClusterStatus)
	if err == nil && c.Check && len(status.Problems) > 0 {
		return errors.New(status.Problems[0].Text)
	}
	return err
}

func (t *terminal) printClusterStatus(s cluster.Status) {
	t.printf("cluster:  %s", cmp.Or(s.Cluster, "not founded yet"))
	if s.Leader == "" {
		t.printf("leader:   none")
	} else {
		t.printf("leader:   %s (term %d)", s.Leader, s.Term)
	}
	if i := slices.IndexFunc(s.Nodes, func(n cluster.NodeStatus) bool { return n.DataKey != "" }); i >= 0 && s.Sealing == cluster.Sealed {
		t.printf("sealed:   with the data key %s", s.Nodes[i].DataKey)
	}
	t.printf("agree:    durable data %s, instances %s\n", s.Durable, s.Instances)

	var nodes, links [][]any
	for _, n := range s.Nodes {
		var lag, connections any = "", ""
		if n.State != cluster.Down {
			lag, connections = n.Lag, n.Connections
		}
		safe := "yes"
		if !n.SafeToStop {
			safe = "no"
		}
		nodes = append(nodes, []any{n.Address, n.ID, n.Role, n.State, lag, connections, n.Version, safe})
		for _, link := range n.Links {
			state := fmt.Sprintf("up, %.1f ms", link.RoundTripMs)
			if !link.Up {
				state = "down: " + link.Error
			}
			links = append(links, []any{n.Address, link.To.Address, state})
		}
	}
	t.table("NODE\tID\tROLE\tSTATE\tLAG\tCONNECTIONS\tVERSION\tSAFE TO STOP", nodes)
	t.section("FROM\tTO\tLINK", links)
	for _, n := range s.Nodes {
		if last := n.LastDamage; last != nil && last.Repaired {
			t.printf("\nrepaired: on %s at %s, %s", n.Address, last.Time.Local().Format(time.DateTime), last.Text)
		}
	}
	if len(s.Problems)+len(s.Warnings) > 0 {
		t.printf("")
	}
	for _, warning := range s.Warnings {
		t.printf("warning: %s", warning)
	}
	for _, problem := range s.Problems {
		t.printf("problem: %s", problem)
	}
}

type clusterCanStopCmd struct {
	Node string `arg:"" optional:"" help:"ID or address of the node (default: the one that is asked)."`
	remote
}

func (c *clusterCanStopCmd) Run(ctx context.Context, t *terminal) error {
	status, err := do(ctx, &c.remote, ops.ClusterStatus, ops.Verification{})
	if err != nil {
		return err
	}
	name := cmp.Or(c.Node, string(status.Self))
	i := slices.IndexFunc(status.Nodes, func(n cluster.NodeStatus) bool {
		return string(n.ID) == name || (n.Address == name && n.State != cluster.Down)
	})
	if i < 0 {
		return fmt.Errorf("no running member has the ID or address %q", name)
	}
	node := status.Nodes[i]
	if c.JSON {
		t.json(node)
	} else if node.SafeToStop {
		t.printf("%s is safe to stop", node.Address)
	}
	if !node.SafeToStop {
		return fmt.Errorf("%s is not safe to stop: %s", node.Address, node.Risk)
	}
	return nil
}

type clusterRebalanceCmd struct{ remote }

func (c *clusterRebalanceCmd) Run(ctx context.Context, t *terminal) error {
	balance, err := report(ctx, t, &c.remote, ops.Rebalance, ops.Rebalancing{}, func(b cluster.Balance) {
		var rows [][]any
		for _, load := range b.Nodes {
			rows = append(rows, []any{load.Address, load.Connections})
		}
		t.printf("told %s to move", counted(b.Moved, "client"))
		t.table("NODE\tCONNECTIONS", rows)
	})
	if err == nil && !balance.Even {
		return errors.New("the connections are still uneven: a client moves only to a node in its own list of servers")
	}
	return err
}

type clusterRemoveCmd struct{ request[ops.MemberName] }

func (*clusterRemoveCmd) Help() string {
	return "A removed node joins again when it is next started, so take it out of service for good as well."
}

func (c *clusterRemoveCmd) Run(ctx context.Context, t *terminal) error {
	return show(ctx, t, &c.remote, ops.RemoveMember, c.In, func(r cluster.Removed) {
		t.printRemoval(c.In.Review, r.Plan, "removed %s (node %s)", r.Address, r.ID)
	})
}

type clusterRecoverCmd struct {
	DataDir string `required:"" placeholder:"DIR" help:"Data directory of the surviving node, which must be stopped."`
	JSON    bool   `help:"Print JSON."`
}

func (*clusterRecoverCmd) Help() string {
	return "The node keeps all that it holds. Writes that only the lost nodes had are gone, and those nodes step down when they meet it. They can join again only with empty data directories."
}

func (c *clusterRecoverCmd) Run(t *terminal) error {
	keys, err := dataKeys()
	if err != nil {
		return err
	}
	recovery, err := raftstore.Recover(c.DataDir, keys)
	switch {
	case errors.Is(err, raftstore.ErrLocked):
		return fmt.Errorf("%w: stop the node first", err)
	case err != nil:
		return err
	case c.JSON:
		t.json(recovery)
	default:
		t.printf("node %s is now the only member of cluster %s, with %d log entries", recovery.Node, recovery.Cluster, recovery.Entries)
		t.printf("start it as before, and then the other nodes with empty data directories")
	}
	return nil
}
