package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/link"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore"
)

// nonMemberMemory is how long the address of a node that is no member is kept.
const nonMemberMemory = time.Minute

// errOtherCluster is an ErrUnreachable, since the node that was meant is not there.
var errOtherCluster = peer.ErrUnreachable.With("peer.other-cluster")

// source says who told this node where another is. The first is tried first.
type source int

const (
	fromItself source = iota // The node said so during this run.
	fromSeeds                // It answered at an address in --peers.
	fromLog                  // The replicated address book says so.
	sources
)

// contact is what this node knows about reaching another.
type contact struct {
	locations [sources]Location
	heard     time.Time
	client    *link.Client
}

// network implements peer.Net.
type network struct {
	store    *raftstore.Store
	id       peer.ID
	trust    *link.Trust // Nil without a secret.
	dial     link.Dialer
	handlers map[string]peer.Handler
	traffic  *prometheus.CounterVec
	// refusal says why this node has no dealings with its cluster any more, if so.
	refusal func() error
	// members holds the others. This node's address may change at any time.
	members atomic.Pointer[[]peer.Member]

	mu       sync.Mutex
	location Location
	rank     evidence
	contacts map[peer.ID]*contact
}

// locate takes a location for this node, if the evidence is better than before.
func (n *network) locate(location Location, rank evidence) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if rank > n.rank {
		n.location, n.rank = location, rank
	}
}

func (n *network) ownLocation() Location {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.location
}

func (n *network) Self() peer.Member { return peer.Member{ID: n.id, Address: n.ownLocation().Address} }

func (n *network) Members() []peer.Member {
	members := append(slices.Clone(*n.members.Load()), n.Self())
	slices.SortFunc(members, func(a, b peer.Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

func (n *network) Handle(method string, handle peer.Handler) { n.handlers[method] = handle }

func (n *network) Call(ctx context.Context, to peer.ID, method string, request []byte) ([]byte, error) {
	call := link.Request{Cluster: n.store.ClusterID(), Method: method, Body: request}
	if to == n.id {
		reply, err := n.answer(ctx, to, call)
		if err != nil {
			return nil, fault.From(err)
		}
		return reply, nil
	}
	if err := n.refusal(); err != nil {
		return nil, peer.ErrUnreachable.With("peer.left")
	}
	client := n.client(to)
	if client == nil {
		return nil, peer.ErrUnreachable.With("peer.unknown-node", to)
	}
	reply, err := client.Call(ctx, call)
	n.traffic.WithLabelValues(method).Add(float64(len(request) + len(reply)))
	return reply, err
}

// answer serves a call. Only a greeting may come from outside the cluster.
func (n *network) answer(ctx context.Context, from peer.ID, call link.Request) ([]byte, error) {
	if from != n.id && call.Method != methodHello && (call.Cluster == "" || call.Cluster != n.store.ClusterID()) {
		return nil, errOtherCluster
	}
	if err := n.refusal(); err != nil && from != n.id && call.Method != methodHello {
		return nil, peer.ErrUnreachable.Saying(fault.From(err).Worded())
	}
	handle, known := n.handlers[call.Method]
	if !known {
		return nil, fault.New(fault.Unsupported, "peer.unknown-call", n.Self().Address, call.Method)
	}
	return handle(ctx, from, call.Body)
}

func (n *network) client(id peer.ID) *link.Client {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := n.contacts[id]
	if c == nil || n.trust == nil {
		return nil
	}
	if c.client == nil {
		c.client = link.NewClient(n.trust, id, func() []string { return n.peerAddresses(id) }, n.dial)
	}
	return c.client
}

// learn notes where a node is.
func (n *network) learn(id peer.ID, from source, location Location) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.contacts[id] == nil {
		n.contacts[id] = new(contact)
	}
	n.contacts[id].locations[from], n.contacts[id].heard = location, time.Now()
}

func (n *network) locations(id peer.ID) (known []Location) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if id == n.id {
		return []Location{n.location}
	}
	if c := n.contacts[id]; c != nil {
		for _, location := range c.locations {
			if location.Address != "" && !slices.Contains(known, location) {
				known = append(known, location)
			}
		}
	}
	return known
}

func (n *network) peerAddresses(id peer.ID) (addresses []string) {
	for _, location := range n.locations(id) {
		if location.PeerAddress != "" {
			addresses = append(addresses, location.PeerAddress)
		}
	}
	return addresses
}

// name is how people know a node: by its address, or failing that by its ID.
func (n *network) name(id peer.ID) string {
	if known := n.locations(id); len(known) > 0 {
		return known[0].Address
	}
	return string(id)
}

// setMembers publishes who the other members are, and forgets nodes that are none.
func (n *network) setMembers(others []peer.ID) {
	members := make([]peer.Member, len(others))
	for i, id := range others {
		members[i] = peer.Member{ID: id, Address: n.name(id)}
	}
	n.members.Store(&members)

	n.mu.Lock()
	defer n.mu.Unlock()
	for id, c := range n.contacts {
		if !slices.Contains(others, id) && time.Since(c.heard) > nonMemberMemory {
			c.close()
			delete(n.contacts, id)
		}
	}
}

func (n *network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.contacts {
		c.close()
	}
	clear(n.contacts)
}

func (c *contact) close() {
	if c.client != nil {
		c.client.Close()
	}
}
