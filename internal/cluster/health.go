package cluster

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	// MaxClockSkew is how far two clocks may be apart before that is called a problem.
	MaxClockSkew = 2 * time.Second
	// comparePeriod is how often a node compares the members' data unasked.
	comparePeriod = 30 * time.Second
)

// Health is the verdicts of a Status, without the details.
type Health struct {
	Members   int       `json:"members"`
	Down      int       `json:"down" doc:"Members that do not answer."`
	Damaged   int       `json:"damaged" doc:"Members whose files are damaged."`
	Repaired  int       `json:"repaired" doc:"Members that have repaired damage to their files since their start."`
	HasLeader bool      `json:"hasLeader"`
	Durable   Agreement `json:"durable" enum:"yes,no,unsettled,unknown"`
	Instances Agreement `json:"instances" enum:"yes,no,unsettled,unknown"`
	// ClockSkewMs is the largest difference between two members' clocks.
	ClockSkewMs int64   `json:"clockSkewMs" doc:"The largest difference between two members' clocks."`
	Sealing     Sealing `json:"sealing" enum:"sealed,keys-differ,unsealed,local" doc:"local: no data key, and nothing listens beyond loopback."`
}

// comparison is what the latest Status found, for the metrics.
type comparison struct {
	asking                          singleflight.Group
	durableDiffers, instancesDiffer atomic.Bool
}

func (v *comparison) note(s Status) {
	// Durable data that differs does not heal, so a node that lags must not hide it.
	if s.Durable != Unsettled && s.Durable != Unknown {
		v.durableDiffers.Store(s.Durable == Disagree)
	}
	v.instancesDiffer.Store(s.Instances == Disagree)
}

// Health asks every node how it is. Calls that overlap share one round of questions.
func (c *Cluster) Health(ctx context.Context) (Health, error) {
	select {
	case result := <-c.comparison.asking.DoChan("", func() (any, error) { return c.Status(c.ctx).Health(), nil }):
		return result.Val.(Health), nil
	case <-ctx.Done():
		return Health{}, ctx.Err()
	}
}

// HasLeader reports whether this node knows of a leader, without which it can take no durable write.
func (c *Cluster) HasLeader() bool {
	if leader := c.store.Leader(); leader != c.net.id {
		return leader != "" && !isClosed(c.Removed())
	}
	voters := c.store.Voters() // A leader takes a while to notice that it has lost them.
	needed := quorum(len(voters))
	return len(slices.DeleteFunc(slices.Clone(voters), func(id peer.ID) bool { return id != c.net.id && c.links.failure(id) != nil })) >= needed
}

// Health leaves out the details.
func (s Status) Health() Health {
	h := Health{Members: len(s.Nodes), HasLeader: s.Leader != "", Durable: s.Durable, Instances: s.Instances, Sealing: s.Sealing}
	for _, node := range s.Nodes {
		if node.State == Down {
			h.Down++
		}
		if node.State == Damaged {
			h.Damaged++
		} else if node.LastDamage != nil && node.LastDamage.Repaired {
			h.Repaired++
		}
		h.ClockSkewMs = max(h.ClockSkewMs, clockSkew(node.Links).Milliseconds())
	}
	return h
}

// clockSkew is how far the clock of the links' node is from the furthest other.
func clockSkew(links []Link) (skew time.Duration) {
	for _, link := range links {
		skew = max(skew, time.Duration(math.Abs(float64(link.ClockAheadMs)))*time.Millisecond)
	}
	return skew
}

func (c *Cluster) keepComparing() {
	clock.Every(c.ctx, comparePeriod, func() {
		if len(c.net.Members()) > 1 {
			c.Status(c.ctx)
		} else {
			c.comparison.note(Status{})
		}
	})
}

func (c *Cluster) registerMetrics() {
	r := c.options.Metrics
	r.MustRegister(c.net.traffic)
	c.store.RegisterMetrics(r)
	metric.GaugeFunc(r, "rollcall_cluster_members", "Nodes in the cluster.", func() int { return len(c.net.Members()) })
	metric.GaugeFunc(r, "rollcall_cluster_members_reachable", "Nodes that answer this one, itself included.",
		func() int { return 1 + len(c.links.reachable()) })
	metric.GaugeFunc(r, "rollcall_cluster_clock_skew_seconds", "How far this node's clock is from that of the furthest other.",
		func() float64 { return clockSkew(c.links.list()).Seconds() })
	metric.GaugeFunc(r, "rollcall_raft_lag_entries", "Log entries that another node has applied and this one has not.", c.links.lag)
	metric.Flag(r, "rollcall_cluster_has_leader", "1 while this node knows of a leader.", func() bool { return c.store.Leader() != "" })
	metric.Flag(r, "rollcall_cluster_is_leader", "1 while this node leads.", c.store.Leading)
	metric.Flag(r, "rollcall_cluster_durable_data_differs", "1 if the nodes held different durable data when this one last compared them.",
		c.comparison.durableDiffers.Load)
	metric.Flag(r, "rollcall_cluster_instances_differ", "1 if the nodes listed different instances when this one last compared them.",
		c.comparison.instancesDiffer.Load)
	metric.Flag(r, "rollcall_store_refusing_writes", "1 while this node's disk is full or failing.", func() bool { return c.store.Status().Refusal != "" })
}
