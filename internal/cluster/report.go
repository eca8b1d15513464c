package cluster

import (
	"context"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/version"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

const (
	reportTimeout = 3 * time.Second
	// indexWait is how long a node that is asked for a digest waits to reach the index.
	indexWait = 500 * time.Millisecond
)

// Workload is the rest of the node, as far as status and rebalancing need it.
type Workload interface {
	// Ready reports whether the node takes clients.
	Ready() bool
	// Connections counts the SDK connections.
	Connections() int
	// Shed sends up to n clients to other nodes, and returns how many it sent.
	Shed(n int) int
	// InstanceDigest is the same on nodes that list the same instances.
	InstanceDigest() uint64
}

// Link is the way from one node to another, as the first sees it.
type Link struct {
	To peer.Member `json:"to"`
	Up bool        `json:"up"`
	// RoundTripMs is that of the last ping that was answered.
	RoundTripMs float64 `json:"roundTripMs,omitempty"`
	// ClockAheadMs is how far the other node's clock is ahead, or if negative behind.
	ClockAheadMs int64  `json:"clockAheadMs,omitempty"`
	Error        string `json:"error,omitempty"`
	// Reason is Error with its code.
	Reason message.Coded `json:"reason,omitzero"`
}

// Failure says why the link is down.
func (l Link) Failure() message.Coded { return withCode(l.Error, l.Reason) }

// withCode joins a node's English and the code beside it, which the first release does not send.
func withCode(english string, coded message.Coded) message.Coded {
	coded.Text = english
	return coded
}

// question asks for the report of a node, perhaps through another.
type question struct {
	Of peer.ID `json:"of"`
	// Index is where the nodes' durable states are to be compared.
	Index uint64 `json:"index"`
}

// report is a node's own account of itself.
type report struct {
	Version     string           `json:"version"`
	Ready       bool             `json:"ready"`
	Stopping    bool             `json:"stopping"`
	WantsVote   bool             `json:"wantsVote,omitempty"`
	Connections int              `json:"connections"`
	Log         raftstore.Status `json:"log"`
	// Unready is what Cluster.Unready says.
	Unready    message.Coded       `json:"unreadyReason,omitzero"`
	Damaged    bool                `json:"damaged,omitempty"`
	LastDamage *raftstore.Incident `json:"lastDamage,omitempty"`
	// Durable is the digest at the index asked for, if the node has it.
	Durable   *uint64  `json:"durable"`
	Instances uint64   `json:"instances"`
	Links     []Link   `json:"links"`
	Foreign   []string `json:"foreign"`
	DataKey   string   `json:"dataKey,omitempty"`
	Exposed   bool     `json:"exposed,omitempty"`
	// Commands are the kinds that it knows beyond the basic ones.
	Commands []string `json:"commands"`
}

func (c *Cluster) serveReport(ctx context.Context, _ peer.ID, q question) (report, error) {
	if q.Of != c.net.id {
		return c.askDirectly(ctx, q)
	}
	if c.store.Leader() != "" { // Without one, nothing more is coming.
		c.store.AwaitIndex(ctx, q.Index, indexWait)
	}
	own := report{
		Version: version.String(), Ready: c.options.Workload.Ready(), Stopping: c.stopping.Load(), WantsVote: !c.options.NonVoter,
		Connections: c.options.Workload.Connections(), Instances: c.options.Workload.InstanceDigest(),
		Log: c.store.Status(), Links: c.links.list(), Commands: c.log.further,
	}
	if err := c.Unready(); err != nil {
		own.Unready = message.Coded(fault.From(err).Worded())
	}
	own.Damaged, own.LastDamage = c.Damage() != nil, c.store.LastIncident()
	own.DataKey, own.Exposed = c.options.Keys.ID(), c.options.Exposed != nil && c.options.Exposed()
	own.Foreign, _ = c.seeds.unusable()
	if digest, known := c.store.DigestAt(q.Index); known && !own.Damaged {
		own.Durable = &digest
	}
	return own, nil
}

func (c *Cluster) askDirectly(ctx context.Context, q question) (report, error) {
	if err := c.links.failure(q.Of); err != nil {
		return report{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	return c.reports.Call(ctx, q.Of, q)
}

// askReport goes through a third node if need be, or one bad link would look like a
// node that is down.
func (c *Cluster) askReport(ctx context.Context, q question) (report, error) {
	answer, err := c.askDirectly(ctx, q)
	if err == nil {
		return answer, nil
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	for _, relay := range c.links.relaysTo(q.Of) {
		if answer, err := c.reports.Call(ctx, relay, q); err == nil {
			return answer, nil
		}
	}
	return report{}, err
}

func (c *Cluster) gatherReports(ctx context.Context, members []peer.Member, index uint64) []peer.Reply[report] {
	return peer.AskEach(members, func(id peer.ID) (report, error) { return c.askReport(ctx, question{Of: id, Index: index}) })
}
