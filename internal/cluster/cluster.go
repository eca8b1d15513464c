// Package cluster makes a node a member: it finds the other nodes, founds a
// cluster or joins one, and watches the links. It gives the rest of the node a
// durable.Log and a peer.Net.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/metric"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/link"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

// freshWait is how long a copy waits for a leader's word, an election included.
const freshWait = 3 * time.Second

// ErrStale means that a node cannot tell whether it has every acknowledged write.
var ErrStale = fault.Define(fault.Unavailable, "stale")

// Cluster is one node's part in a cluster, which may be a cluster of one.
type Cluster struct {
	options    Options
	logger     *slog.Logger
	store      *raftstore.Store
	log        *commandLog
	net        *network
	seeds      *seeds
	addresses  *addressBook
	links      *links
	autopilot  *autopilot
	member     *membership
	balancer   *balancer
	succession *succession
	comparison comparison

	reports       peer.Method[question, report]
	verifications peer.Method[struct{}, struct{}]
	wipes         peer.Method[uint64, bool]

	listener net.Listener // Nil without a secret, as is server.
	server   *link.Server
	stopping atomic.Bool

	ctx     context.Context // Ends when the cluster closes.
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// Open locks the data directory and binds the peer port. Handlers are then
// registered with Log and Net, and Start is called.
func Open(options Options) (*Cluster, error) {
	locations, err := options.check()
	if err != nil {
		return nil, err
	}
	open := raftstore.Open
	if len(locations) > 1 {
		open = raftstore.OpenOrStartOver
	}
	log, err := open(options.Dir, options.Keys, options.Logger)
	if err != nil {
		return nil, err
	}
	log.RecordTo(options.Events)
	c := &Cluster{options: options, logger: options.Logger, store: log}
	c.log = &commandLog{Log: log, cluster: c}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if err := c.openNetwork(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	if c.succession, err = newSuccession(c); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.addresses = newAddressBook(c)
	c.seeds = newSeeds(c, locations)
	c.links = newLinks(c)
	c.autopilot = newAutopilot(c)
	c.member = newMembership(c)
	c.balancer = newBalancer(c)
	c.reports = peer.NewMethod(c.net, "cluster.report", c.serveReport)
	c.verifications = peer.NewMethod(c.net, "cluster.verify", c.serveVerify)
	c.wipes = peer.NewMethod(c.net, "cluster.wiped", c.serveWipe)
	return c, nil
}

func (c *Cluster) openNetwork() error {
	c.net = &network{
		store: c.store, id: c.store.ID(), dial: c.options.Dial, rank: -1,
		traffic:  metric.CounterVec(nil, "rollcall_peer_bytes_total", "Bytes in this node's calls to other nodes and in their answers.", "method"),
		handlers: map[string]peer.Handler{}, contacts: map[peer.ID]*contact{},
	}
	c.net.members.Store(new([]peer.Member))
	if c.options.Secret != "" {
		address, err := c.options.peerListenAddress()
		if err != nil {
			return err
		}
		if c.net.trust, err = link.NewTrust(c.options.Secret, c.options.OldSecret, c.store.ID()); err != nil {
			return err
		}
		if c.listener, err = new(net.ListenConfig).Listen(c.ctx, "tcp", address); err != nil {
			return fmt.Errorf("open the peer port: %w", err)
		}
	}
	location, rank, err := ownLocation(c.options, c.PeerAddress())
	c.net.locate(location, rank)
	return err
}

// Log is the replicated log.
func (c *Cluster) Log() durable.Log { return c.log }

// Net reaches the other nodes.
func (c *Cluster) Net() peer.Net { return c.net }

// PeerAddress is where the peer port is bound, or empty if there is none.
func (c *Cluster) PeerAddress() string {
	if c.listener == nil {
		return ""
	}
	return c.listener.Addr().String()
}

// Start loads the stored data and begins to look for the other nodes.
func (c *Cluster) Start() error {
	if err := c.store.Start(c.net); err != nil {
		return err
	}
	if members := len(c.store.Nodes()); members > 1 && c.listener == nil {
		return fmt.Errorf("this node is one of a cluster of %d, which needs its secret: %s", members, secretAdvice)
	}
	if c.store.Empty() && len(c.seeds.all) == 0 {
		if err := c.store.Found(c.store.ID()); err != nil {
			return err
		}
	}
	c.addresses.refresh()
	c.registerMetrics()
	if c.listener != nil {
		c.server = link.NewServer(c.net.trust, c.net.answer, c.logger)
		c.workers.Go(func() {
			if err := c.server.Serve(c.listener); err != nil {
				c.logger.Error("the peer port failed", "error", err)
			}
		})
		for i, seed := range c.seeds.snapshot() {
			c.workers.Go(func() { c.seeds.keepGreeting(i, seed.Location) })
		}
		c.workers.Go(c.addresses.run)
		c.workers.Go(c.autopilot.run)
		c.workers.Go(c.balancer.takeShare)
		c.workers.Go(c.keepComparing)
		c.workers.Go(c.succession.searchLost)
		c.workers.Go(c.succession.watchLeader)
	}
	c.workers.Go(c.member.run)
	c.workers.Go(c.member.serveWithoutLeader)
	c.workers.Go(c.member.watchProgress)
	return nil
}

// Ready returns a channel that closes when the node has the durable data, or
// has data of its own and has waited long enough for peers that are down.
func (c *Cluster) Ready() <-chan struct{} { return c.member.ready }

// Removed returns a channel that closes when the running node learns that it
// was taken out of the cluster. It joins again only when it is restarted.
func (c *Cluster) Removed() <-chan struct{} { return c.member.removed }

// HandOver tells the others that this node is stopping, and passes the
// leadership on if it has it. Writes through this node go on working.
func (c *Cluster) HandOver(ctx context.Context) {
	c.stopping.Store(true)
	if !c.store.Leading() || len(c.store.Voters()) == 1 {
		return
	}
	if err := c.autopilot.handOver(ctx, message.New("cluster.leader-stopping")); err != nil {
		c.logger.Warn("cannot hand over the leadership", "error", err)
	}
}

// Close stops the node's part in the cluster and unlocks the data directory.
func (c *Cluster) Close() error {
	c.cancel()
	var err error
	if c.server != nil {
		err = c.server.Close()
	} else if c.listener != nil {
		err = c.listener.Close()
	}
	c.workers.Wait()
	err = errors.Join(err, c.store.Close())
	c.net.close()
	return err
}

// record puts a change of the cluster on the timeline.
func (c *Cluster) record(cause, actor string, detail message.Message) {
	c.options.Events.Record(timeline.Event{Kind: timeline.Membership, Cause: cause, Actor: actor, Detail: message.Detail(detail)})
}

// describe names a node by its address and its ID.
func (c *Cluster) describe(id peer.ID) message.Message {
	return message.New("cluster.node", c.net.name(id), id)
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// ID names the cluster. It is empty until the node has founded one or chosen one to join.
func (c *Cluster) ID() string { return c.store.ClusterID() }

// Ancestors are the clusters whose place this one has taken.
func (c *Cluster) Ancestors() []string { return c.succession.own().Ancestors }

// Copy returns the durable data, and whether that has every write which was
// acknowledged before the call. Unless allowStale is set, it has.
func (c *Cluster) Copy(ctx context.Context, allowStale bool) (_ *raftstore.Copy, fresh bool, err error) {
	if !c.store.Complete() {
		return nil, false, fault.New(fault.Unavailable, "cluster.no-data")
	}
	patience, cancel := context.WithTimeout(ctx, freshWait)
	defer cancel()
	for fresh = c.store.Sync(ctx); !fresh && clock.Sleep(patience, pingPeriod/5); {
		fresh = c.store.Sync(ctx)
	}
	fresh = fresh && c.succession.refusal() == nil // A lone node needs nobody's word.
	if !fresh && !allowStale {
		return nil, false, ErrStale
	}
	state, err := c.store.Copy()
	return state, fresh, err
}
