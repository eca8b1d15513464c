package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	// A client picks its next node itself, so connections are moved in rounds,
	// each of which looks at where the last ones went.
	balanceRound = time.Second
	// BalanceTimeout bounds a rebalancing.
	BalanceTimeout = 2 * time.Minute
	// idleRounds without progress mean that the clients know no other address.
	idleRounds = 4
	// shedPerRound bounds the rate at which one node sends clients away.
	shedPerRound = 500
	// worthMoving is the least shortfall for which a node that has just started
	// takes clients from the others unasked.
	worthMoving = 10
)

// Load is the number of SDK connections on one node.
type Load struct {
	Address     string `json:"address"`
	Connections int    `json:"connections"`

	id peer.ID
}

// Balance is what a rebalancing did.
type Balance struct {
	// Moved counts the times that a client was told to move.
	Moved int `json:"moved"`
	// Even says that no node is left with much more than its share.
	Even  bool   `json:"even"`
	Nodes []Load `json:"nodes"`
}

// balancer evens out the SDK connections over the nodes that are ready.
type balancer struct {
	*Cluster
	counts peer.Method[struct{}, int]
	sheds  peer.Method[int, int]

	mu       sync.Mutex
	lastShed time.Time
}

func newBalancer(c *Cluster) *balancer {
	b := &balancer{Cluster: c}
	b.counts = peer.NewMethod(c.net, "cluster.connections", func(context.Context, peer.ID, struct{}) (int, error) {
		if !c.options.Workload.Ready() {
			return 0, errCatchingUp
		}
		return c.options.Workload.Connections(), nil
	})
	b.sheds = peer.NewMethod(c.net, "cluster.shed", b.shedTowards)
	return b
}

// shedTowards sends half of the excess away, once a round however many ask.
func (b *balancer) shedTowards(_ context.Context, _ peer.ID, share int) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	excess := b.options.Workload.Connections() - share
	if excess <= 0 || time.Since(b.lastShed) < balanceRound {
		return 0, nil
	}
	b.lastShed = time.Now()
	return b.options.Workload.Shed(min((excess+1)/2, shedPerRound)), nil
}

func (b *balancer) loads(ctx context.Context) (loads []Load, total int) {
	for _, r := range b.counts.Gather(ctx, struct{}{}) {
		if r.Err == nil {
			loads = append(loads, Load{Address: r.Member.Address, Connections: r.Answer, id: r.Member.ID})
			total += r.Answer
		}
	}
	slices.SortFunc(loads, func(a, b Load) int { return cmp.Compare(a.Address, b.Address) })
	return loads, total
}

func (b *balancer) rebalance(ctx context.Context, cause, actor string) (balance Balance) {
	deadline := time.Now().Add(BalanceTimeout)
	clients, least, idle := 0, 0, 0
	for {
		var total int
		balance.Nodes, total = b.loads(ctx)
		clients = max(clients, total) // Those on their way are on no node.
		share := (clients + len(balance.Nodes) - 1) / max(len(balance.Nodes), 1)
		over, excess := overloaded(balance.Nodes, share)
		idle++
		if least == 0 || excess < least {
			least, idle = excess, 0
		}
		balance.Even = len(over) == 0 && ctx.Err() == nil
		if (balance.Even && total >= clients-share/10) || idle >= idleRounds || time.Now().After(deadline) {
			break
		}
		balance.Moved += b.shed(ctx, over, share)
		if !clock.Sleep(ctx, balanceRound) {
			break
		}
		if balance.Even {
			clients = 0 // Whoever has not arrived by now is not waited for.
		}
	}
	if balance.Moved > 0 {
		b.record(cause, actor, message.New("cluster.clients-moved", balance.Moved))
	}
	return balance
}

// overloaded lists the nodes that are over a tenth above their share.
func overloaded(loads []Load, share int) (over []peer.ID, excess int) {
	for _, load := range loads {
		if load.Connections > share+share/10 {
			over = append(over, load.id)
			excess += load.Connections - share
		}
	}
	return over, excess
}

func (b *balancer) shed(ctx context.Context, nodes []peer.ID, share int) (moved int) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	for _, id := range nodes {
		count, _ := b.sheds.Call(ctx, id, share) // The next round sees what came of it.
		moved += count
	}
	return moved
}

// takeShare lets a node that has just started take its share of the clients.
func (b *balancer) takeShare() {
	for !b.options.Workload.Ready() {
		if !clock.Sleep(b.ctx, pollPeriod) {
			return
		}
	}
	loads, total := b.loads(b.ctx)
	if len(loads) > 1 && total/len(loads)-b.options.Workload.Connections() >= worthMoving {
		b.rebalance(b.ctx, "rebalanced-after-start", "")
	}
}

// Rebalance moves SDK connections from the fuller nodes to the emptier ones.
func (c *Cluster) Rebalance(ctx context.Context, actor string) Balance {
	return c.balancer.rebalance(ctx, "rebalanced", actor)
}
